// Package archive moves a directory out of a workspace, or into it, as a tar stream.
// Both ways obey the path rules.
package archive

import (
	"archive/tar"
	"context"
	"io"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
)

// Write writes what lies below a directory, with names relative to it. It leaves out
// hidden paths, sockets, FIFOs and devices, and follows no symlink. With skipIgnored
// it also leaves out what git ignores, though not the repository itself.
func Write(ctx context.Context, ws *workspace.Workspace, name string, out io.Writer, skipIgnored bool) error {
	dir, err := ws.Resolve(name)
	switch {
	case err != nil:
		return err
	case dir.Kind == workspace.Absent:
		return ws.Explain(dir, unix.ENOENT)
	case dir.Kind != workspace.Dir:
		return fault.New(fault.Invalid, "%s is not a directory", dir.Abs).WithHint("Name the one that holds it.")
	}
	p := &packer{tar: tar.NewWriter(out)}
	var start string
	p.ws, start = ws.Split(dir.Rel)
	var rules *tree.RuleSet
	if skipIgnored {
		rules = tree.NewRuleSet(p.ws)
	}
	if err := p.addEntries(ctx, start, "", rules); err != nil {
		return err
	}
	return p.tar.Close()
}

type packer struct {
	ws  *workspace.Workspace
	tar *tar.Writer
}

// addEntries adds a directory's entries, whose names in the archive start with prefix.
func (p *packer) addEntries(ctx context.Context, dir, prefix string, rules *tree.RuleSet) error {
	fd, err := p.ws.OpenDir(dir)
	if err != nil {
		return p.ws.Explain(p.ws.At(dir), err)
	}
	defer unix.Close(fd)
	var names []string
	err = workspace.ReadDir(fd, make([]byte, 16<<10), func(name []byte, _ workspace.Kind) bool {
		names = append(names, string(name))
		return true
	})
	if err != nil {
		return p.ws.Explain(p.ws.At(dir), err)
	}
	slices.Sort(names)
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := p.add(ctx, fd, workspace.Join(dir, name), prefix+name, rules); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) add(ctx context.Context, dirFD int, rel, inArchive string, rules *tree.RuleSet) error {
	name := path.Base(rel)
	var st unix.Stat_t
	err := unix.Fstatat(dirFD, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	if workspace.IsMissing(err) || p.ws.Hides(rel) {
		return nil
	}
	if err != nil {
		return p.ws.Explain(p.ws.At(rel), err)
	}
	kind := workspace.KindOf(&st)
	if name == ".git" {
		rules = nil
	}
	if rules != nil && rules.Ignores(rel, kind == workspace.Dir) {
		return nil
	}
	header := &tar.Header{Name: inArchive, Mode: int64(workspace.ModeOf(&st) & 0o777), ModTime: time.Unix(st.Mtim.Sec, 0)}
	switch kind {
	case workspace.Dir:
		header.Typeflag = tar.TypeDir
		header.Name += "/"
		if err := p.tar.WriteHeader(header); err != nil {
			return err
		}
		return p.addEntries(ctx, rel, header.Name, rules)
	case workspace.Symlink:
		target, err := workspace.ReadLink(dirFD, name)
		if err != nil {
			return p.ws.Explain(p.ws.At(rel), err)
		}
		header.Typeflag = tar.TypeSymlink
		header.Linkname = string(target)
		return p.tar.WriteHeader(header)
	case workspace.File:
		return p.addFile(ctx, rel, header)
	default:
		return nil
	}
}

func (p *packer) addFile(ctx context.Context, rel string, header *tar.Header) error {
	at := p.ws.At(rel)
	file, size, err := p.ws.OpenFile(at)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag = tar.TypeReg
	header.Size = size
	if err := p.tar.WriteHeader(header); err != nil {
		return err
	}
	copied, err := io.Copy(p.tar, io.LimitReader(cancelable{ctx, file}, size))
	if err == nil && copied < size {
		return fault.New(fault.Conflict, "%s shrank while it was read", at.Abs).WithHint("Try again when nothing writes it.")
	}
	return err
}

type cancelable struct {
	ctx context.Context
	io.Reader
}

func (c cancelable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}
