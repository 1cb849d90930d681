package kernel

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/policy"
)

// A scope keeps signals and abstract sockets inside a Landlock domain. Each view is a
// domain, so a scope of its own would keep a command from signalling an older job.
// Namespaces need no scope. Without them the whole init takes one, where the kernel
// can restrict all threads at once, and its views inherit that.
const (
	scopes = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL

	scopesSince     = 6
	allThreadsSince = 8
	allThreads      = 1 << 3 // LANDLOCK_RESTRICT_SELF_TSYNC
)

// viewScopes returns those of a view's own rule set.
func viewScopes(mode policy.Mode, abi int) uint64 {
	if mode == policy.Landlock && abi >= scopesSince && abi < allThreadsSince {
		return scopes
	}
	return 0
}

func scopeInit(mode policy.Mode) error {
	if mode != policy.Landlock || LandlockABI() < allThreadsSince {
		return nil
	}
	// Every layer forbids links and moves between directories unless it allows them.
	attr := unix.LandlockRulesetAttr{Scoped: scopes, Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("creating the scope: %w", errno)
	}
	defer unix.Close(int(fd))
	r := &ruleset{fd: fd, handled: attr.Handled_access_fs}
	r.allow(unix.LANDLOCK_ACCESS_FS_REFER, "/")
	if r.err != nil {
		return r.err
	}
	t := newThread() // both calls must be made on one
	defer t.end()
	return t.do(func() error {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return fmt.Errorf("no_new_privs: %w", err)
		}
		if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, allThreads, 0); errno != 0 {
			return fmt.Errorf("enforcing the scope: %w", errno)
		}
		return nil
	})
}
