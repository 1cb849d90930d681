package archive

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/files/workspace"
)

const (
	maxEntries  = 200_000
	maxFileSize = 256 << 20 // a file passes through memory on its way into the workspace
	maxSize     = 8 << 30
	maxNames    = 64 << 20 // names and the targets of links all stay in memory
)

// Incoming is an archive that has been received whole, and waits in a file with no name.
type Incoming struct {
	// Files counts the files and links of the last plan, and Skipped names what it left out.
	Files   int
	Skipped []string

	spool   *os.File
	spooled int64
	// unpacked counts a file again for each hard link to it.
	unpacked int64
	entries  []entry
	special  []string
}

type entry struct {
	name string
	node workspace.Node
	size int64
}

// Receive reads a tar stream, so that a slow or broken one never holds up the
// workspace, or leaves half of itself there. The caller must Close the result.
func Receive(ctx context.Context, stream io.Reader, stateDir string) (*Incoming, error) {
	dir, err := hostpath.Private(stateDir, "incoming")
	if err != nil {
		return nil, err
	}
	spool, err := os.CreateTemp(dir, "tar")
	if err != nil {
		return nil, err
	}
	in := &Incoming{spool: spool}
	if err := errors.Join(os.Remove(spool.Name()), in.receive(cancelable{ctx, stream})); err != nil {
		spool.Close()
		return nil, err
	}
	return in, nil
}

// Close frees the archive's space.
func (in *Incoming) Close() error { return in.spool.Close() }

func (in *Incoming) receive(stream io.Reader) error {
	counted := &countingReader{Reader: stream}
	archive := tar.NewReader(counted)
	files := make(map[string]entry)
	names := 0
	for count := 0; ; count++ {
		before := counted.total
		header, err := archive.Next()
		// The reader takes a stream that stops between two entries for a whole one.
		const endMarker = 1024
		if errors.Is(err, io.EOF) && counted.total-before < endMarker {
			err = io.ErrUnexpectedEOF
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return damaged(err)
		case count == maxEntries:
			return tooLarge("The archive has more than " + words.Count(maxEntries, "file"))
		case header.Typeflag == tar.TypeXGlobalHeader: // as from git archive
			continue
		case !filepath.IsLocal(header.Name):
			return fault.New(fault.Outside, "The archive names a path outside its directory: %q", header.Name)
		}
		names += len(header.Name) + len(header.Linkname)
		if names > maxNames {
			return tooLarge("The archive's names come to more than " + words.Size(maxNames))
		}
		e := entry{name: strings.Clone(path.Clean(header.Name)), size: header.Size} // not a part of a larger header
		if header.Typeflag == tar.TypeLink {
			e.size = files[path.Clean(header.Linkname)].size
		}
		if err := in.count(e); err != nil {
			return err
		}
		e.node, err = in.node(header, archive, files)
		if err != nil {
			return err
		}
		if e.node.Kind == workspace.Special {
			in.special = append(in.special, e.name)
			continue
		}
		files[e.name] = e
		in.entries = append(in.entries, e)
	}
}

// count refuses an entry that is too large, alone or with those before it.
func (in *Incoming) count(e entry) error {
	in.unpacked += max(e.size, 0)
	switch {
	case e.size > maxFileSize:
		return tooLarge(e.name + " is larger than " + words.Size(maxFileSize))
	case in.unpacked > maxSize:
		return tooLarge("The archive holds more than " + words.Size(maxSize))
	}
	return nil
}

func (in *Incoming) node(header *tar.Header, contents io.Reader, earlier map[string]entry) (workspace.Node, error) {
	mode := uint32(header.Mode) & 0o777
	switch header.Typeflag {
	case tar.TypeDir:
		return workspace.Node{Kind: workspace.Dir, Mode: mode | 0o700}, nil
	case tar.TypeSymlink:
		return workspace.Node{Kind: workspace.Symlink, Data: []byte(header.Linkname)}, nil
	case tar.TypeLink: // it becomes a copy
		original := earlier[path.Clean(header.Linkname)].node
		if !original.IsLeaf() {
			return original, damaged(errors.New("a hard link leads to nothing before it"))
		}
		return original, nil
	case tar.TypeReg, tar.TypeGNUSparse:
		load, err := in.keep(header, contents)
		return workspace.Node{Kind: workspace.File, Mode: mode, ExactMode: true, Load: load}, err
	}
	return workspace.Node{Kind: workspace.Special}, nil
}

// keep copies a file's contents to the spool, and returns how to read them back.
func (in *Incoming) keep(header *tar.Header, contents io.Reader) (func() ([]byte, error), error) {
	start, size := in.spooled, header.Size
	in.spooled += size
	if _, err := io.Copy(in.spool, contents); errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, damaged(err)
	} else if err != nil {
		return nil, err
	}
	return func() ([]byte, error) {
		data := make([]byte, size)
		_, err := in.spool.ReadAt(data, start)
		return data, err
	}, nil
}

func damaged(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return fault.New(fault.Invalid, "This is not a whole tar archive: %w", err).
		WithHint("Nothing was written. Send it again, without compression.")
}

func tooLarge(what string) error {
	return fault.New(fault.TooLarge, "%s", what).WithHint("Nothing was written. Send less, or fetch it with a command.")
}

type countingReader struct {
	io.Reader
	total int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.total += int64(n)
	return n, err
}

// Plan puts the archive's entries below a directory, beside what is there. It skips
// what no tool may write, such as hidden paths and git's hooks and settings.
func (in *Incoming) Plan(ctx context.Context, ws *workspace.Workspace, tx *workspace.Tx, name string) error {
	dir, err := tx.Resolve(name, true)
	if err != nil {
		return err
	}
	if err := ws.CheckWrite(dir.Rel); err != nil {
		return err
	}
	in.Files = 0
	in.Skipped = slices.Clone(in.special)
	for _, e := range in.entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := put(tx, filepath.Join(dir.Abs, e.name), e.node)
		switch {
		case fault.Is(err, fault.Denied) && e.node.Kind == workspace.Dir:
			// Its files speak for it: those of .git are mostly taken, and make it anew.
		case fault.Is(err, fault.Denied):
			in.Skipped = append(in.Skipped, e.name)
		case err != nil:
			return err
		case e.node.IsLeaf():
			in.Files++
		}
	}
	return nil
}

func put(tx *workspace.Tx, name string, node workspace.Node) error {
	isDir := node.Kind == workspace.Dir
	// A link that is in a file's way is replaced, as tar does, and not written through.
	at, err := tx.Resolve(name, isDir)
	if err != nil || isDir && at.Kind == workspace.Dir {
		return err
	}
	return tx.Put(at.Rel, node)
}
