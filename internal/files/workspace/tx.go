package workspace

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

const (
	// MaxFileSize is the size of the largest file that can be changed.
	MaxFileSize = 64 << 20
	// maxTxSize bounds a transaction's old and new contents together, with Write.Held.
	maxTxSize = 5 * MaxFileSize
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

// IsLeaf reports whether something other than a directory stands here.
func (n Node) IsLeaf() bool { return n.Kind != Absent && n.Kind != Dir }

// Tx collects the wanted state of some paths. Nothing is written until its
// function returns, and it reads its own writes.
type Tx struct {
	w       *Workspace
	entries map[string]*entry
	order   []*entry
	loaded  int64
	output  int64 // the size of all that was put
	notes   []string
	memo    any // set by Delegate

	lastAllowed string // see checkWrite
}

type entry struct {
	Change
	stat    unix.Stat_t
	touched bool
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
	tx.entries[rel] = e
	tx.order = append(tx.order, e)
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
	return fault.New(fault.TooLarge, "%s is larger than %s", name, words.Size(MaxFileSize)).
		WithHint("Handle a file of this size with a command.")
}

func tooMuchAtOnce() error {
	return fault.New(fault.TooLarge, "The call and its files, old and new, are larger than %s", words.Size(maxTxSize)).
		WithHint("Split the patch.")
}

// Size returns how many bytes of old and new contents the transaction holds.
func (tx *Tx) Size() int64 { return tx.loaded + tx.output }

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
	if err := tx.checkWrite(p.Rel); err != nil {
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
		return Node{}, ErrStale
	case e.Before.Load == nil:
		return e.After, nil
	}
	// root passes access(2) whatever the mode, so the mode is checked as well.
	if e.Before.Mode&0o222 == 0 || errors.Is(unix.Access(p.Abs, unix.W_OK), unix.EACCES) {
		return Node{}, fault.New(fault.Denied, "%s is read-only", p.Abs).WithHint("If it is meant to change, chmod it first.")
	}
	tx.loaded += e.stat.Size
	if tx.loaded+tx.output > maxTxSize && e.stat.Size <= MaxFileSize {
		return Node{}, tooMuchAtOnce()
	}
	e.Before.Data, err = e.Before.Load()
	if err != nil {
		return Node{}, err
	}
	e.Before.Load = nil
	e.After = e.Before
	return e.After, nil
}

// checkWrite is CheckWrite, but spares a path that is read and then put a second look.
func (tx *Tx) checkWrite(rel string) error {
	if rel != "" && rel == tx.lastAllowed {
		return nil
	}
	if err := tx.w.CheckWrite(rel); err != nil {
		return err
	}
	tx.lastAllowed = rel
	return nil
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
	if err := tx.checkWrite(rel); err != nil {
		return err
	}
	if len(n.Data) > MaxFileSize {
		return tooLarge("The new " + rel)
	}
	e, err := tx.lookup(rel)
	if err != nil {
		return err
	}
	if e.touched {
		tx.output -= int64(len(e.After.Data))
	}
	tx.output += int64(len(n.Data))
	if tx.loaded+tx.output > maxTxSize {
		return tooMuchAtOnce()
	}
	if n.origin == nil && n.Kind == File && e.Before.Kind == File {
		n.origin = e
	}
	e.set(n)
	return nil
}

func (e *entry) set(n Node) {
	e.After = n
	e.touched = true
}

func (e *entry) changes() bool {
	if !e.touched {
		return false
	}
	before, after := e.Before, e.After
	modeDiffers := before.Kind != Symlink && before.Mode != after.Mode
	notLoaded := before.Load != nil || after.Load != nil
	return before.Kind != after.Kind || modeDiffers || notLoaded || !bytes.Equal(before.Data, after.Data)
}
