// Package confine is the sandbox: it runs commands that can write only in the
// workspace, read no credentials and reach no network. The public package
// sandbox is its face. This directory holds no code of its own.
//
// # Processes
//
// The caller is the process that opened the sandbox. It starts its own executable
// again as two kinds of helper. The init lives as long as the sandbox: it owns the
// namespaces and mounts, and has one confined thread from which it starts runners.
// A runner runs one command at a time and adopts its orphans, so that every
// process belongs to exactly one command. If the init dies, the next command starts
// another, in the same mode.
//
// # Terms
//
// A mode is a way of confining: namespaces, landlock, seatbelt or off.
//
// The policy is what the user asked for, checked. A plan is the policy worked out
// for one mode on this machine: what to mount, and what may be read and written.
//
// A view is a plan as an init has applied it. When the grants change, the same init
// makes another for later commands. A session is the caller's side of one view.
//
// A guard is a mount over one path that protects or hides it. Guards are checked
// before each command, because a mount goes when the host replaces its file.
//
// A plan's premises are what it assumed of the machine, such as which credentials and
// caches exist. When one changes, the next command gets a new view.
//
// The supervisor is the part of the caller that hears a command's writes and
// connections before they happen. Each runner has one.
//
// A refusal is something that the sandbox kept a command from doing, or undid. It
// belongs to that command, and names the path or host and what would allow it.
//
// # Packages
//
//	box         the sandbox itself: sessions and commands; it wires up the rest
//	policy      the checked configuration, and the withheld variables
//	grants      what the user has allowed beyond the workspace, and asking for more
//	plan        turns a policy into a plan, and changes nothing
//	caches      private copies of build tools' caches
//	toolchain   asks the user's toolchains for their settings and registries
//	credential  finds the user's keys and logins
//	quota       limits on memory, processes and disk
//	guard       works out the guards, and watches git's own files
//	helper      the init and the runner, their protocols, and the caller's side of each
//	kernel      applies a plan: mounts, Landlock, seccomp, capabilities, Seatbelt
//	supervisor  answers the system calls that seccomp passes up
//	writes      what the supervisor tells a subscriber of each write
//	egress      the proxy to allowed hosts, and port forwarding
//	diagnose    tells which rule a command met
//	wire        messages and descriptors over a Unix socket
//
// # Locks
//
// The box's lock comes first. Under it come the lock of the init's connection and
// those of the refusals. A process's own lock is never held together with the box's.
package confine
