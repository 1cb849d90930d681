package workspace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/edit/diff"
)

// pair is one file's part of a diff. A side that has no file has no path.
type pair struct {
	oldPath, newPath string
	before, after    Node
}

func (n Node) hasBytes() bool { return n.Kind == File || n.Kind == Symlink }

func newPair(oldPath, newPath string, before, after Node) pair {
	if !before.hasBytes() {
		oldPath = ""
	}
	if !after.hasBytes() {
		newPath = ""
	}
	return pair{oldPath, newPath, before, after}
}

// Diff shows the changes so far as a unified diff of bounded size. It has git's
// headers if lines alone cannot tell all: a move, a mode, a link, an empty file.
func (tx *Tx) Diff() string {
	pairs := tx.pairs()
	headers := slices.ContainsFunc(pairs, pair.needsHeader)
	var out strings.Builder
	for _, p := range pairs {
		if out.Len() > diff.MaxSize {
			return strings.TrimSuffix(out.String(), diff.Cut) + diff.Cut
		}
		lines := Diff(p.oldPath, p.newPath, p.before, p.after)
		if headers {
			out.WriteString(p.header())
			if strings.HasPrefix(lines, "--- ") && !strings.Contains(lines, "\n@@") {
				continue
			}
		}
		out.WriteString(lines)
	}
	return out.String()
}

func (tx *Tx) pairs() (pairs []pair) {
	movedTo := make(map[*entry]*entry)
	for _, e := range tx.order {
		from := e.After.origin
		isMove := from != nil && !from.After.hasBytes() && !e.Before.hasBytes()
		if isMove && movedTo[from] == nil {
			movedTo[from] = e
		}
	}
	for _, e := range tx.order {
		switch from := e.After.origin; {
		case !e.changes(), movedTo[e] != nil, !e.Before.hasBytes() && !e.After.hasBytes():
		case movedTo[from] == e:
			pairs = append(pairs, newPair(from.Path, e.Path, from.Before, e.After))
		case e.Before.hasBytes() && e.After.hasBytes() && e.Before.Kind != e.After.Kind:
			pairs = append(pairs, newPair(e.Path, "", e.Before, Node{}), newPair("", e.Path, Node{}, e.After))
		default:
			pairs = append(pairs, newPair(e.Path, e.Path, e.Before, e.After))
		}
	}
	return pairs
}

const plainMode = "100644"

func (n Node) gitMode() string {
	switch {
	case n.Kind == Symlink:
		return "120000"
	case n.Kind == File && n.Mode&0o100 != 0:
		return "100755"
	}
	return plainMode
}

func (p pair) needsHeader() bool {
	empty := func(n Node) bool { return n.Load == nil && len(n.Data) == 0 }
	switch {
	case p.before.Kind == Symlink:
		return true
	case p.oldPath == "":
		return empty(p.after) || p.after.gitMode() != plainMode
	case p.newPath == "":
		return empty(p.before)
	}
	return p.oldPath != p.newPath || p.before.gitMode() != p.after.gitMode()
}

func (p pair) header() string {
	out := fmt.Sprintf("diff --git %s %s\n",
		diff.Quote("a/"+cmp.Or(p.oldPath, p.newPath)), diff.Quote("b/"+cmp.Or(p.newPath, p.oldPath)))
	switch oldMode, newMode := p.before.gitMode(), p.after.gitMode(); {
	case p.oldPath == "":
		return out + "new file mode " + newMode + "\n"
	case p.newPath == "":
		return out + "deleted file mode " + oldMode + "\n"
	case oldMode != newMode:
		out += "old mode " + oldMode + "\nnew mode " + newMode + "\n"
	case p.after.Kind == Symlink:
		out += "index 0000000..0000000 " + newMode + "\n"
	}
	if p.oldPath != p.newPath {
		out += "rename from " + diff.Quote(p.oldPath) + "\nrename to " + diff.Quote(p.newPath) + "\n"
	}
	return out
}

// Diff compares the contents of two nodes as a unified diff.
func Diff(oldPath, newPath string, before, after Node) string {
	p := newPair(oldPath, newPath, before, after)
	old, err := before.Bytes()
	var updated []byte
	if err == nil {
		updated, err = after.Bytes()
	}
	if err != nil {
		return "[No diff: " + fault.From(err).Message + "]\n"
	}
	return diff.Files(p.oldPath, p.newPath, old, updated)
}
