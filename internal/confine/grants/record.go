package grants

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"slices"

	"example.com/loomtools/internal/base/fault"
)

// Source says where a grant came from.
type Source string

// The sources.
const (
	Flag     Source = "flag"   // or the configuration, or the Go options
	Answered Source = "answer" // to a question
	Ordered  Source = "allow"  // `loomtools allow`, or the Go API
	Always   Source = "always" // kept for the workspace
)

// Held is a grant that is in force.
type Held struct {
	Grant
	Source Source `json:"source"`
}

// Action is what an order does.
type Action string

// The actions. Deny is Revoke, and also keeps the user from being asked.
const (
	Allow  Action = "allow"
	Revoke Action = "revoke"
	Deny   Action = "deny"
)

// Order is a decision of the user's.
type Order struct {
	Action Action
	Grant  Grant
	Source Source
}

// record is the state of one open toolset. It is overwritten in place, since the
// toolset's lock on its file is what shows that it is open.
type record struct {
	// Stamp is new at each write. It comes first, so that the toolset can tell from
	// a few bytes whether another process has written.
	Stamp   string     `json:"stamp"`
	Version int        `json:"version"`
	Granted []Held     `json:"granted"`
	Denied  []Grant    `json:"denied"`
	Waiting []Question `json:"waiting"`
}

const (
	mostDenied    = 1000
	maxRecordSize = 16 << 20
)

func readRecord(f *os.File) (record, error) {
	var r record
	// A decoder stops at the end of the value, where an older and longer one may go on.
	if err := json.NewDecoder(io.NewSectionReader(f, 0, maxRecordSize)).Decode(&r); err != nil {
		return record{}, fault.New(fault.IO, "Cannot read %s: %w", f.Name(), err)
	}
	if r.Version != formatVersion {
		return record{}, fault.New(fault.Unavailable, "Another version of loomtools is open on this workspace").
			WithHint("Use that version to change its grants.")
	}
	return r, nil
}

func (r *record) write(f *os.File) error {
	r.Stamp = rand.Text()
	r.Version = formatVersion
	data, err := json.Marshal(r)
	if err == nil {
		_, err = f.WriteAt(data, 0)
	}
	return err
}

// isIn reports whether the file still holds this record.
func (r *record) isIn(f *os.File) bool {
	var head [64]byte
	n, _ := f.ReadAt(head[:], 0) // what cannot be read does not match
	return bytes.Contains(head[:n], []byte(r.Stamp))
}

func (r *record) clone() record {
	c := *r
	c.Granted = slices.Clone(r.Granted)
	c.Denied = slices.Clone(r.Denied)
	c.Waiting = slices.Clone(r.Waiting)
	return c
}

// apply carries out an order, and reports whether that changed anything.
func (r *record) apply(order Order) bool {
	before := r.clone()
	at := r.index(order.Grant)
	switch {
	case order.Action != Allow && at >= 0:
		r.Granted = slices.Delete(r.Granted, at, at+1)
	case order.Action == Allow && at < 0:
		r.Granted = append(r.Granted, Held{order.Grant, order.Source})
	case order.Action == Allow && order.Source == Always:
		r.Granted[at].Source = Always
	}
	if order.Action == Allow {
		r.Denied = slices.DeleteFunc(r.Denied, order.Grant.covers)
	}
	if order.Action == Deny && !slices.Contains(r.Denied, order.Grant) {
		r.Denied = append(r.Denied[max(0, len(r.Denied)+1-mostDenied):], order.Grant)
	}
	return !slices.Equal(before.Granted, r.Granted) || !slices.Equal(before.Denied, r.Denied)
}

func (r *record) index(g Grant) int {
	return slices.IndexFunc(r.Granted, func(h Held) bool { return h.Grant == g })
}

func (r *record) covers(wanted Grant) bool {
	return slices.ContainsFunc(r.Granted, func(h Held) bool { return h.covers(wanted) })
}

func (r *record) rulesOut(wanted Grant) bool {
	return slices.ContainsFunc(r.Denied, func(g Grant) bool { return g.rulesOut(wanted) })
}

// ordersSince returns the orders that turn an earlier record into this one.
func (r *record) ordersSince(earlier *record) (orders []Order) {
	for _, h := range earlier.Granted {
		if r.index(h.Grant) < 0 {
			orders = append(orders, Order{Action: Revoke, Grant: h.Grant})
		}
	}
	for _, h := range r.Granted {
		if !slices.Contains(earlier.Granted, h) {
			orders = append(orders, Order{Allow, h.Grant, h.Source})
		}
	}
	for _, g := range r.Denied {
		if !slices.Contains(earlier.Denied, g) {
			orders = append(orders, Order{Action: Deny, Grant: g})
		}
	}
	return orders
}
