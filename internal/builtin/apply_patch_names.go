package builtin

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/edit/patch"
	"example.com/loomtools/internal/files/gitdir"
	"example.com/loomtools/internal/files/workspace"
)

// patchNames works out which files a patch means, where its headers leave a choice.
type patchNames struct {
	tx *workspace.Tx
	// dir is the absolute path that the names are relative to, or "" for the root.
	dir   string
	notes []string
}

// resolve returns the files with the names that they have in the workspace.
func (n *patchNames) resolve(ctx context.Context, parsed []patch.File) []patch.File {
	files := slices.Clone(parsed) // a plan may be made more than once
	n.dropRepositoryPrefix(ctx, files)
	for i := range files {
		f := &files[i]
		if f.OldName != "" {
			f.Path = n.choose(ctx, f)
		}
		f.Path = n.in(f.Path)
		if f.From != "" {
			f.From = n.in(f.From)
		}
	}
	return files
}

// in makes a name relative to the patch's directory. It leaves ".." for the workspace to resolve.
func (n *patchNames) in(name string) string {
	if n.dir == "" || filepath.IsAbs(name) {
		return name
	}
	return n.dir + "/" + name
}

func (n *patchNames) exists(name string) bool {
	path, err := n.tx.Resolve(n.in(name), false)
	return err == nil && path.Kind != workspace.Absent
}

// read returns nil for a file that cannot be read. If that matters, patching it says why.
func (n *patchNames) read(name string) []byte {
	path, err := n.tx.Resolve(n.in(name), true)
	if err != nil {
		return nil
	}
	node, _ := n.tx.Read(path)
	return node.Data
}

// choose picks one of the two names that diff was given, as in "diff -u m m.new",
// "diff -u m.orig m" and "diff -ru old new".
func (n *patchNames) choose(ctx context.Context, f *patch.File) string {
	oldSide, oldRest, _ := strings.Cut(f.OldName, "/")
	newSide, newRest, _ := strings.Cut(f.Path, "/")
	areTrees := oldRest == newRest && oldRest != "" && filepath.IsLocal(oldSide) && filepath.IsLocal(newSide)
	if !areTrees {
		oldSide, newSide = f.OldName, f.Path
	}
	hasOld, hasNew := n.exists(oldSide), n.exists(newSide)
	switch {
	case !hasOld && !hasNew && areTrees:
		return newRest
	case !hasOld:
		return f.Path
	case hasNew && !n.meansOld(ctx, f, oldSide, newSide):
		return f.Path
	}
	if len(n.notes) == 0 {
		n.notes = append(n.notes, "The headers name two files, and the one after --- was patched. Nothing was renamed.")
	}
	return f.OldName
}

// meansOld decides between two sides that both exist.
func (n *patchNames) meansOld(ctx context.Context, f *patch.File, oldSide, newSide string) bool {
	if strings.HasPrefix(oldSide, newSide) { // m.orig is a backup
		return false
	}
	newData := n.read(f.Path)
	patched, _, err := f.Apply(ctx, n.read(f.OldName))
	if err == nil && bytes.Equal(patched, newData) {
		return true // the new side is the patch's result, not its subject
	}
	_, _, err = f.Apply(ctx, newData)
	return err != nil && strings.HasPrefix(newSide, oldSide)
}

// dropRepositoryPrefix takes a diff that git made in a subdirectory of its repository.
// There it still names the files from the repository's top.
func (n *patchNames) dropRepositoryPrefix(ctx context.Context, files []patch.File) {
	if !files[0].FromGit {
		return
	}
	here, err := n.tx.Resolve(n.in("."), true)
	if err != nil {
		return
	}
	prefix := pathInRepository(here.Abs)
	if prefix == "" {
		return
	}
	local := slices.Clone(files)
	for i := range local {
		f := &local[i]
		var hasPrefix, fromHasPrefix bool
		f.Path, hasPrefix = strings.CutPrefix(f.Path, prefix+"/")
		f.From, fromHasPrefix = strings.CutPrefix(f.From, prefix+"/")
		if !f.FromGit || !hasPrefix || f.From != "" && !fromHasPrefix {
			return
		}
	}
	if n.fitAsNamed(ctx, files, prefix) {
		n.notes = append(n.notes, "The paths were taken from the workspace's root, not from the top of its repository.")
		return
	}
	n.notes = append(n.notes, "The paths were taken from the top of the repository, so "+words.Name(prefix+"/")+" was dropped.")
	copy(files, local)
}

// fitAsNamed reports whether a patch can be meant as it is written, since a package's
// directory often holds another of the same name. The first file that it reads decides.
func (n *patchNames) fitAsNamed(ctx context.Context, files []patch.File, prefix string) bool {
	for i := range files {
		f := &files[i]
		if f.Action != patch.Add || f.From != "" {
			_, _, err := f.Apply(ctx, n.read(f.Source()))
			return err == nil && n.exists(f.Source())
		}
	}
	// It only adds files. A model that writes such a patch itself counts from the root.
	added, _, err := files[0].Apply(ctx, nil)
	return n.exists(prefix) || err != nil || !files[0].Yields(added)
}

// pathInRepository returns dir's path from the top of the repository around it, or "".
func pathInRepository(dir string) string {
	for top := dir; top != "/"; top = filepath.Dir(top) {
		if gitdir.Find(top) != nil {
			return strings.TrimPrefix(dir[len(top):], "/")
		}
	}
	return ""
}
