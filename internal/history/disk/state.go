// Package disk reads and sets what stands at one path, with all that an undo must
// bring back. It follows no symlink, and applies no rule: its caller does.
package disk

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/store"
)

// State is what stands at a path. The zero State is nothing. It is stored as JSON:
// fields may be added, but none may change its name or meaning.
type State struct {
	Kind workspace.Kind `json:"kind"`
	// AnyMode means that the umask decided the mode.
	AnyMode bool   `json:"any_mode,omitempty"`
	Mode    uint32 `json:"mode,omitempty"`
	// Hash is of a file's contents, if they were read, or of a link's target.
	Hash   store.Hash `json:"hash,omitzero"`
	Target Name       `json:"target,omitempty"`

	// The rest is known only of a state that was seen on the disk.
	Inode uint64 `json:"inode,omitempty"`
	Size  int64  `json:"size,omitempty"`
	Mtime int64  `json:"mtime,omitempty"`
	UID   uint32 `json:"uid,omitempty"`
	GID   uint32 `json:"gid,omitempty"`
	// Attrs holds the extended attributes.
	Attrs Attrs `json:"attrs,omitempty"`
	// Linked means that the file had other names.
	Linked bool `json:"linked,omitempty"`
	// FIFO tells a named pipe from the special files that cannot be made again.
	FIFO bool `json:"fifo,omitempty"`
}

// WasSeen reports whether the state's owner, inode and times are known.
func (s State) WasSeen() bool { return s.Inode != 0 }

// Exists reports whether anything stands there.
func (s State) Exists() bool { return s.Kind != workspace.Absent }

// IsFile reports whether it is a regular file.
func (s State) IsFile() bool { return s.Kind == workspace.File }

// IsDir reports whether it is a directory.
func (s State) IsDir() bool { return s.Kind == workspace.Dir }

// HasContents reports whether it is a file or a symlink.
func (s State) HasContents() bool { return s.IsFile() || s.Kind == workspace.Symlink }

// IsHashed reports whether the contents were read.
func (s State) IsHashed() bool { return s.Hash != store.Hash{} }

// StandIn names a file's contents without reading them. It stays the same when
// the file is moved or linked.
func (s State) StandIn() store.Hash {
	var fields [24]byte
	binary.LittleEndian.PutUint64(fields[0:], s.Inode)
	binary.LittleEndian.PutUint64(fields[8:], uint64(s.Size))
	binary.LittleEndian.PutUint64(fields[16:], uint64(s.Mtime))
	sum := sha256.Sum256(fields[:])
	clear(sum[:8]) // so that no contents have it
	return sum
}

// IDs lists the names under which the store may hold the contents.
func (s State) IDs() (ids []store.Hash) {
	if s.IsHashed() && s.Target == "" {
		ids = append(ids, s.Hash)
	}
	if s.IsFile() && s.WasSeen() {
		ids = append(ids, s.StandIn())
	}
	return ids
}

// SameFile reports whether both are one file, with no sign of a write in between.
func (s State) SameFile(other State) bool {
	return s.WasSeen() && s.Inode == other.Inode && s.Size == other.Size && s.Mtime == other.Mtime
}

// Joins reports whether s is a name of some other file than before was. Even with the
// same contents that is a change: it now shares that file's future.
func (s State) Joins(before State) bool {
	return s.Linked && before.WasSeen() && s.Inode != before.Inode
}

// SameKindAndMode compares all that a conflict depends on but the contents.
func (s State) SameKindAndMode(other State) bool {
	return s.Kind == other.Kind && (s.Mode == other.Mode || s.AnyMode || other.AnyMode)
}

// SameMetadata also compares the owner and the attributes, where they are known.
func (s State) SameMetadata(other State) bool {
	known := s.WasSeen() && other.WasSeen()
	same := s.UID == other.UID && s.GID == other.GID && s.Attrs == other.Attrs
	return s.SameKindAndMode(other) && (same || !known)
}

// Name is a path, or a link's target. One that JSON would spoil is stored in Go's
// quoted form.
type Name string

// MarshalText implements encoding.TextMarshaler.
func (n Name) MarshalText() ([]byte, error) {
	if !utf8.ValidString(string(n)) || strings.HasPrefix(string(n), `"`) {
		return []byte(strconv.Quote(string(n))), nil
	}
	return []byte(n), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Name) UnmarshalText(text []byte) (err error) {
	path := string(text)
	if strings.HasPrefix(path, `"`) {
		path, err = strconv.Unquote(path)
	}
	*n = Name(path)
	return err
}

// Parent returns the directory above a path, which is "." at the top.
func (n Name) Parent() Name {
	switch slash := strings.LastIndexByte(string(n), '/'); {
	case slash < 0:
		return "."
	case slash == 0:
		return "/"
	default:
		return n[:slash]
	}
}

// Base returns the last part of a path.
func (n Name) Base() string { return string(n[strings.LastIndexByte(string(n), '/')+1:]) }

// Child returns the path of an entry of the directory n.
func (n Name) Child(base string) Name { return Name(workspace.Join(string(n), base)) }

// Parents yields the directories above a path and below the top, the nearest first.
func (n Name) Parents(yield func(Name) bool) {
	for dir := n.Parent(); dir != "." && dir != "/" && yield(dir); {
		dir = dir.Parent()
	}
}

// IsAbs reports whether the path lies outside the workspace's own root.
func (n Name) IsAbs() bool { return strings.HasPrefix(string(n), "/") }

// Within reports whether the path is dir or lies below it.
func (n Name) Within(dir Name) bool {
	if dir == "." {
		return !n.IsAbs()
	}
	rest, found := strings.CutPrefix(string(n), string(dir))
	return found && (rest == "" || rest[0] == '/')
}

// Compare orders paths so that a directory comes before what it holds.
func (n Name) Compare(other Name) int {
	switch {
	case n == other:
		return 0
	case n == ".":
		return -1
	case other == ".":
		return 1
	}
	return strings.Compare(string(n), string(other))
}

// String quotes a name that could pass for more than one line.
func (n Name) String() string {
	return words.Name(words.Shorten(string(n), 120))
}
