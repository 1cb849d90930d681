package history

import (
	"context"
	"time"

	"example.com/loomtools/internal/files/workspace"
)

// Record implements workspace.Recorder. The entry is written before the files
// are, so that a crash cannot leave a change that is not recorded.
func (h *History) Record(_ context.Context, tool string, changes []workspace.Change) (func(bool) string, error) {
	h.mu.Lock()
	writing := &changeSet{changes: make(map[name]change, len(changes))}
	for _, c := range changes {
		writing.changes[name(c.Path)] = change{}
	}
	h.beforeWrite(writing)
	err := h.store.acquire()
	held := err == nil
	var retract func()
	if held {
		retract, err = h.record(tool, changes, writing)
	}
	return func(committed bool) string {
		defer h.mu.Unlock()
		if err == nil && !committed {
			retract()
		}
		if held {
			h.trim()
			h.store.release()
		}
		if h.afterWrite(writing, committed); err != nil && committed {
			return cannotUndo(err)
		}
		return ""
	}, nil
}

// record saves and logs changes, and fills them in to writing.
func (h *History) record(tool string, changes []workspace.Change, writing *changeSet) (retract func(), err error) {
	save := func(n workspace.Node) (s state) {
		if s = (state{Kind: n.Kind, Mode: n.Mode, AnyMode: !n.ExactMode}); n.Kind == workspace.Absent || n.Kind == workspace.Symlink {
			s = state{Kind: n.Kind}
		}
		if s.hasContents() && err == nil {
			var data []byte
			if data, err = n.Bytes(); err == nil {
				s.Hash, err = h.store.put(data)
			}
		}
		return s
	}
	e := &Entry{Time: time.Now().UTC(), Name: tool, Head: h.head()}
	for _, c := range changes {
		e.Changes = append(e.Changes, change{Path: name(c.Path), Before: save(c.Before), After: save(c.After)})
	}
	if err != nil {
		return nil, err
	}
	for _, c := range e.Changes {
		writing.changes[c.Path] = c
	}
	return h.store.appendEntry(e)
}

// beforeWrite and afterWrite keep a write of loomtools' own from being put down
// to a command that is running meanwhile.
func (h *History) beforeWrite(writing *changeSet) {
	if len(h.spans)+h.jobs > 0 {
		h.catchUp(true)
		h.flushOverlapping(nil, writing)
	}
}

func (h *History) afterWrite(written *changeSet, committed bool) {
	if len(h.spans)+h.jobs == 0 {
		return
	}
	seen := h.refresh()
	if committed {
		for path, ours := range written.changes {
			c, changed := seen.changes[path]
			delete(seen.changes, path)
			delete(seen.unsaved, path)
			// The command may have changed it again already. A write that could not
			// be recorded has no states to compare with.
			if changed && ours != (change{}) {
				seen.add(change{Path: path, Before: ours.After, After: c.After})
			}
		}
	}
	h.attribute(seen, true)
}
