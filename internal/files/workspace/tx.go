package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/words"
)

const (
	// MaxFileSize is the size of the largest file that can be changed.
	MaxFileSize = 64 << 20
	maxTxSize   = 4 * MaxFileSize
)

// Node is what stands, or is to stand, at a path.
type Node struct {
	Kind Kind
	// Mode holds the permission bits. Unless ExactMode, the umask applies.
	Mode      uint32
	ExactMode bool
	// Data is a file's contents or a link's target, unless Load fetches it.
	Data []byte
	Load func() ([]byte, error)

	// origin is the file whose owner and extended attributes are kept.
	origin *entry
}

// Bytes returns a file's contents or a link's target.
func (n Node) Bytes() ([]byte, error) {
	if n.Load != nil {
		return n.Load()
	}
	return n.Data, nil
}

// Change is what a transaction does to one path.
type Change struct {
	Path          string
	Before, After Node
}

// Recorder sees each transaction while the workspace is locked.
type Recorder interface {
	// Record is called before anything changes, and finish once it is settled.
	// What finish returns is a note for the model, or "".
	Record(ctx context.Context, name string, changes []Change) (finish func(committed bool) string, err error)
}

// Approver decides whether a write, shown as a diff, may happen.
type Approver func(diff string) error

type approverKey struct{}

// WithApprover makes each transaction under ctx wait for approve.
func WithApprover(ctx context.Context, approve Approver) context.Context {
	return context.WithValue(ctx, approverKey{}, approve)
}

// Tx collects the wanted state of some paths. Nothing is written until its
// function returns, and it reads its own writes.
type Tx struct {
	// DryRun makes every check, and writes nothing.
	DryRun bool
	// Recorder may be replaced by one that is told even if nothing changes.
	Recorder Recorder

	w       *Workspace
	entries map[string]*entry
	order   []*entry
	loaded  int64
	notes   []string
}

type entry struct {
	Change
	stat    unix.Stat_t
	touched bool
}

// errStale means that someone else changed a file during a transaction.
var errStale = errors.New("stale")

// Update runs plan with the workspace locked against other loomtools writers,
// then makes all its changes or none. If a file changes meanwhile, plan runs
// again. The name is for the history; the notes are for the model.
func (w *Workspace) Update(ctx context.Context, name string, plan func(*Tx) error) (notes []string, err error) {
	const attempts = 8
	for range attempts {
		tx := &Tx{w: w, entries: make(map[string]*entry), Recorder: w.recorder}
		if err := tx.run(ctx, name, plan); !errors.Is(err, errStale) {
			return tx.notes, err
		}
	}
	return nil, fault.New(fault.Conflict, "Another program keeps changing the file").WithHint("Try again when it has finished.")
}

func (tx *Tx) run(ctx context.Context, name string, plan func(*Tx) error) error {
	if err := tx.w.lock(ctx); err != nil {
		return err
	}
	locked := true
	defer func() {
		if locked {
			tx.w.unlock()
		}
	}()
	if err := plan(tx); err != nil {
		return err
	}
	changed, err := tx.settle()
	if err != nil {
		return err
	}
	if approve, ok := ctx.Value(approverKey{}).(Approver); ok {
		// A person may take long, so others may write meanwhile. The commit notices.
		shown := tx.Diff()
		tx.w.unlock()
		locked = false
		if err := approve(shown); err != nil {
			return err
		}
		if err := tx.w.lock(ctx); err != nil {
			return err
		}
		locked = true
	}
	if err := ctx.Err(); err != nil || tx.DryRun {
		return err
	}
	finish := func(bool) string { return "" }
	if tx.Recorder != nil && (len(changed) > 0 || tx.Recorder != tx.w.recorder) {
		changes := make([]Change, len(changed))
		for i, e := range changed {
			changes[i] = e.Change
		}
		if finish, err = tx.Recorder.Record(ctx, name, changes); err != nil {
			return err
		}
	}
	err = tx.commit(ctx, changed)
	if note := finish(err == nil); note != "" {
		tx.notes = append(tx.notes, note)
	}
	return err
}

// lock excludes this process's other writers, then other processes. The lock is
// on the root itself, so it needs no state that they would have to share.
func (w *Workspace) lock(ctx context.Context) error {
	select {
	case w.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := flock(ctx, w.rootFD); err != nil {
		<-w.writing
		return err
	}
	if err := w.recover(); err != nil {
		w.unlock()
		return err
	}
	return nil
}

func flock(ctx context.Context, fd int) error {
	err := hostpath.Flock(ctx, fd)
	if errors.Is(err, hostpath.ErrLocked) {
		return fault.New(fault.Conflict, "The workspace is busy: %w", err).WithHint("Try again, or stop the job that locks the directory.")
	}
	return err
}

func (w *Workspace) unlock() {
	hostpath.Unlock(w.rootFD)
	<-w.writing
}

func (tx *Tx) lookup(rel string) (*entry, error) {
	if e := tx.entries[rel]; e != nil {
		return e, nil
	}
	e := &entry{Change: Change{Path: rel}}
	err := tx.w.inParent(rel, func(dirFD int, name string) (err error) {
		if err := unix.Fstatat(dirFD, name, &e.stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
		e.Before = Node{Kind: KindOf(&e.stat), Mode: ModeOf(&e.stat), ExactMode: true}
		if e.Before.Kind == Symlink {
			e.Before.Data, err = ReadLink(dirFD, name)
		}
		return err
	})
	if err != nil && !IsMissing(err) {
		return nil, tx.w.Explain(tx.w.At(rel), err)
	}
	if e.Before.Kind == File {
		e.Before.origin = e
		e.Before.Load = func() ([]byte, error) { return tx.w.ReadFile(tx.w.At(rel)) }
	}
	e.After = e.Before
	tx.entries[rel], tx.order = e, append(tx.order, e)
	return e, nil
}

// ReadLink returns the target of a symlink.
func ReadLink(dirFD int, name string) ([]byte, error) {
	buf := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(dirFD, name, buf)
	if err != nil {
		return nil, err
	}
	return bytes.Clone(buf[:n]), nil
}

// ReadFile returns the whole of a regular file of at most MaxFileSize bytes.
func (w *Workspace) ReadFile(p Path) ([]byte, error) {
	f, size, err := w.OpenFile(p)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if size > MaxFileSize {
		return nil, tooLarge(p.Abs)
	}
	data := make([]byte, size)
	n, err := f.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, w.Explain(p, err)
	}
	return data[:n], nil
}

func tooLarge(name string) error {
	return fault.New(fault.TooLarge, "%s is larger than %s", name, words.Size(MaxFileSize)).WithHint("Handle a file of this size with a command.")
}

// Stat returns what is at rel so far, without reading a file.
func (tx *Tx) Stat(rel string) (Node, error) {
	e, err := tx.lookup(rel)
	if err != nil {
		return Node{}, err
	}
	return e.After, nil
}

// Read returns what is at a path so far, with its contents, in order to change
// it. Directories, special files and read-only files are refused.
func (tx *Tx) Read(p Path) (Node, error) {
	if err := tx.w.CheckWrite(p.Rel); err != nil {
		return Node{}, err
	}
	e, err := tx.lookup(p.Rel)
	switch {
	case err != nil:
		return Node{}, err
	case e.touched:
		return e.After, nil
	case e.Before.Kind == Dir, e.Before.Kind == Special:
		p.Kind = e.Before.Kind
		return Node{}, notRegular(p)
	case e.Before.Kind == Symlink && p.Kind != Symlink:
		return Node{}, errStale
	case e.Before.Load == nil:
		return e.After, nil
	}
	// root passes access(2) whatever the mode, so the mode is checked as well.
	if e.Before.Mode&0o222 == 0 || errors.Is(unix.Access(p.Abs, unix.W_OK), unix.EACCES) {
		return Node{}, fault.New(fault.Denied, "%s is read-only", p.Abs).WithHint("If it is meant to change, chmod it first.")
	}
	if tx.loaded += e.stat.Size; tx.loaded > maxTxSize && e.stat.Size <= MaxFileSize {
		return Node{}, fault.New(fault.TooLarge, "The files together are larger than %s", words.Size(maxTxSize)).WithHint("Split the patch.")
	}
	if e.Before.Data, err = e.Before.Load(); err != nil {
		return Node{}, err
	}
	e.Before.Load = nil
	e.After = e.Before
	return e.After, nil
}

// With returns the node with other contents. An absent one becomes a new file.
func (n Node) With(data []byte) Node {
	if n.Kind == Absent {
		n = Node{Kind: File, Mode: 0o666}
	}
	n.Data, n.Load = data, nil
	return n
}

// Put sets what is to stand at rel, creating the directories above it. The zero
// Node removes. A directory is replaced only if all its files are removed.
func (tx *Tx) Put(rel string, n Node) error {
	if err := tx.w.CheckWrite(rel); err != nil {
		return err
	}
	if len(n.Data) > MaxFileSize {
		return tooLarge("The new " + rel)
	}
	e, err := tx.lookup(rel)
	if err != nil {
		return err
	}
	if n.origin == nil && n.Kind == File && e.Before.Kind == File {
		n.origin = e
	}
	e.After, e.touched = n, true
	return nil
}

func (e *entry) changes() bool {
	a, b := e.Before, e.After
	return e.touched && (a.Kind != b.Kind || a.Kind != Symlink && a.Mode != b.Mode ||
		a.Load != nil || b.Load != nil || !bytes.Equal(a.Data, b.Data))
}
