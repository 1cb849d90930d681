package helper

import (
	"errors"
	"os"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Console asks for a terminal with job control, for a program that a person uses. It
// stands in for each of the command's files that is nil.
//
// The runner leads the terminal's session, as a shell would. If the program did, its
// group would be an orphan, which the kernel never suspends. So the runner can take no
// other command afterwards.
type Console struct {
	Modes unix.Termios
	Size  unix.Winsize
	// Also lists the descriptors above 2 that lead to it.
	Also []int `json:",omitempty"`
}

// ConsoleLike returns one with the modes and the size of a terminal.
func ConsoleLike(fd int) (*Console, error) {
	modes, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return nil, err
	}
	size, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ)
	if err != nil {
		return nil, err
	}
	return &Console{Modes: *modes, Size: *size}, nil
}

// open makes the terminal the runner's own, and has attr start a program in its
// foreground. given says which of the program's files stay as they are.
func (c *Console) open(attr *syscall.ProcAttr, given [3]bool) (terminal, inner *os.File, err error) {
	if _, err := unix.Setsid(); err != nil {
		return nil, nil, err
	}
	terminal, inner, err = pty.Open()
	if err != nil {
		return nil, nil, err
	}
	fd := int(inner.Fd())
	err = errors.Join(
		unix.IoctlSetTermios(fd, setTermios, &c.Modes),
		unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &c.Size),
		unix.IoctlSetInt(fd, unix.TIOCSCTTY, 0),
	)
	if err != nil {
		return nil, nil, errors.Join(err, terminal.Close(), inner.Close())
	}
	for i := range given {
		if !given[i] {
			attr.Files[i] = inner.Fd()
		}
	}
	for _, number := range c.Also {
		place(attr, number, inner.Fd())
	}
	attr.Sys.Setsid = false
	attr.Sys.Foreground = true
	attr.Sys.Ctty = fd
	return terminal, inner, nil
}
