package attach

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/confine/helper"
)

// terminal is the user's. While it is joined to the program's, it passes every byte
// as it is, and the program's does the echo, the line editing and the signals.
type terminal struct {
	in, out *os.File
	inner   *os.File
	saved   *term.State
	ended   atomic.Bool
}

// findTerminal returns nil unless both files are the terminal that this process has
// in the foreground. In a pipeline, another program may be reading the keys.
func findTerminal(in, out *os.File) *terminal {
	const selectLimit = 1024
	if !isTerminal(in) || !isTerminal(out) || in.Fd() >= selectLimit || !isInForeground(in) {
		return nil
	}
	return &terminal{in: in, out: out}
}

func isTerminal(f *os.File) bool { return f != nil && term.IsTerminal(int(f.Fd())) }

// describe asks for a terminal like this one, in place of the command's files that are this one.
func (t *terminal) describe(command *box.Command) (err error) {
	command.Console, err = helper.ConsoleLike(int(t.in.Fd()))
	if err != nil {
		return err
	}
	command.Stdin = nil
	command.Stdout = nil
	if isTerminal(command.Stderr) {
		command.Stderr = nil
	}
	command.Extra = slices.Clone(command.Extra)
	for i, f := range command.Extra {
		if isTerminal(f) && isInForeground(f) {
			command.Extra[i] = nil
			command.Console.Also = append(command.Console.Also, firstExtra+i)
		}
	}
	return nil
}

// isInForeground reports whether a terminal is this process's own, and has it in the foreground.
func isInForeground(f *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == unix.Getpgrp()
}

// join copies both ways. The function that it returns, for when the program has
// gone, waits for the last output and gives the terminal back.
func (t *terminal) join(inner *os.File) (leave func()) {
	t.inner = inner
	t.take()
	go t.copyKeys()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		if _, err := io.Copy(t.out, inner); err != nil {
			_, _ = io.Copy(io.Discard, inner) // the user has hung up, which must not block the program
		}
	}()
	return func() {
		t.ended.Store(true)
		<-drained
		inner.Close()
		t.restore()
	}
}

// copyKeys never waits in a read, which would take a key that is meant for the shell.
func (t *terminal) copyKeys() {
	fd := int(t.in.Fd())
	keys := make([]byte, 4096)
	for {
		var readable unix.FdSet
		readable.Set(fd)
		ready, err := unix.Select(fd+1, &readable, nil, nil, &unix.Timeval{Sec: 1})
		switch {
		case t.ended.Load():
			return
		case ready == 0 || errors.Is(err, unix.EINTR):
			continue
		}
		n, err := t.in.Read(keys)
		if err == nil {
			_, err = t.inner.Write(keys[:n])
		}
		if err != nil {
			return
		}
	}
}

// take makes the terminal raw. In the background that waits for the foreground.
func (t *terminal) take() {
	t.saved, _ = term.MakeRaw(int(t.in.Fd())) // one that has hung up needs no mode
	t.passSize()
}

// release gives the terminal back while the program is suspended.
func (t *terminal) release() {
	time.Sleep(30 * time.Millisecond) // for what the program wrote last, to put its screen away
	t.restore()
}

func (t *terminal) restore() {
	if t.saved != nil {
		_ = term.Restore(int(t.in.Fd()), t.saved) // as in take
	}
}

func (t *terminal) passSize() {
	size, err := unix.IoctlGetWinsize(int(t.in.Fd()), unix.TIOCGWINSZ)
	raw, rawErr := t.inner.SyscallConn()
	if err == nil && rawErr == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) // the program may have gone
		})
	}
}
