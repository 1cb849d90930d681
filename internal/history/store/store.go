// Package store keeps one workspace's history on disk: objects, which are
// contents named by their hash, and a log of numbered records. It knows nothing
// of what they mean.
//
// A store is a directory:
//
//	format     the format version, and the workspace's root
//	current    a symlink to the generation in use
//	gN/objects compressed contents, one after another
//	gN/index   for each: SHA-256, offset (8 bytes), size (4), CRC-32 (4); the last
//	           record of a hash counts, and a size of 0 withdraws it
//	gN/log     for each record a line: CRC-32 of the rest, id, body
//	files/     contents kept as whole files, each named by an id in hexadecimal
//	open/      a journal for each piece of work in progress
//	reserve    room for when the disk is full
//	tree       a cache that the store's user may keep
//
// A generation is only appended to, under a lock on the directory, so a crash
// leaves at worst a torn record, which is skipped. Space is won back by writing
// the next generation. N is random, so that a store that was removed and made
// again is not taken for the old one.
package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// Store is shared with other processes, but is not safe for concurrent use
// within one. A method needs the lock unless it says otherwise.
type Store interface {
	Objects
	Log

	// Dir is where the store lies. It needs no lock, and may not exist yet.
	Dir() string
	// Files and Journals need no lock.
	Files() Files
	Journals() Journals
	// Reserve sets room aside, to be used once the disk is full.
	Reserve(size int64)
	// Locked runs do with the store open, up to date and closed to other
	// processes. Calls may nest.
	Locked(do func() error) error
	// Refresh learns what other processes have added or dropped. It takes the
	// lock itself, and only if there is something to learn.
	Refresh() error
	// Version needs no lock.
	Version() Version
	// Usage counts the bytes and the records, as last seen. It needs no lock.
	Usage() (bytes int64, records int)
	// Sync waits until all that was written is on the disk.
	Sync() error
	// Rewrite replaces everything by the given objects and records. If it fails,
	// nothing is lost.
	Rewrite(objects []Hash, records []Record) error
	// Rescue matters once another process has rewritten or removed the store: it
	// copies the objects that needed lists from what was there before. It takes
	// the lock itself.
	Rescue(needed func() []Hash)
	// ReadCache returns what WriteCache was last given, or nil. It needs no lock.
	ReadCache() []byte
	WriteCache(data []byte) error
	Close()
}

// Objects holds contents by their hash.
type Objects interface {
	// Size is what an object takes on disk, or 0 if it is not there. It needs no lock.
	Size(Hash) uint32
	Put(data []byte) (Hash, error)
	// Add stores objects that were packed beforehand, without the lock. It drops those
	// that are there already from the batch.
	Add(batch *Batch) error
	// Get returns [ErrNotSaved] for contents that are missing or damaged.
	Get(Hash) ([]byte, error)
}

// Log holds records in the order in which they were written.
type Log interface {
	// Records visits the sound records, oldest first. It needs no lock, holds up
	// nobody, and is safe for concurrent use.
	Records(visit func(Record)) error
	// NextID needs no lock after a Refresh, but may then be out of date.
	NextID() int
	// Append returns a function that takes the record back, as long as the lock
	// is still held.
	Append(Record) (retract func(), err error)
}

// Record is one line of the log. Its body holds no newline.
type Record struct {
	ID   int
	Body []byte
}

// Version changes whenever the store may have lost objects. The zero Version is
// that of a store that is not open.
type Version struct {
	generation *generation
	withdrawn  int
}

// IsOpen reports whether the store could be read.
func (v Version) IsOpen() bool { return v.generation != nil }

// ErrNotSaved means that the store lacks an object.
var ErrNotSaved = errors.New("its contents are not in the history")

// Hash is the SHA-256 of an object's contents.
type Hash [sha256.Size]byte

// MarshalText writes the hash in hexadecimal.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != 2*len(h) {
		return errors.New("a hash of the wrong length")
	}
	_, err := hex.Decode(h[:], text)
	return err
}
