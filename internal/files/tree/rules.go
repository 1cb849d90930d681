package tree

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/gitdir"
	"example.com/loomtools/internal/files/ignore"
	"example.com/loomtools/internal/files/workspace"
)

// IgnoreFile is the name of git's ignore files.
const IgnoreFile = ".gitignore"

// ShapesRules reports whether an entry of this name has a say in what is ignored
// in its directory and below.
func ShapesRules(name string) bool { return name == IgnoreFile || name == ".git" }

// RuleSet works out what git would ignore in a workspace. It remembers what it has
// read that no cursor on the tree would report: git's settings, its index, and the
// ignore files above the workspace. It is safe for concurrent use.
type RuleSet struct {
	ws     *workspace.Workspace
	base   *ignore.Rules
	inputs inputs

	mu      sync.Mutex
	indexes []*gitIndex

	judging sync.Mutex // held by Ignores, and taken before mu
	entered map[string]*ignore.Rules
	// unreached says of a directory whether it, or one above it, is ignored.
	unreached map[string]bool
}

// NewRuleSet reads the rules that come from outside the tree.
func NewRuleSet(ws *workspace.Workspace) *RuleSet {
	s := &RuleSet{ws: ws, entered: make(map[string]*ignore.Rules), unreached: map[string]bool{".": false}}
	top, isInside := s.enclosingRepository()
	if !isInside {
		s.base = s.start(ws.Root(), "", "")
		return s
	}
	lead := strings.TrimPrefix(ws.Root()[len(top):], "/") + "/"
	outer := s.start(top, "", lead)
	rules := outer
	dir := ""
	for name := range strings.SplitSeq(strings.TrimSuffix(lead, "/"), "/") {
		rules = rules.AddFromTop(dir, s.inputs.Read(filepath.Join(top, dir, IgnoreFile)))
		dir = path.Join(dir, name)
		if rules.MatchesFromTop(dir, true) {
			// To that repository the workspace is a heap of junk. Its rules have no say here.
			s.base = s.start(ws.Root(), "", "").TrackedAsIn(outer)
			return s
		}
	}
	s.base = rules
	return s
}

// enclosingRepository looks above the workspace as git would: not from inside a
// repository, not on another file system, and not at a stranger's repository.
func (s *RuleSet) enclosingRepository() (top string, found bool) {
	top = s.ws.Root()
	var root, st unix.Stat_t
	if gitdir.HasRepository(top, &s.inputs) || unix.Stat(top, &root) != nil {
		return "", false
	}
	ceilings := filepath.SplitList(s.ws.Env().Get("GIT_CEILING_DIRECTORIES"))
	for top != "/" {
		top = filepath.Dir(top)
		if slices.Contains(ceilings, top) {
			break
		}
		if gitdir.HasRepository(top, &s.inputs) {
			err := unix.Lstat(filepath.Join(top, ".git"), &st)
			isOurs := st.Uid == root.Uid || int(st.Uid) == os.Geteuid()
			return top, err == nil && isOurs && st.Dev == root.Dev
		}
	}
	return "", false
}

// start returns the rules that the repository at top begins with. A path from the
// workspace's root becomes one from top by losing strip and gaining lead.
func (s *RuleSet) start(top, strip, lead string) *ignore.Rules {
	checkout := gitdir.ReadCheckout(top, s.ws.Env(), &s.inputs)
	repo := ignore.Repository{Strip: strip, Lead: lead, IgnoreCase: checkout.IgnoreCase}
	if checkout.IsRepository {
		repo.Tracks = s.indexOf(checkout, strip, lead).tracks
	}
	rules := ignore.In(repo)
	for _, file := range checkout.ExcludeFiles {
		rules = rules.AddFromTop("", s.inputs.Read(file))
	}
	return rules
}

func (s *RuleSet) indexOf(checkout *gitdir.Checkout, strip, lead string) *gitIndex {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, index := range s.indexes {
		if index.checkout.Top == checkout.Top {
			return index
		}
	}
	index := &gitIndex{checkout: checkout, strip: strip, lead: lead}
	s.indexes = append(s.indexes, index)
	return index
}

// LoadTracked reads git's index now, instead of when a rule first matches.
func (s *RuleSet) LoadTracked() {
	for _, index := range s.knownIndexes() {
		index.load()
	}
}

func (s *RuleSet) knownIndexes() []*gitIndex {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.indexes)
}

// Base returns the rules that the root inherits.
func (s *RuleSet) Base() *ignore.Rules { return s.base }

// noGitFiles stands for the descriptor of a directory that has neither .git nor an ignore file.
const noGitFiles = -1

// Enter returns the rules for the entries of an open directory, given those for the
// directory itself. It must be called for each directory on the way down.
func (s *RuleSet) Enter(inherited *ignore.Rules, dirFD int, rel string) *ignore.Rules {
	rules := inherited
	switch {
	case rel == ".":
	case dirFD != noGitFiles && s.isRepository(dirFD, rel):
		rules = s.start(s.ws.At(rel).Abs, rel+"/", "")
	case inherited.Matches(rel, true):
		return inherited.Sealed()
	}
	if dirFD == noGitFiles {
		return rules
	}
	return rules.Add(rel, readIgnoreFile(dirFD))
}

func (s *RuleSet) isRepository(dirFD int, rel string) bool {
	var st unix.Stat_t
	hasDotGit := unix.Fstatat(dirFD, ".git", &st, unix.AT_SYMLINK_NOFOLLOW) == nil
	return hasDotGit && gitdir.HasRepository(s.ws.At(rel).Abs, &s.inputs)
}

func readIgnoreFile(dirFD int) string {
	const maxSize = 4 << 20
	fd, err := unix.Openat(dirFD, IgnoreFile, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	f := os.NewFile(uintptr(fd), IgnoreFile)
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(f, maxSize)) // like git, go on with what there is
	return string(text)
}

// inside returns the rules for the entries of a directory, which need not exist.
// known holds those of directories that have been entered already.
func (s *RuleSet) inside(dir string, known map[string]*ignore.Rules) *ignore.Rules {
	if rules, ok := known[dir]; ok {
		return rules
	}
	inherited := s.base
	if dir != "." {
		inherited = s.inside(path.Dir(dir), known)
	}
	fd, err := s.ws.OpenDir(dir)
	if err == nil {
		defer unix.Close(fd)
	} else {
		fd = noGitFiles
	}
	known[dir] = s.Enter(inherited, fd, dir)
	return known[dir]
}

// Ignores reports whether one path is ignored, with no walk. The path need not
// exist. The ignore files on the way are read once, so a later change to one takes
// ForgetIgnoreFiles.
func (s *RuleSet) Ignores(rel string, isDir bool) bool {
	if rel == "." {
		return false
	}
	s.judging.Lock()
	defer s.judging.Unlock()
	dir := path.Dir(rel)
	// A repository has its own rules, but a walk would not reach one that is ignored.
	return s.inside(dir, s.entered).Ignores(rel, isDir) || s.isUnreached(dir)
}

// ForgetIgnoreFiles has Ignores read the tree's ignore files anew.
func (s *RuleSet) ForgetIgnoreFiles() {
	s.judging.Lock()
	defer s.judging.Unlock()
	clear(s.entered)
	s.unreached = map[string]bool{".": false}
}

// Pin fixes the rules by which Ignores judges the entries of a directory, as they are
// now. If the caller has just seen that no entry there ShapesRules, it is not read.
func (s *RuleSet) Pin(dir string, shapesRules bool) {
	s.judging.Lock()
	defer s.judging.Unlock()
	if _, known := s.entered[dir]; known || shapesRules || dir == "." {
		s.inside(dir, s.entered)
		return
	}
	rules := s.inside(path.Dir(dir), s.entered)
	if rules.Matches(dir, true) {
		rules = rules.Sealed()
	}
	s.entered[dir] = rules
}

func (s *RuleSet) isUnreached(dir string) bool {
	unreached, known := s.unreached[dir]
	if !known {
		parent := path.Dir(dir)
		unreached = s.isUnreached(parent) || s.entered[parent].Ignores(dir, true)
		s.unreached[dir] = unreached
	}
	return unreached
}

// Outdated reports whether a change that no cursor on the tree would report may have
// changed what is ignored. The caller then makes a new RuleSet, and rescans.
func (s *RuleSet) Outdated() bool {
	return s.inputs.changed() || slices.ContainsFunc(s.knownIndexes(), s.indexChanged)
}

// indexChanged brings an index up to date. Being tracked matters only to a path
// that a rule matches, so most of what `git add` does is no change.
func (s *RuleSet) indexChanged(index *gitIndex) bool {
	const mostToJudge = 2000 // beyond that, a rescan is as quick
	paths, complete := index.reload(mostToJudge)
	known := make(map[string]*ignore.Rules)
	// With case ignored, git's spelling may not lead to the ignore files on disk.
	unsure := !complete || index.checkout.IgnoreCase && len(paths) > 0
	if unsure || slices.ContainsFunc(paths, func(rel string) bool { return s.matchesOnTheWay(rel, known) }) {
		s.inputs.invalidate()
		return true
	}
	return false
}

// matchesOnTheWay reports whether a rule matches a path or a directory above it.
func (s *RuleSet) matchesOnTheWay(rel string, known map[string]*ignore.Rules) bool {
	for ; rel != "."; rel = path.Dir(rel) {
		rules := s.inside(path.Dir(rel), known)
		if rules.Matches(rel, false) || rules.Matches(rel, true) {
			return true
		}
	}
	return false
}
