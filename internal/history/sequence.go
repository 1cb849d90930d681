package history

import (
	"cmp"
	"slices"
)

// link is one entry's change to a path.
type link struct {
	change
	by *Entry
}

// sequence holds the changes to one path in the order in which they were made. That is
// not always the log's: a command's entry comes at its end, and another process may
// have changed the path again, and recorded that, meanwhile.
type sequence []link

// with adds the change of an entry that is later in the log than all the others.
func (s sequence) with(e *Entry, c change) sequence {
	added := link{c, e}
	at := len(s)
	for at > 0 && e.overlaps(s[at-1].by) && added.madeAt() < s[at-1].madeAt() {
		at--
	}
	return slices.Insert(s, at, added)
}

// madeAt is in Unix microseconds. States cannot give the order: one gap is like another.
func (l link) madeAt() int64 { return cmp.Or(l.Heard, l.by.Time.UnixMicro()) }

// overlaps reports whether another toolset made an earlier entry while e's command was writing.
func (e *Entry) overlaps(earlier *Entry) bool {
	return !e.Began.IsZero() && earlier.Toolset != e.Toolset && earlier.Time.After(e.Began)
}

// net folds the changes into one.
func (s sequence) net() change {
	c := s[len(s)-1].change
	c.Before = s[0].Before
	for _, each := range s {
		c.Class = max(c.Class, each.Class)
	}
	return c
}

// bounded folds the oldest changes of a long sequence, whose order is no longer in doubt.
func (s sequence) bounded() sequence {
	const most = 16
	if len(s) <= most {
		return s
	}
	s[1].change = s[:2].net()
	return slices.Delete(s, 0, 1)
}
