package attach

import (
	"cmp"
	"io"
	"os"

	"example.com/loomtools/internal/confine/box"
)

// PipeFiles puts a pipe before the command's stdout and stderr where they are regular
// files. A script that writes to /dev/stderr opens that file anew, which the sandbox
// refuses outside the workspace. finish, for when the command has no process left,
// waits for the last output, and returns the error if some could not be written.
func PipeFiles(command *box.Command) (finish func() error, err error) {
	out, errOut := regularFile(command.Stdout), regularFile(command.Stderr)
	finishOut := func() error { return nil }
	finishErr := finishOut
	if out != nil {
		if finishOut, err = pipeTo(&command.Stdout); err != nil {
			return nil, err
		}
	}
	if out != nil && errOut != nil && os.SameFile(out, errOut) {
		command.Stderr = command.Stdout // one pipe keeps their order
	} else if errOut != nil {
		if finishErr, err = pipeTo(&command.Stderr); err != nil {
			return nil, cmp.Or(err, finishOut())
		}
	}
	return func() error { return cmp.Or(finishOut(), finishErr()) }, nil
}

func regularFile(f *os.File) os.FileInfo {
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		return info
	}
	return nil
}

// pipeTo replaces a file by a pipe that leads to it.
func pipeTo(file **os.File) (finish func() error, err error) {
	from, into, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	to := *file
	*file = into
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(to, from)
		from.Close() // after a failure, the command's writes fail too
		copied <- err
	}()
	return func() error {
		into.Close()
		return <-copied
	}, nil
}
