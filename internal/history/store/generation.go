package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// generation is an open set of objects, index and log.
type generation struct {
	dir, name           string
	objects, index, log *os.File

	// What has been read or written of the objects and the index.
	objectsSize, indexSize int64
	places                 map[Hash]place
	withdrawn              int // how many objects were found damaged

	end logEnd
}

func openGeneration(dir, name string) (*generation, error) {
	if !isGeneration(name) {
		return nil, fmt.Errorf("%s names a bad generation", dir)
	}
	if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
		return nil, err
	}
	g := &generation{dir: dir, name: name, places: make(map[Hash]place)}
	for file, field := range map[string]**os.File{"objects": &g.objects, "index": &g.index, "log": &g.log} {
		f, err := os.OpenFile(filepath.Join(dir, name, file), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			g.close()
			return nil, err
		}
		*field = f
	}
	return g, nil
}

func (g *generation) close() {
	if g != nil {
		g.objects.Close()
		g.index.Close()
		g.log.Close()
	}
}

// sizeOf refuses a file that has been removed, or has lost what was read of it.
func sizeOf(f *os.File, read int64) (int64, error) {
	var st unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &st); err != nil {
		return 0, err
	}
	if st.Nlink == 0 || st.Size < read {
		return 0, errReplaced
	}
	return st.Size, nil
}

// catchUp reads what other processes have appended.
func (g *generation) catchUp() error {
	objectsSize, objectsErr := sizeOf(g.objects, g.objectsSize)
	indexSize, indexErr := sizeOf(g.index, g.indexSize)
	logSize, logErr := sizeOf(g.log, g.end.size)
	if err := cmp.Or(objectsErr, indexErr, logErr); err != nil {
		return err
	}
	g.objectsSize = objectsSize
	if err := g.readIndex(indexSize); err != nil {
		return err
	}
	return g.readLog(logSize)
}

func (g *generation) Sync() error { return errors.Join(g.objects.Sync(), g.index.Sync(), g.log.Sync()) }

func (g *generation) Usage() (bytes int64, records int) {
	if g == nil {
		return 0, 0
	}
	return g.objectsSize + g.indexSize + g.end.size, g.end.records
}
