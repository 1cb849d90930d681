package remote

import (
	"maps"
	"net/url"
	"slices"
	"strconv"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

// query reads a request's parameters. check then reports any that was wrong or never
// asked for, since to ignore one would answer another question.
type query struct {
	unread url.Values
	err    error
}

func (x *exchange) query() *query { return &query{unread: x.r.URL.Query()} }

func (q *query) Get(name string) string {
	defer q.unread.Del(name)
	return q.unread.Get(name)
}

func (q *query) flag(name string) bool {
	text := q.Get(name)
	if text != "" && text != "true" && text != "false" {
		q.err = fault.New(fault.Invalid, "%s must be true or false", name)
	}
	return text == "true"
}

func (q *query) number(name string) int {
	text := q.Get(name)
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < 0) {
		q.err = fault.New(fault.Invalid, "%s must be a whole number, 0 or more", name)
	}
	return n
}

func (q *query) check() error {
	if len(q.unread) > 0 {
		names := words.List(slices.Sorted(maps.Keys(q.unread)), 5)
		return fault.New(fault.Invalid, "Unknown parameter: %s", words.Shorten(names, 200))
	}
	return q.err
}
