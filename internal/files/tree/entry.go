package tree

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/ignore"
	"example.com/loomtools/internal/files/workspace"
)

// Entry is something in a directory.
type Entry struct {
	Dir, Name string
	// Path is relative to the root, and Below to where the walk began.
	Path, Below string
	Kind        workspace.Kind
	Depth       int // 1 for the first directory's own entries

	dirs            *OpenDirs
	rules           *ignore.Rules
	judged, ignored bool
	node            *Node // if it comes from a catalog
	doubtful        bool
}

// Ignored reports whether a rule matches. Such a directory is never entered. It
// is worked out on demand, since a glob spares most entries the question.
func (e *Entry) Ignored() bool {
	if !e.judged {
		e.judged = true
		e.ignored = e.rules.Ignores(e.Path, e.Kind == workspace.Dir)
	}
	return e.ignored
}

// Admit lifts the ignore rules for this entry alone, unless it is .git.
func (e *Entry) Admit() {
	e.judged = true
	e.ignored = e.Name == ".git"
}

// Stat fills in the entry's status.
func (e *Entry) Stat(st *unix.Stat_t) error { return e.stat(st, unix.AT_SYMLINK_NOFOLLOW) }

func (e *Entry) stat(st *unix.Stat_t, flags int) error {
	dirFD, err := e.dirs.Open(e.Dir)
	if err != nil {
		return err
	}
	return unix.Fstatat(dirFD, e.Name, st, flags)
}

// Open opens the entry for reading, and never blocks. The caller closes it.
func (e *Entry) Open() (fd int, err error) { return e.dirs.openFile(e.Dir, e.Name) }

// Note returns the note of the entry's node in a catalog, if it has one that is sure
// to be about the file's present contents.
func (e *Entry) Note() any {
	if e.node == nil {
		return nil
	}
	note := e.node.Note()
	if note == nil || e.unwatched() && (e.node.racy || !e.HasKnownStamp()) {
		return nil
	}
	return note
}

// unwatched reports whether the entry could have changed without an event.
func (e *Entry) unwatched() bool { return e.node == nil || e.doubtful || e.node.linked }

// HasKnownStamp reports whether the file's stamp is still that of its node.
func (e *Entry) HasKnownStamp() bool {
	var st unix.Stat_t
	return e.node != nil && e.Stat(&st) == nil && StampOf(&st) == e.node.Stamp
}

// Sample counts paths, and names the first few.
type Sample struct {
	mu    sync.Mutex
	Paths []string
	Count int
}

// Add notes a path. It is safe for concurrent use.
func (s *Sample) Add(rel string) {
	const named = 5
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Count++
	at, _ := slices.BinarySearch(s.Paths, rel)
	s.Paths = slices.Insert(s.Paths, at, rel)
	s.Paths = s.Paths[:min(len(s.Paths), named)]
}

// Links are the symlinks to directories that a walk has skipped, and whose files it
// has not come to under any other name.
type Links struct{ Sample }

// Consider adds a symlink if it is such a one, and does not lead to what is hidden.
// covered is the absolute path of the directory that the walk sees all of, or "".
func (l *Links) Consider(ws *workspace.Workspace, e *Entry, covered string) {
	var st unix.Stat_t
	if e.stat(&st, 0) != nil || workspace.KindOf(&st) != workspace.Dir {
		return
	}
	target, err := ws.Resolve(ws.At(e.Path).Abs)
	isCovered := err == nil && covered != "" && hostpath.Within(target.Abs, covered)
	if !isCovered && !fault.Is(err, fault.Denied) {
		l.Add(e.Path)
	}
}
