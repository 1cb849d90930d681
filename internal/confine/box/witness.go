package box

import (
	"cmp"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/confine/supervisor"
	"example.com/loomtools/internal/confine/writes"
)

// maxExplained bounds the refused writes of one command that are worded between
// two looks at it, since each takes a few looks at the disk.
const maxExplained = 256

// witness is the supervisor's judge for one command. It passes the command's
// writes on, applies the git rules, and records what the command is refused.
type witness struct {
	process *Process
	writes  writes.Listener // or nil

	mu         sync.Mutex
	explained  int
	incidental []string // refused writes that may not matter
	lookedUp   []string
	unheard    bool // a write in a delegated directory may have been refused
}

func (w *witness) Change(c supervisor.Change) supervisor.Verdict {
	delegated := c.Op != writes.Metadata && (w.Delegates(c.At.Path) || w.Delegates(c.To.Path))
	if errno := futility(c); errno != 0 {
		if delegated { // if things changed meanwhile, Landlock would refuse it
			return supervisor.Verdict{Errno: errno}
		}
		return supervisor.Verdict{}
	}
	rules := w.process.box.git.Rules()
	if c.Op == writes.Rename && rules.ReplacesConfig(c.At.Path, c.To.Path) {
		renaming := c // only this copy has to be on the heap
		return supervisor.Verdict{Vet: func(before, after []byte) bool { return w.vetConfig(renaming, before, after) }}
	}
	if c.Mode != nil && rules.ProbesConfig(c.At.Path, *c.Mode) {
		w.tell(writes.Event{Op: writes.Metadata, Path: c.At.Path})
		return supervisor.Verdict{Chmod: true}
	}
	event := writes.Event{Op: c.Op, By: c.By}
	for i, place := range [...]supervisor.Place{c.At, c.To} {
		if place.Path == "" {
			continue
		}
		if guarded := cmp.Or(rules.Guard(c.Op, place.Path), rules.GuardOfInode(c.Op, place.Inode)); guarded != "" {
			if c.Op == writes.Link && i == 0 { // programs copy the file instead
				return supervisor.Verdict{Errno: syscall.EXDEV}
			}
			if c.Op == writes.Remove && hasEntries(place.Path) { // git stash and git gc try that on any directory
				return supervisor.Verdict{Errno: syscall.ENOTEMPTY}
			}
			w.process.Refused(w.process.scene.GitFile(place.Path, guarded))
			return supervisor.Verdict{Errno: syscall.EROFS}
		}
		switch access := w.process.scene.Plan.Access(place.Path); {
		case access == plan.Shared && i == 0:
			event.Path = place.Path
		case access == plan.Shared:
			event.To = place.Path
		case access == plan.Unshared && c.Op != writes.Remove:
			if note, ok := w.process.scene.PrivateInstall(place.Path); ok {
				w.process.Refused(note)
			}
		case access == plan.Closed && (c.Op != writes.Link || i == 1):
			// The kernel refuses it, unless the user has moved a root there, with its rights.
			// The history would not hear of that write, so it could not be undone.
			if root := w.process.session.movedRoot(); root != "" {
				w.process.Refused(w.process.scene.MovedRoot(root))
				return supervisor.Verdict{Errno: syscall.EROFS}
			}
			w.refusedWrite(c.Op, place)
			return supervisor.Verdict{}
		}
	}
	if delegated {
		if errno := w.beyondWritable(c); errno != 0 {
			return supervisor.Verdict{Errno: errno}
		}
	}
	if event.Path != "" || event.To != "" {
		w.tell(event)
	}
	return supervisor.Verdict{Perform: delegated}
}

func (w *witness) Delegates(path string) bool { return w.process.scene.Plan.Delegates(path) }

// beyondWritable returns Landlock's error for a change to a directory that commands
// may not write. The supervisor, which is to make it, is under no such rule.
func (w *witness) beyondWritable(c supervisor.Change) syscall.Errno {
	if c.Op == writes.Write {
		return 0
	}
	writable := w.process.scene.Plan.Writable()
	isClosed := func(place supervisor.Place) bool {
		return place.Path != "" && !hostpath.WithinAny(filepath.Dir(place.Path), writable)
	}
	switch {
	case c.Op == writes.Link && isClosed(c.At): // programs copy the file instead
		return syscall.EXDEV
	case isClosed(c.At), isClosed(c.To):
		return syscall.EACCES
	}
	return 0
}

// futility returns the error with which a change would fail anywhere, as mkdir -p
// expects some to, or 0.
func futility(c supervisor.Change) syscall.Errno {
	switch {
	case c.Op == writes.Create && c.At.Exists:
		return syscall.EEXIST
	case c.Op != writes.Create && c.Op != writes.Write && !c.At.Exists:
		return syscall.ENOENT
	}
	return 0
}

// hasEntries reports whether a path is a directory that is not empty.
func hasEntries(path string) bool {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1)
	return len(names) > 0
}

func (w *witness) tell(event writes.Event) {
	if w.writes != nil {
		w.writes.Before(event)
	}
}

func (w *witness) vetConfig(c supervisor.Change, before, after []byte) bool {
	if name, err := w.process.box.git.Rules().Objection(c.To.Path, before, after); name != "" || err != nil {
		w.process.Refused(w.process.scene.GitSetting(c.To.Path, name))
		return false
	}
	w.tell(writes.Event{Op: writes.Write, Path: c.To.Path})
	w.tell(writes.Event{Op: writes.Remove, Path: c.At.Path})
	return true
}

func (w *witness) refusedWrite(op writes.Op, place supervisor.Place) {
	scene := w.process.scene
	if op == writes.Metadata && scene.Plan.Mode == policy.Landlock { // which cannot refuse it
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// One for each directory is enough, where a program tries every file of a package.
	sameDir := func(path string) bool { return filepath.Dir(path) == filepath.Dir(place.Path) }
	switch {
	case w.explained == maxExplained:
	case !scene.IsIncidental(place.Path):
		w.explained++
		inPlace := place.Exists && (op == writes.Write || op == writes.Metadata)
		w.process.Refused(scene.Write(place.Path, inPlace))
	case len(w.incidental) < maxExplained && !slices.ContainsFunc(w.incidental, sameDir):
		w.incidental = append(w.incidental, place.Path)
	}
}

// takeDoubtful returns, since it was last called, the refusals that may not matter.
func (w *witness) takeDoubtful() (incidental []string, unheard bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	incidental, unheard = w.incidental, w.unheard
	w.incidental = nil
	w.unheard = false
	w.lookedUp = nil
	w.explained = 0
	return incidental, unheard
}

func (w *witness) Unheard() {
	if w.writes != nil {
		w.writes.Unheard()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unheard = len(w.process.scene.Plan.Delegated) > 0
}

func (w *witness) Barred(c supervisor.Change) {
	w.process.Refused(w.process.scene.SelfConfined(cmp.Or(c.To.Path, c.At.Path)))
}

func (w *witness) Unreachable(to netip.AddrPort) { w.process.Refused(w.process.scene.Unreachable(to)) }

func (w *witness) Undeliverable(to netip.AddrPort) {
	w.process.Refused(w.process.scene.Undeliverable(to))
}

func (w *witness) PortTaken(port uint16) { w.process.Refused(w.process.scene.PortTaken(port)) }

func (w *witness) LookedUp(host string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, earlier := range w.lookedUp {
		if strings.HasPrefix(host+".", earlier+".") { // the resolver is trying its search domains
			return
		}
	}
	if len(w.lookedUp) < maxExplained {
		w.lookedUp = append(w.lookedUp, host)
		w.process.Refused(w.process.scene.LookedUp(host))
	}
}
