package history

import (
	"crypto/sha256"

	"example.com/loomtools/internal/files/ignore"
	"example.com/loomtools/internal/files/tree"
)

// secrets recognises the contents of ignored files where a call has since brought
// them into git's view: by moving or copying the file, or by lifting its rule.
type secrets struct {
	*finder
	contents map[hash]bool
	lifted   []liftedRules
}

// liftedRules is an ignore file around a change.
type liftedRules struct {
	dir           name
	before, after *ignore.Rules
}

// note learns from the changes of one entry. Entries must come oldest first.
func (s *secrets) note(changes []change) {
	for _, c := range changes {
		if c.Class == ignored && c.Before.IsFile() && c.Before.IsHashed() && c.Before.Hash != sha256.Sum256(nil) {
			s.contents[c.Before.Hash] = true
		}
		if c.Path.Base() == tree.IgnoreFile && c.Before.IsFile() && !c.Path.IsAbs() {
			dir := c.Path.Parent()
			s.lifted = append(s.lifted, liftedRules{dir, s.rulesOf(dir, c.Before), s.rulesOf(dir, c.After)})
		}
	}
}

func (s *secrets) rulesOf(dir name, file state) *ignore.Rules {
	s.mu.Lock()
	defer s.mu.Unlock()
	text, _ := s.bytes(file) // a file that is gone has no rules
	return (*ignore.Rules)(nil).Add(string(dir), string(text))
}

// exposedBy reports whether a diff of a change would show an ignored file's contents.
func (s *secrets) exposedBy(c change) bool {
	if c.After.IsFile() && s.contents[c.After.Hash] {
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
