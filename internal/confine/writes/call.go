package writes

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// Call is a system call that was heard.
type Call struct{ Thread, Number uint32 }

// HasReturned reports whether the call is surely over: its thread has ended, or waits
// for something else. Of a thread that is running, the kernel does not tell.
func (c Call) HasReturned() bool {
	if c.Thread == 0 {
		return false
	}
	text, err := os.ReadFile("/proc/" + strconv.Itoa(int(c.Thread)) + "/syscall")
	if err != nil {
		// Some kernels are built without that file.
		_, err = os.Stat("/proc/" + strconv.Itoa(int(c.Thread)))
		return errors.Is(err, fs.ErrNotExist)
	}
	first, _, _ := strings.Cut(string(text), " ")
	waitsIn, err := strconv.Atoi(first)
	return err == nil && waitsIn != int(c.Number)
}
