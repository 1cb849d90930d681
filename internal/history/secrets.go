package history

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"example.com/loomtools/internal/files/ignore"
	"example.com/loomtools/internal/files/tree"
)

// secrets recognises the contents of ignored files where a call has since brought
// them into git's view: by moving or copying the file, or by lifting its rule.
type secrets struct {
	*finder
	// contents holds their hashes and stand-ins, and paths the files that now hold them.
	contents map[hash]bool
	paths    map[name]bool
	lifted   []liftedRules
}

// liftedRules is an ignore file around a change.
type liftedRules struct {
	dir           name
	before, after *ignore.Rules
}

// note learns from the changes of one entry. Entries must come oldest first.
func (s *secrets) note(changes []change) {
	removed := make(map[uint64]state) // by inode
	for _, c := range changes {
		isSecret := c.Class == ignored || s.paths[c.Path]
		if isSecret && c.Before.IsFile() && c.Before.Hash != sha256.Sum256(nil) && (c.Before.Size > 0 || !c.Before.WasSeen()) {
			for _, id := range c.Before.IDs() {
				s.contents[id] = true
			}
			if !c.After.Exists() {
				removed[c.Before.Inode] = c.Before
			}
		}
		if c.Path.Base() == tree.IgnoreFile && c.Before.IsFile() && !c.Path.IsAbs() {
			dir := c.Path.Parent()
			s.lifted = append(s.lifted, liftedRules{dir, s.rulesOf(dir, c.Before), s.rulesOf(dir, c.After)})
		}
	}
	for _, c := range changes {
		if c.Class != shown || !c.After.IsFile() {
			continue
		}
		known := slices.ContainsFunc(c.After.IDs(), func(id hash) bool { return s.contents[id] })
		if old, moved := removed[c.After.Inode]; known || moved && s.grewFrom(old, c.After) {
			s.paths[c.Path] = true
		}
	}
}

// grewFrom recognises a file that was moved, and added to by the same call.
func (s *secrets) grewFrom(old, now state) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	start, err := s.bytes(old)
	whole, _ := s.bytes(now)
	return err == nil && bytes.HasPrefix(whole, start)
}

func (s *secrets) rulesOf(dir name, file state) *ignore.Rules {
	s.mu.Lock()
	defer s.mu.Unlock()
	text, _ := s.bytes(file) // a file that is gone has no rules
	return (*ignore.Rules)(nil).Add(string(dir), string(text))
}

// exposedBy reports whether a diff of a change would show an ignored file's contents.
func (s *secrets) exposedBy(c change) bool {
	if s.paths[c.Path] {
		return true
	}
	for _, l := range s.lifted {
		if c.Before.IsFile() && c.Path.Within(l.dir) && l.covers(l.before, c.Path) && !l.covers(l.after, c.Path) {
			return true
		}
	}
	return false
}

func (l liftedRules) covers(rules *ignore.Rules, path name) bool {
	for dir := range path.Parents {
		if dir != l.dir && dir.Within(l.dir) && rules.Ignores(string(dir), true) {
			return true
		}
	}
	return path != l.dir && rules.Ignores(string(path), false)
}
