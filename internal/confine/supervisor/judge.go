package supervisor

import (
	"net/netip"
	"syscall"

	"example.com/loomtools/internal/confine/writes"
)

// Place is a file as a command sees it.
type Place struct {
	// Path is absolute and clean, and only its last part can be a symlink. It is
	// empty for a file with no name.
	Path   string
	Exists bool
	// Inode is set for a file that has several names.
	Inode uint64

	kind       uint32 // S_IFREG or the like, if it exists
	slash      string // "/" if the command's path ends in one
	endsInDots bool   // its last part is "." or ".."
	freeLater  bool   // see removedFiles
	descriptor string // for a file with no name, the link in /proc that leads to it
}

// Change is a write that a command is about to try.
type Change struct {
	Op writes.Op
	// To is set for the operations that take two paths.
	At, To Place
	// Mode is set for a chmod.
	Mode *uint32
	// By is the system call that asks for it.
	By writes.Call
}

// Verdict is the answer to a change. The zero value leaves it to the kernel.
type Verdict struct {
	// Errno fails the call.
	Errno syscall.Errno
	// Vet, for a rename within one directory, has the supervisor copy the file's
	// contents into the target instead, provided that Vet accepts them.
	Vet func(before, after []byte) bool
	// Chmod has the supervisor carry out a regular file's chmod, on the host.
	Chmod bool
	// Perform has the supervisor make the change, with its own rights, at exactly
	// the places that were judged.
	Perform bool
}

// Judge hears of one command's calls. Change and Unheard are called one at a time.
type Judge interface {
	Change(Change) Verdict
	// Unheard tells of a write whose path could not be read. It is left to the kernel.
	Unheard()
	// Delegates reports whether only the supervisor can change a path.
	Delegates(path string) bool
	// Barred tells of a change that was to be performed and is not, because the
	// program has Landlock rules of its own.
	Barred(Change)
	// Unreachable tells of a TCP connection that fails only because of the sandbox.
	Unreachable(netip.AddrPort)
	// Undeliverable tells of a UDP port of the host's that the command tried to reach.
	Undeliverable(netip.AddrPort)
	// LookedUp tells of a name that the command tried to resolve.
	LookedUp(host string)
	// PortTaken tells of a port that the command cannot have, since the host listens on it.
	PortTaken(port uint16)
}

// Config describes the runner that a listener belongs to.
type Config struct {
	// Listener and Root are descriptors, which the supervisor takes over: the seccomp
	// listener, and the root directory as commands see it.
	Listener, Root int
	// RunnerPID is the runner's id in its own PID namespace.
	RunnerPID int
	// Loopback is set if commands share the host's network.
	Loopback *Loopback
	// UnixSockets says that such commands may have Unix sockets. The kernel must
	// then refuse them every TCP bind and connect, as Landlock can.
	UnixSockets bool
}
