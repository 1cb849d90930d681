package history

import (
	"slices"
	"time"

	"example.com/loomtools/internal/confine/writes"
	"example.com/loomtools/internal/history/disk"
)

// mostFollowed bounds the system calls and the files that a touch remembers.
const mostFollowed = 4

// authorship is what tells a command's writes to a path from those of others, until
// the path has settled. Its zero value knows nothing.
type authorship struct {
	heardAt time.Time
	// calls holds the latest heard call of each thread.
	calls []writes.Call
	// inodes, unless nil, are the only files that the heard calls can leave at the path.
	inodes []uint64
	// leaves means that the latest call removes the path.
	leaves bool
}

func (a *authorship) heard(call writes.Call) {
	a.heardAt = time.Now()
	// A thread that calls again has returned from its earlier call.
	a.calls = slices.DeleteFunc(a.calls, func(earlier writes.Call) bool { return earlier.Thread == call.Thread })
	if len(a.calls) >= mostFollowed {
		a.calls = a.calls[:0]
		call = writes.Call{} // which is never known to have returned
	}
	a.calls = append(a.calls, call)
}

// callsReturned reports whether every heard call is known to be over.
func (a *authorship) callsReturned() bool {
	mayBeUnderWay := func(call writes.Call) bool { return !call.HasReturned() }
	return len(a.calls) > 0 && !slices.ContainsFunc(a.calls, mayBeUnderWay)
}

func (a *authorship) expectOnly(inode uint64) { a.inodes = []uint64{inode} }

func (a *authorship) expectAnyFile() { a.inodes = nil }

func (a *authorship) expectFile(inode uint64) {
	if len(a.inodes) == mostFollowed {
		a.inodes = slices.Delete(a.inodes, 0, 1)
	}
	if a.inodes != nil {
		a.inodes = append(a.inodes, inode)
	}
}

// replacedByOthers reports whether no heard call can have put a file at its path, as
// after an editor has saved by renaming.
func (r *Recording) replacedByOthers(t *touch, seen disk.Seen) bool {
	// On an overlay, a write gives a file with several names another inode.
	known := t.inodes != nil && !r.missed && !t.Before.Linked
	return known && seen.IsFile() && !slices.Contains(t.inodes, seen.Inode)
}

// fixAfter settles a touch on what stands at its path, unless that is someone else's.
func (r *Recording) fixAfter(t *touch, seen disk.Seen) {
	t.Settled = true
	switch {
	case !r.replacedByOthers(t, seen):
		t.After = seen.State
		t.last = seen.Stamp()
	case t.leaves:
		t.After = state{}
	default:
		t.After = unknownContents(seen.State)
	}
}

func (t *touch) unsettle() {
	t.Settled = false
	t.After = state{}
}

// unknownContents stands for what a command left at a path that someone else has
// changed since. It matches no file, which makes undoing it a conflict.
func unknownContents(now state) state {
	return state{Kind: now.Kind, Mode: now.Mode, Hash: state{}.StandIn()}
}
