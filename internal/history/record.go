package history

import (
	"time"

	"example.com/loomtools/internal/files/workspace"
)

// Record implements workspace.Recorder. The entry is written before the files
// are, so that a crash cannot leave a change that is not recorded.
func (h *History) Record(planned workspace.Planned, commit func() error) (note string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if u, isUndo := planned.Memo.(*undo); isUndo {
		return "", u.record(planned.Changes, commit)
	}
	writing := &changeSet{changes: make(map[name]change, len(planned.Changes))}
	for _, c := range planned.Changes {
		writing.changes[name(c.Path)] = change{}
	}
	h.beforeWrite(writing)
	// A write goes ahead even if it cannot be recorded. The note then says so.
	attempted := false
	unrecorded := h.store.Locked(func() error {
		retract, recordErr := h.record(planned.Name, planned.Changes, writing)
		attempted = true
		err = commit()
		if err != nil && recordErr == nil {
			retract()
		}
		h.trim()
		return recordErr
	})
	if !attempted {
		err = commit()
	}
	h.afterWrite(writing, err == nil)
	if err == nil && unrecorded != nil {
		return cannotUndo(unrecorded), nil
	}
	return "", err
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
				s.Hash, err = h.store.Put(data)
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
	return h.appendEntry(e)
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
