package store

import (
	"errors"
	"os"
)

func clone(_, _ *os.File) error { return errors.ErrUnsupported }

func allocate(f *os.File, size int64) error {
	_, err := f.Write(make([]byte, size))
	return err
}
