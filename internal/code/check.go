package code

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/code/syntax"
	"example.com/loomtools/internal/files/workspace"
)

// Report is what is known of some files, or of what a change did to them.
type Report struct {
	Diagnostics []Diagnostic
	// Complete means that something was checked, and nothing that could have been was left out.
	Complete bool
	// Pending means that an answer is still to come.
	Pending bool
	// Late means that an answer which was pending has come.
	Late bool
	// Notes are for the model.
	Notes []string
}

// former is what a path held before a write.
type former struct {
	text    string
	existed bool
}

// base holds what the files of some writes held before the first of them.
type base map[string]former

// checker is what runs checks: a project, or the syntax checker.
type checker interface {
	// run may call c.offer with a part of the outcome.
	run(ctx context.Context, c *check) outcome
	// stillHolds reports whether nothing that a finished check looked at has changed since.
	stillHolds(ctx context.Context, o outcome) bool
}

// outcome is what a check has found.
type outcome struct {
	diagnostics []Diagnostic
	notes       []string
	// checked means that it looked at something, and incomplete that it left something out.
	checked, incomplete bool

	// failure is why a server gave no answer.
	failure error

	// What it was about: a server's state, or some texts.
	session    *session
	generation int
	texts      map[string]string
}

// check finds the errors that some writes brought.
type check struct {
	checker checker
	base    base
	// since is when its checker fell behind, which may have been with an earlier check.
	since time.Time
	// superseded means that a later check has taken over its base.
	superseded atomic.Bool
	done       chan struct{}

	mu      sync.Mutex
	outcome outcome
}

func (c *check) offer(o outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcome = o
}

func (c *check) soFar() outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.outcome
}

func (c *check) isDone() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// Brought returns the errors and warnings that a write has brought, with those of earlier
// writes that were not ready in time. It waits no longer than Timing.Wait.
func (s *Service) Brought(ctx context.Context, changes []workspace.Change) Report {
	if s.Mode == Off {
		return Report{}
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timing.Wait)
	defer cancel()
	s.dropRevoked()
	var all collection
	var checks []*check
	for checker, written := range s.assign(ctx, changes, &all) {
		checks = append(checks, s.begin(checker, written))
	}
	reruns := 0
	for _, c := range s.takeFinished() {
		if o := c.soFar(); c.checker.stillHolds(ctx, o) {
			all.add(c.checker, o)
			all.Late = true
		} else {
			checks = append(checks, s.launch(c.checker, c.base, time.Now()))
			reruns++
		}
	}
	own := len(checks) - reruns
	for i, c := range checks {
		finished := s.collect(ctx, c, &all)
		all.Late = all.Late || finished && i >= own
	}
	all.Pending = all.Pending || s.hasOverdue() // one checker's word is not yet all that was promised
	return all.report()
}

func (s *Service) hasOverdue() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.overdue) > 0
}

// HasLate reports whether Brought has something to tell even without a change.
func (s *Service) HasLate() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.overdue {
		if c.isDone() {
			return true
		}
	}
	return false
}

// assign gives each checker the part of a write that concerns it.
func (s *Service) assign(ctx context.Context, changes []workspace.Change, all *collection) map[checker]base {
	const mostFiles = 300
	work := make(map[checker]base)
	give := func(to checker, written base) {
		if work[to] == nil {
			work[to] = make(base)
		}
		maps.Copy(work[to], written)
	}
	changes = slices.DeleteFunc(slices.Clone(changes), func(c workspace.Change) bool { return !s.mayCheck(c) })
	changes = s.withoutInstallation(changes, all)
	if len(changes) > mostFiles {
		all.leaveOut("Only %d of %d changed files were checked. %s", mostFiles, len(changes), checkAllHint)
		changes = changes[:mostFiles]
	}
	owners := make(map[*project]bool)
	var manifests []string
	for _, change := range changes {
		if ctx.Err() != nil && len(work) > 0 {
			all.leaveOut("There was no time to check every changed file. %s", checkAllHint)
			break
		}
		before, readable := formerOf(change)
		if !readable {
			all.incomplete = true
			continue
		}
		written := base{change.Path: before}
		give(s.syntax, written)
		switch p := s.ownerOf(change.Path); {
		case p == nil:
			if importer := s.importerOf(ctx, change.Path); importer != nil {
				give(importer, written)
			}
		case p.language.isSource(change.Path) || p.language.rereadsManifest:
			give(p, written)
			owners[p] = true
		default: // it would take a restart, and a look at every file
			manifests = append(manifests, words.Name(change.Path))
		}
	}
	if len(manifests) > 0 {
		all.leaveOut("%s can affect any file. %s", words.List(manifests, 3), checkAllHint)
	}
	for owner := range owners {
		others, whole := owner.dependentProjects(ctx)
		for _, other := range others {
			give(other, work[owner])
		}
		if !whole {
			all.leaveOut("Not every project that may use this one was checked. %s", checkAllHint)
		}
	}
	return work
}

// withoutInstallation leaves out the files of installed libraries if there are more than an
// edit would change. An undo that brings back node_modules would use up the check on them.
func (s *Service) withoutInstallation(changes []workspace.Change, all *collection) []workspace.Change {
	const mostEdited = 10
	own := slices.DeleteFunc(slices.Clone(changes), func(c workspace.Change) bool {
		return slices.ContainsFunc(s.languages(), func(l *Language) bool { return l.isLibrary(c.Path) })
	})
	if len(changes)-len(own) <= mostEdited {
		return changes
	}
	all.leaveOut("Installed libraries changed, which can affect any file. %s", checkAllHint)
	return own
}

const checkAllHint = "code action=diagnostics checks everything."

func (s *Service) mayCheck(change workspace.Change) bool {
	isFile := change.Before.Kind == workspace.File || change.After.Kind == workspace.File
	concerns := func(l *Language) bool { return l.isSource(change.Path) || l.isManifest(change.Path) }
	return isFile && (syntax.MayCheck(change.Path) || slices.ContainsFunc(s.languages(), concerns))
}

func formerOf(change workspace.Change) (before former, readable bool) {
	if change.Before.Kind != workspace.File {
		return former{}, len(change.After.Data) <= maxSource
	}
	data, err := change.Before.Bytes()
	if err != nil { // as for an ignored file, of which undo has no copy: then every error counts as new
		return former{}, true
	}
	text, err := decode(change.Path, data)
	return former{text, true}, err == nil
}

// ownerOf returns the project that a source file or a manifest belongs to, or nil.
func (s *Service) ownerOf(rel string) *project {
	for _, language := range s.languages() {
		if language.isSource(rel) || language.isManifest(rel) {
			p, _ := s.projectAt(language, path.Dir(rel)) // an edit says nothing of a server that is not installed
			return p
		}
	}
	return nil
}

// importerOf returns the project that imports a data file of its own, or nil.
func (s *Service) importerOf(ctx context.Context, rel string) *project {
	for _, language := range s.languages() {
		if !language.isData(rel) || s.NoServers() != "" {
			continue
		}
		root, _ := s.rootOf(language, path.Dir(rel))
		if !hostpath.Exists(filepath.Join(s.abs(root), language.Manifests[0])) {
			continue // without one, what it imports has no type
		}
		p, err := s.projectAt(language, root)
		if err != nil {
			continue
		}
		if files, _ := p.mentioning(ctx, path.Base(rel)); len(files) > 0 { // after an error, the syntax check is all
			return p
		}
	}
	return nil
}

// begin starts a check, which takes over from one of the same checker that is overdue.
func (s *Service) begin(by checker, written base) *check {
	s.mu.Lock()
	earlier := s.overdue[by]
	delete(s.overdue, by)
	s.mu.Unlock()
	since := time.Now()
	if earlier != nil {
		earlier.superseded.Store(true)
		maps.Copy(written, earlier.base)
		if !earlier.isDone() {
			since = earlier.since
		}
	}
	return s.launch(by, written, since)
}

func (s *Service) launch(by checker, written base, since time.Time) *check {
	c := &check{checker: by, base: written, since: since, done: make(chan struct{})}
	s.background.Go(func() {
		defer close(c.done)
		c.offer(by.run(s.ctx, c))
	})
	return c
}

func (s *Service) takeFinished() (finished []*check) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for by, c := range s.overdue {
		if c.isDone() {
			finished = append(finished, c)
			delete(s.overdue, by)
		}
	}
	return finished
}

// dropRevoked forgets the pending answers about roots that are roots no longer.
func (s *Service) dropRevoked() {
	for _, p := range s.allProjects() {
		if !s.isInRoots(p.root) {
			s.dropOverdue(p)
			p.stopIfFree()
		}
	}
}

// collect waits for a check until ctx ends, and then leaves it for a later call. It does not
// wait for a checker that has long been behind: a server that hangs would slow every edit.
func (s *Service) collect(ctx context.Context, c *check, all *collection) (finished bool) {
	const hopeless = 10
	if time.Since(c.since) < hopeless*s.Timing.Wait {
		select {
		case <-c.done:
		case <-ctx.Done():
		}
	}
	done := c.isDone()
	all.add(c.checker, c.soFar())
	if done {
		return true
	}
	all.Pending = true
	for !s.putOff(c) { // a concurrent call has one overdue too
		c.superseded.Store(true)
		c = s.begin(c.checker, maps.Clone(c.base))
	}
	return false
}

func (s *Service) putOff(c *check) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.overdue[c.checker] != nil {
		return false
	}
	s.overdue[c.checker] = c
	return true
}

// collection joins outcomes into a report.
type collection struct {
	Report
	syntaxErrors        []Diagnostic
	checked, incomplete bool
}

func (c *collection) add(by checker, o outcome) {
	if _, isSyntax := by.(*syntaxChecker); isSyntax {
		c.syntaxErrors = append(c.syntaxErrors, o.diagnostics...)
	} else {
		c.Diagnostics = append(c.Diagnostics, o.diagnostics...)
	}
	c.Notes = append(c.Notes, o.notes...)
	if p, isProject := by.(*project); isProject && o.failure != nil && !p.mentioned.Swap(true) {
		c.Notes = append(c.Notes, sentence(o.failure)+" Meanwhile, edits may bring errors unreported.")
	}
	c.checked = c.checked || o.checked
	c.incomplete = c.incomplete || o.incomplete
}

func (c *collection) leaveOut(format string, operands ...any) {
	c.incomplete = true
	c.Notes = append(c.Notes, fmt.Sprintf(format, operands...))
}

// report prefers a server's word on a file to the syntax checker's, which would say the same again.
func (c *collection) report() Report {
	const most = 5000
	broken := make(map[string]bool)
	for _, d := range c.Diagnostics {
		broken[d.Path] = broken[d.Path] || !d.isWarning()
	}
	for _, d := range c.syntaxErrors {
		if !broken[d.Path] {
			c.Diagnostics = append(c.Diagnostics, d)
		}
	}
	c.Diagnostics = sorted(c.Diagnostics)
	if len(c.Diagnostics) > most {
		c.leaveOut("There are %s; only the first %d are kept.", words.Count(len(c.Diagnostics), "diagnostic"), most)
		c.Diagnostics = c.Diagnostics[:most]
	}
	slices.Sort(c.Notes)
	c.Notes = slices.Compact(c.Notes)
	c.Complete = c.checked && !c.incomplete && !c.Pending
	return c.Report
}
