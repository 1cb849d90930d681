package helper

import "os"

// OpenOverlay returns a handle for kernel.RefreshOverlay on an overlay of the first
// view, which later views share. It keeps the overlay in use until it is closed.
func (in *Init) OpenOverlay(target string) (*os.File, error) {
	_, fds, err := in.call(initRequest{Op: opOverlay, Target: target})
	if err != nil {
		return nil, err
	}
	if len(fds) == 0 { // this process is out of descriptors
		return nil, os.ErrInvalid
	}
	return os.NewFile(uintptr(fds[0]), "overlay"), nil
}

// InnerPID returns the runner's process id as the init sees it.
func (r *Runner) InnerPID() int { return r.pid }
