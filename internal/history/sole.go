package history

import (
	"crypto/sha256"
	"slices"

	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
)

// noteGone remembers contents that have been removed or overwritten.
func (s *scan) noteGone(n *node) {
	const remembered = 1024
	if s.goneInodes == nil {
		s.goneInodes, s.goneHashes, s.goneSizes = make(map[uint64]bool), make(map[hash]bool), make(map[int64]bool)
	}
	if n.stored > 0 {
		s.goneInodes[n.Inode], s.goneHashes[n.Hash] = true, true
	} else if n.Kind == workspace.File && n.Size > 0 {
		s.goneSizes[n.Size] = true
		s.vanished = append(s.vanished[max(0, len(s.vanished)-remembered):], n.Stamp)
	}
}

// isSole reports whether a file seems to have come from a path that is not
// saved: it is older than the last scan, or like an unsaved one that has gone.
func (s *scan) isSole(r *reading) bool {
	const few = 16
	n := r.node
	switch {
	case s.goneHashes[n.Hash] || n.Hash == r.before.Hash:
		return false
	case r.arrived && r.born < s.since && !s.goneInodes[n.Inode]:
		return true
	case n.Kind != workspace.File:
		return false
	}
	// Among many sizes, as after a clean build, an edited file's would be by chance.
	return s.goneSizes[n.Size] && (!r.before.hasContents() || len(s.goneSizes) <= few) ||
		r.arrived && slices.ContainsFunc(s.vanished, func(v tree.Stamp) bool { return v.Size == n.Size && v.Mtime == n.Mtime })
}

// findCopies notes which changed files have the contents of an ignored one.
func (s *scan) findCopies() {
	bySize := make(map[int64][]*reading)
	for _, r := range s.toRead {
		if n := r.node; !r.quiet && n.Kind == workspace.File && n.Size > 0 && n.Hash != r.before.Hash && !s.goneHashes[n.Hash] {
			bySize[n.Size] = append(bySize[n.Size], r)
		}
	}
	if len(bySize) == 0 {
		return
	}
	budget := int64(workspace.MaxFileSize)
	for n, path := range s.ignoredFiles {
		if len(bySize[n.Size]) == 0 || n.Size > budget {
			continue
		}
		budget -= n.Size
		data, err := readInto(s.ws, string(path), make([]byte, n.Size))
		sum := hash(sha256.Sum256(data))
		for _, r := range bySize[n.Size] {
			if err == nil && r.node != n && r.node.Hash == sum {
				r.copyOf = path
			}
		}
	}
}

// stillHolds reports whether a file has the given contents.
func stillHolds(ws *workspace.Workspace, path name, want hash) bool {
	p, err := ws.Resolve(string(path))
	if err != nil {
		return false
	}
	data, err := ws.ReadFile(p)
	return err == nil && sha256.Sum256(data) == want
}
