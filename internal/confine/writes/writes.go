// Package writes describes what the supervisor hears: each change that a command
// is about to make to a file.
//
// Hearing is no security boundary. A program can change a path after it has been
// read, so whoever needs to know of every change must watch the files as well.
package writes

// Op is a kind of change.
type Op uint8

// The kinds. Times, and what is done through a descriptor that is open for
// writing, are not heard: the open was.
const (
	// Write opens a file to write, create or truncate it.
	Write Op = iota + 1
	// Create makes a directory, a link, a special file or a file that must be new.
	// It is heard only if nothing is there.
	Create
	// Remove removes a file or an empty directory.
	Remove
	// Rename moves Path to To, replacing what is there.
	Rename
	// RenameNew moves Path to To, unless something is there.
	RenameNew
	// Exchange swaps Path and To.
	Exchange
	// Link gives Path the further name To.
	Link
	// Metadata changes a mode, an owner or an extended attribute.
	Metadata
)

// Event is a change that is about to be tried. It may still fail.
//
// Its paths are absolute and clean, and are the host's. Symlinks are resolved as
// the kernel will resolve them, so only the last part can be one. A path is empty
// if it has no name, or lies outside all that the command may change on the host,
// as in its private /tmp.
type Event struct {
	Op       Op
	Path, To string
	// By is the system call that makes it, or zero if the supervisor does.
	By Call
}

// Listener hears of one command's changes, from all its processes. Its methods
// are called one at a time, and never once the command is done. The exception is the
// renaming of a guarded file that the command has made, which may come at any time.
type Listener interface {
	// Before is called while the command waits. It cannot refuse.
	Before(Event)
	// Unheard says that a call was let through although its path could not be read.
	Unheard()
}
