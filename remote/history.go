package remote

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/jsontext"
)

// History is [loomtools.Toolset.History].
func (c *Client) History(ctx context.Context) ([]loomtools.HistoryEntry, error) {
	const pageSize = 1000
	all := []loomtools.HistoryEntry{}
	for query := (loomtools.HistoryQuery{Limit: pageSize}); ; {
		page, err := c.HistoryPage(ctx, query)
		if err != nil {
			return nil, err
		}
		all = slices.Insert(all, 0, page.Entries...)
		if page.Next == 0 {
			return all, nil
		}
		query.Before = page.Next
	}
}

// HistoryPage is [loomtools.Toolset.HistoryPage].
func (c *Client) HistoryPage(ctx context.Context, query loomtools.HistoryQuery) (*loomtools.HistoryPage, error) {
	page := new(loomtools.HistoryPage)
	values := url.Values{"before": number(query.Before), "limit": number(query.Limit), "id": number(query.ID)}
	err := c.life.During(ctx, func(ctx context.Context) error {
		return c.do(ctx, request{method: http.MethodGet, route: "/v1/history", query: values, read: intoJSON(page)})
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

func number(n int) []string { return []string{strconv.Itoa(n)} }

func (x *exchange) history() error {
	query := x.query()
	wanted := loomtools.HistoryQuery{Before: query.number("before"), Limit: query.number("limit"), ID: query.number("id")}
	if err := query.check(); err != nil {
		return err
	}
	page, err := x.session.tools.HistoryPage(x.r.Context(), wanted)
	if err != nil {
		return err
	}
	return x.sendJSON(page)
}

// WriteDiff is [loomtools.Toolset.WriteDiff].
func (c *Client) WriteDiff(ctx context.Context, w io.Writer, e loomtools.HistoryEntry) error {
	return c.copyFrom(ctx, w, "/v1/history/diff", url.Values{"id": number(e.ID)})
}

const diffType = "text/x-diff"

func (x *exchange) entryDiff() error {
	query := x.query()
	entry := loomtools.HistoryEntry{ID: query.number("id")}
	if err := query.check(); err != nil {
		return err
	}
	return x.sendStream(diffType, func(w io.Writer) error { return x.session.tools.WriteDiff(x.r.Context(), w, entry) })
}

// diffLine is a line of a net diff that is sent as a stream: a piece of the patch, or
// at the end what it holds and leaves out.
type diffLine struct {
	Patch   []byte             `json:"patch,omitempty"`
	Summary *loomtools.NetDiff `json:"summary,omitempty"`
}

// WriteNetDiff is [loomtools.Toolset.WriteNetDiff].
func (c *Client) WriteNetDiff(ctx context.Context, w io.Writer, options loomtools.DiffOptions) (*loomtools.NetDiff, error) {
	var summary *loomtools.NetDiff
	read := func(body io.Reader, started *bool) error {
		for lines := bufio.NewReader(body); summary == nil; {
			data, err := readLine(ctx, lines, true)
			if err != nil {
				return err
			}
			var l diffLine
			if err := json.Unmarshal(data, &l); err != nil {
				return fault.New(fault.Serialization, "The reply does not come from loomtools: %w", err)
			}
			*started = true
			summary = l.Summary
			if _, err := w.Write(l.Patch); err != nil {
				return err
			}
		}
		return nil
	}
	query := diffQuery(options)
	err := c.receive(ctx, request{route: "/v1/diff", query: query, lines: true}, read)
	return summary, err
}

func (x *exchange) netDiff() error {
	query := x.query()
	options := query.diffOptions()
	if err := query.check(); err != nil {
		return err
	}
	if !x.wantsStream() {
		return x.sendStream(diffType, func(w io.Writer) error {
			_, err := x.session.tools.WriteNetDiff(x.r.Context(), w, options)
			return err
		})
	}
	return x.sendStream(linesType, func(w io.Writer) error {
		lines := json.NewEncoder(w)
		summary, err := x.session.tools.WriteNetDiff(x.r.Context(), patchLines{lines}, options)
		if err != nil {
			return err
		}
		return lines.Encode(diffLine{Summary: summary})
	})
}

type patchLines struct{ lines *json.Encoder }

func (p patchLines) Write(patch []byte) (int, error) {
	const piece = 256 << 10
	for part := range slices.Chunk(patch, piece) {
		if err := p.lines.Encode(diffLine{Patch: part}); err != nil {
			return 0, err
		}
	}
	return len(patch), nil
}

// Undo is [loomtools.Toolset.Undo]. It happens once, even if the connection breaks.
func (c *Client) Undo(ctx context.Context, options loomtools.UndoOptions) (*loomtools.UndoResult, error) {
	body, err := jsontext.Marshal(options)
	if err != nil {
		return nil, err
	}
	reply, err := c.runOnce(ctx, keyed{route: "/v1/undo", body: body})
	if err != nil {
		return nil, err
	}
	result := new(loomtools.UndoResult)
	if err := intoJSON(result)(bytes.NewReader(reply)); err != nil {
		return nil, err
	}
	return result, nil
}

func (x *exchange) undo() error {
	const limit = 64 << 10
	body, err := x.readBody(limit)
	if err != nil {
		return err
	}
	// To ignore a misspelt dry_run would undo for real.
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	var options loomtools.UndoOptions
	if err := decoder.Decode(&options); err != nil {
		return fault.New(fault.Serialization, "These are not the options of an undo: %w", err).WithHint(`Send {} or {"id":12}.`)
	}
	tools := x.session.tools
	return x.runOnce(body, func(ctx context.Context) ([]byte, error) {
		result, err := tools.Undo(ctx, options)
		if err != nil {
			return nil, err
		}
		return jsontext.Marshal(result)
	})
}

// Compare is [loomtools.Toolset.Compare].
func (c *Client) Compare(ctx context.Context, options loomtools.CompareOptions) (*loomtools.Comparison, error) {
	page := new(loomtools.Comparison)
	query := diffQuery(options.DiffOptions)
	query["offset"] = number(options.Offset)
	query.Set("ignored", strconv.FormatBool(options.Ignored))
	query.Set("counts_only", strconv.FormatBool(options.CountsOnly))
	err := c.life.During(ctx, func(ctx context.Context) error {
		return c.do(ctx, request{method: http.MethodGet, route: "/v1/changes", query: query, read: intoJSON(page)})
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

func (x *exchange) compare() error {
	query := x.query()
	options := loomtools.CompareOptions{
		DiffOptions: query.diffOptions(),
		Offset:      query.number("offset"),
		Ignored:     query.flag("ignored"),
		CountsOnly:  query.flag("counts_only"),
	}
	if err := query.check(); err != nil {
		return err
	}
	page, err := x.session.tools.Compare(x.r.Context(), options)
	if err != nil {
		return err
	}
	return x.sendJSON(page)
}

func diffQuery(options loomtools.DiffOptions) url.Values {
	return url.Values{"since": number(options.Since), "until": number(options.Until), "path": {options.Path}}
}

func (q *query) diffOptions() loomtools.DiffOptions {
	return loomtools.DiffOptions{Since: q.number("since"), Until: q.number("until"), Path: q.Get("path")}
}
