package workspace

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

// Explain turns the failure of a system call on p into an error for the model.
func (w *Workspace) Explain(p Path, err error) error {
	if _, known := errors.AsType[*fault.Error](err); known {
		return err
	}
	var st unix.Stat_t
	switch {
	case unix.Fstat(w.rootFD, &st) == nil && st.Nlink == 0:
		return w.deleted()
	case errors.Is(err, unix.ELOOP), errors.Is(err, unix.EXDEV):
		return fault.New(fault.Conflict, "%s changed during the call", p.Abs).WithHint("Try again.")
	case IsMissing(err):
		return fault.New(fault.FileNotFound, "File not found: %s", p.Abs).WithHint("%s", words.OneLine(w.suggest(p.Rel)))
	}
	return fault.Prefix(p.Abs, err)
}

// suggest mends each missing part of a path with the nearest name there is.
func (w *Workspace) suggest(rel string) string {
	if tree, inTree := w.Split(rel); tree != w {
		return tree.suggest(inTree)
	}
	mended := "."
	for part := range strings.SplitSeq(rel, "/") {
		names := w.names(mended)
		if !slices.Contains(names, part) {
			part = words.Nearest(part, names)
			if part == "" {
				return w.suggestElsewhere(path.Base(rel))
			}
		}
		mended = Join(mended, part)
	}
	if mended == rel {
		return "Check what it is with list_files."
	}
	return "Did you mean " + w.Shown(mended) + "?"
}

// suggestElsewhere looks for a name in the directories nearest the root. The
// search is short, since it only saves the model a call.
func (w *Workspace) suggestElsewhere(name string) string {
	const mostDirs, mostEntries = 200, 20_000
	var found []string
	queue := []string{"."}
	entries := 0
	buf := make([]byte, 16<<10)
	for i := 0; i < min(len(queue), mostDirs) && len(found) < 3; i++ {
		fd, err := w.OpenDir(queue[i])
		if err != nil {
			continue
		}
		_ = ReadDir(fd, buf, func(entry []byte, kind Kind) bool { // a part of the list will do
			switch rel := Join(queue[i], string(entry)); {
			case w.Hides(rel):
			case string(entry) == name:
				found = append(found, w.Shown(rel))
			case kind == Dir && entry[0] != '.' && string(entry) != "node_modules":
				queue = append(queue, rel)
			}
			entries++
			return entries < mostEntries
		})
		unix.Close(fd)
	}
	slices.Sort(found)
	if len(found) > 0 {
		return "Did you mean " + strings.Join(found, " or ") + "?"
	}
	return "Find it with list_files and a pattern such as " + name + "."
}

// outside refuses a name that leads to abs, or nowhere if that is empty.
func (w *Workspace) outside(name, abs string) error {
	err := fault.New(fault.Outside, "Path outside workspace: %s", name)
	if rel := strings.TrimLeft(name, "/"); rel != name && filepath.IsLocal(rel) && !w.Covers(path.Clean(rel)) {
		if w.inParent(path.Clean(rel), func(dirFD int, last string) error {
			return unix.Fstatat(dirFD, last, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW)
		}) == nil {
			return err.WithHint("Did you mean %s? A leading / is the machine's root.", words.Name(rel))
		}
	}
	if abs != "" {
		err = fault.New(fault.Outside, "Path outside workspace: %w", &Beyond{Path: abs, Name: name})
	}
	return err.WithHint("Paths must stay inside %s, also after .. and symlinks. "+
		"bash can read others.", words.Name(w.root))
}
