// Package hostpath knows where loomtools keeps things on the machine, and how
// to compare the machine's paths.
package hostpath

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Env is an environment in the form of os.Environ.
type Env []string

// OrEnviron returns env, or the process's own environment for nil.
func OrEnviron(env []string) Env {
	if env == nil {
		return os.Environ()
	}
	return env
}

// Get returns the last value given for name.
func (e Env) Get(name string) string {
	for i := len(e) - 1; i >= 0; i-- {
		if value, ok := strings.CutPrefix(e[i], name+"="); ok {
			return value
		}
	}
	return ""
}

// With returns a copy in which each NAME=value replaces any earlier value.
func (e Env) With(pairs ...string) Env {
	replaced := make(map[string]bool, len(pairs))
	for _, pair := range pairs {
		name, _, _ := strings.Cut(pair, "=")
		replaced[name] = true
	}
	out := make(Env, 0, len(e)+len(pairs))
	for _, pair := range e {
		if name, _, _ := strings.Cut(pair, "="); !replaced[name] {
			out = append(out, pair)
		}
	}
	return append(out, pairs...)
}

// Extended returns the NAME=value pair that adds options to a variable's own.
func (e Env) Extended(name, options string) string {
	return name + "=" + strings.TrimSpace(e.Get(name)+" "+options)
}

// Home returns the home directory, or "".
func (e Env) Home() string { return e.Dir("HOME", "") }

// Dir returns the absolute path in a variable, or else fallback below the home
// directory, or else "".
func (e Env) Dir(name, fallback string) string {
	if dir := e.Get(name); filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	if home := e.Get("HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, fallback)
	}
	return ""
}

// StateDir returns the directory of loomtools' state.
func (e Env) StateDir() string {
	if dir := e.Dir("XDG_STATE_HOME", ".local/state"); dir != "" {
		return filepath.Join(dir, "loomtools")
	}
	return Spare()
}

// ConfigDir returns the directory of loomtools' configuration, or "".
func (e Env) ConfigDir() string {
	if dir := e.Dir("XDG_CONFIG_HOME", ".config"); dir != "" {
		return filepath.Join(dir, "loomtools")
	}
	return ""
}

// Expand replaces a leading ~ by the home directory.
func (e Env) Expand(path string) string {
	if home := e.Home(); home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// AccountHome returns the home directory of this user's account, whatever $HOME
// says, or "". os/user would link C.
var AccountHome = sync.OnceValue(func() string {
	passwd, _ := os.ReadFile("/etc/passwd")
	return homeOf(string(passwd), os.Geteuid())
})

func homeOf(passwd string, uid int) string {
	for line := range strings.Lines(passwd) {
		fields := strings.Split(line, ":")
		if len(fields) == 7 && fields[2] == strconv.Itoa(uid) && filepath.IsAbs(fields[5]) {
			return fields[5]
		}
	}
	return ""
}

// Spare returns the directory that stands in for unwritable state.
func Spare() string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("loomtools-%d", os.Geteuid()))
}

// Private creates a directory below the state directory. If that cannot be
// written it uses the spare one, so it is for what need not last.
func Private(stateDir string, elem ...string) (string, error) {
	below := filepath.Join(elem...)
	dir := filepath.Join(stateDir, below)
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		const writable = 2
		err = syscall.Access(dir, writable)
	}
	if err == nil {
		return dir, nil
	}
	if os.MkdirAll(Spare(), 0o700) != nil || !Owned(Spare()) {
		return "", fmt.Errorf("the state directory cannot be written (set XDG_STATE_HOME to one that can): %w", err)
	}
	dir = filepath.Join(Spare(), below)
	return dir, os.MkdirAll(dir, 0o700)
}

// Owned reports whether dir is a real directory that only this user can enter.
func Owned(dir string) bool {
	var st syscall.Stat_t
	return syscall.Lstat(dir, &st) == nil && st.Mode&syscall.S_IFMT == syscall.S_IFDIR &&
		int(st.Uid) == os.Geteuid() && st.Mode&0o077 == 0
}

// Key names a workspace's part of the state. Stored history depends on it.
func Key(root string) string {
	sum := sha256.Sum256([]byte(root))
	return hex.EncodeToString(sum[:12])
}

// Real makes path absolute and resolves its symlinks, as far as it exists.
func Real(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Real(parent), filepath.Base(path))
	}
	return path
}

// Within reports whether the clean path is dir or lies below it.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// WithinAny reports whether path is within one of dirs.
func WithinAny(path string, dirs []string) bool {
	for _, dir := range dirs {
		if Within(path, dir) {
			return true
		}
	}
	return false
}

// IsOnDisk reports whether a file's device is a disk. That of a network's file system or
// of the kernel's own is not, and nor is that of an overlay or of Btrfs.
func IsOnDisk(st *unix.Stat_t) bool {
	return unix.Major(uint64(st.Dev)) != 0 //nolint:unconvert // 32 bits on macOS
}

// Exists reports whether there is anything at path, a dangling link included.
func Exists(path string) bool {
	var st syscall.Stat_t
	return syscall.Lstat(path, &st) == nil
}
