package history

import (
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/files/workspace"
)

// Record implements workspace.Recorder. The entry is written before the files
// are, so that a crash cannot leave a change that is not recorded.
func (h *History) Record(planned workspace.Planned, commit func(record func()) error) (note string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if u, isUndo := planned.Memo.(*undo); isUndo {
		return "", u.commit()
	}
	e := &Entry{Name: planned.Name, Toolset: h.id, CallID: words.Shorten(planned.CallID, 200)}
	for _, c := range planned.Changes {
		e.Changes = append(e.Changes, change{Path: name(c.Path)})
	}
	h.beforeWrite(e.Changes)

	// A write goes ahead even if it cannot be recorded. The note then says so.
	attempted := false
	unrecorded := h.locked(func() (recordErr error) {
		var retract func()
		attempted = true
		err = commit(func() { retract, recordErr = h.record(e, planned.Changes) })
		if err != nil && retract != nil && recordErr == nil {
			retract()
		}
		h.trim()
		return recordErr
	})
	if !attempted {
		err = commit(func() {})
	}
	if err != nil {
		h.afterWrite(nil)
		return "", err
	}
	h.afterWrite(e.Changes)
	if unrecorded != nil {
		return cannotUndo(unrecorded), nil
	}
	return "", nil
}

// record fills in the entry's changes, saves their contents, and appends it.
func (h *History) record(e *Entry, planned []workspace.Change) (retract func(), err error) {
	classes := h.classifierForWrite()
	for i, p := range planned {
		c := &e.Changes[i]
		seen, _ := h.gently(c.Path).Look() // without it, only the owner and attributes are unknown
		if c.Before, err = h.save(p.Before, seen.State); err != nil {
			return nil, err
		}
		if c.After, err = h.save(p.After, state{}); err != nil {
			return nil, err
		}
		// What a file tool writes was meant, so it is never mere build output.
		if classes.of(c.Path, c.Before.IsDir() || c.After.IsDir()) != shown {
			c.Class = ignored
		}
		if c.Path.IsAbs() {
			root, _ := h.ws.Split(p.Path)
			e.Dirs = appendNew(e.Dirs, name(root.Root()))
		}
	}
	return h.appendEntry(e)
}

// save stores a node's contents. seen is what the disk shows of it, if anything.
func (h *History) save(n workspace.Node, seen state) (s state, err error) {
	switch n.Kind {
	case seen.Kind:
		s = seen
	case workspace.File, workspace.Dir:
		s = state{Kind: n.Kind, Mode: n.Mode, AnyMode: !n.ExactMode}
	default:
		s = state{Kind: n.Kind}
	}
	if !s.HasContents() {
		return s, nil
	}
	data, err := n.Bytes()
	if err != nil {
		return s, err
	}
	s.Hash, err = h.store.Put(data)
	return s, err
}

// beforeWrite records what running commands have done to paths that loomtools is
// about to change itself.
func (h *History) beforeWrite(changes []change) {
	if len(h.recordings) == 0 {
		return
	}
	h.compareIfRunning()
	h.cutJobs()
	for _, c := range changes {
		h.release(nil, c.Path, c.Before.IsDir())
	}
}
