package code

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/files/workspace"
)

// Mode says how changes are checked.
type Mode string

// The modes. Only Auto starts servers.
const (
	Auto   Mode = "auto"
	Syntax Mode = "syntax"
	Off    Mode = "off"
)

// Options configure a service.
type Options struct {
	Mode Mode
	// Languages add to the built-in ones, or change them.
	Languages []Language
	// OpenSandbox returns a new sandbox for servers and interpreters. If it is nil, no program runs.
	OpenSandbox func() (*box.Box, error)
	// Allowed, if set, returns the further roots, and the paths and variables that programs
	// may read. It is asked before each piece of work, and a change restarts the servers.
	Allowed func() policy.Allowed
	// LocalServers allows a server that is installed inside the workspace.
	LocalServers bool
	// Timing is for tests. What is zero in it has its usual value.
	Timing Timing
}

// Timing holds the service's time limits.
type Timing struct {
	// Wait is how long a change waits for its diagnostics.
	Wait time.Duration
	// Patience is how long a program may be silent while it owes an answer.
	Patience time.Duration
	// Idle is how long a server is kept after its last use.
	Idle time.Duration
	// Backoff is the pause after a server's second failure. It doubles with each further one.
	Backoff time.Duration
}

// maxServers is how many servers run at once. The one that was used longest ago makes room.
const maxServers = 8

// Service is the code intelligence of one workspace. It starts nothing until it is
// used, and is safe for concurrent use.
type Service struct {
	Options
	ws        *workspace.Workspace
	languages func() []*Language
	syntax    *syntaxChecker

	ctx        context.Context // ends when the service is closed
	cancel     context.CancelFunc
	background sync.WaitGroup

	commandsRun atomic.Int64
	// updating keeps older grants from reaching the sandbox after newer ones.
	updating sync.Mutex

	mu       sync.Mutex
	box      *box.Box
	projects map[projectKey]*project
	overdue  map[checker]*check
}

type projectKey struct{ language, root string }

// New returns a service. The caller closes it.
func New(ws *workspace.Workspace, options Options) *Service {
	options.Mode = cmp.Or(options.Mode, Auto)
	options.Timing = Timing{
		Wait:     cmp.Or(options.Timing.Wait, 1500*time.Millisecond),
		Patience: cmp.Or(options.Timing.Patience, 45*time.Second),
		Idle:     cmp.Or(options.Timing.Idle, 10*time.Minute),
		Backoff:  cmp.Or(options.Timing.Backoff, 2*time.Second),
	}
	s := &Service{
		Options:   options,
		ws:        ws,
		languages: sync.OnceValue(func() []*Language { return withConfigured(options.Languages) }),
		projects:  make(map[projectKey]*project),
		overdue:   make(map[checker]*check),
	}
	s.syntax = &syntaxChecker{service: s}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Close ends every server. No other method may be running, or be called afterwards.
func (s *Service) Close() error {
	s.cancel()
	for _, p := range s.allProjects() {
		p.close()
	}
	s.background.Wait()
	if s.box == nil {
		return nil
	}
	return s.box.Close()
}

// NoServers says why the service starts no language server, or is "" if it does.
func (s *Service) NoServers() string {
	switch {
	case s.Mode != Auto:
		return "--diagnostics auto"
	case s.OpenSandbox == nil:
		return "bash or code among --tools"
	}
	return ""
}

// CommandRan notes that a command may have downloaded dependencies, which leaves no trace in the tree.
func (s *Service) CommandRan() { s.commandsRun.Add(1) }

// sandbox returns the programs' sandbox, with the grants as they are now.
func (s *Service) sandbox() (*box.Box, error) {
	opened, err := s.openedSandbox()
	if err != nil || s.Allowed == nil {
		return opened, err
	}
	s.updating.Lock()
	defer s.updating.Unlock()
	return opened, opened.Update(s.allowed())
}

func (s *Service) openedSandbox() (*box.Box, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.box != nil {
		return s.box, nil
	}
	var err error
	s.box, err = s.OpenSandbox()
	return s.box, err
}

func (s *Service) allProjects() []*project {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.projects), byRoot)
}

func byRoot(a, b *project) int {
	return cmp.Or(cmp.Compare(a.root, b.root), cmp.Compare(a.language.Name, b.language.Name))
}

// languageOf returns the language of a source file, or nil.
func (s *Service) languageOf(rel string) *Language {
	for _, l := range s.languages() {
		if l.isSource(rel) {
			return l
		}
	}
	return nil
}

// errNoServer is the cause of each error that says that a file has no server at all.
var errNoServer = errors.New("no language server")

var errOutsideRoots = fault.New(fault.Unavailable, "There is %w outside the workspace and its added directories", errNoServer)

// projectOf returns the project of a source file, if a server is installed for it.
func (s *Service) projectOf(rel string) (*project, error) {
	language := s.languageOf(rel)
	if language == nil {
		return nil, fault.New(fault.Unavailable, "There is %w for %s files", errNoServer, cmp.Or(path.Ext(rel), "such"))
	}
	return s.projectAt(language, path.Dir(rel))
}

// projectAt returns the project that a directory belongs to.
func (s *Service) projectAt(language *Language, dir string) (*project, error) {
	if needs := s.NoServers(); needs != "" {
		return nil, fault.New(fault.Unavailable, "There is %w without %s", errNoServer, needs)
	}
	if !s.isInRoots(dir) {
		return nil, errOutsideRoots
	}
	root, found := s.rootOf(language, dir)
	if !found {
		return nil, fault.New(fault.Unavailable, "There is %w without a %s", errNoServer, language.Manifests[0])
	}
	if len(s.commands(language, root)) == 0 {
		return nil, fault.New(fault.Unavailable, "There is %w for %s: %s", errNoServer, language.Name, language.missing())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := projectKey{language.Name, root}
	if s.projects[key] == nil {
		s.projects[key] = &project{service: s, language: language, root: root, turn: make(chan struct{}, 1)}
	}
	return s.projects[key], nil
}

// missing says what is not installed.
func (l *Language) missing() string {
	if l.install == "" {
		return l.Commands[0][0] + " was not found"
	}
	return "the user can install one (" + l.install + ")"
}

func (s *Service) searchPath() []string { return filepath.SplitList(s.ws.Env().Get("PATH")) }

// commands returns those of a language's commands whose programs exist, with their paths.
// The project's own copies come first, since they have the version that it is written for.
func (s *Service) commands(language *Language, root string) (found [][]string) {
	var local []string
	if s.LocalServers && language.localBin != "" {
		for _, dir := range s.toolDirs(root) {
			local = append(local, filepath.Join(s.abs(dir), language.localBin))
		}
	}
	global := append(s.searchPath(), s.ws.Env().Expand(language.userBin))
	for _, dirs := range [][]string{local, global} {
		for _, command := range language.Commands {
			program := findProgram(command[0], dirs)
			isNew := !slices.ContainsFunc(found, func(c []string) bool { return c[0] == program })
			if program != "" && isNew {
				found = append(found, append([]string{program}, command[1:]...))
			}
		}
	}
	return found
}

// makeRoom stops the idle server that was used longest ago, if too many are running.
func (s *Service) makeRoom() {
	running := slices.DeleteFunc(s.allProjects(), func(p *project) bool { return !p.running.Load() })
	slices.SortFunc(running, func(a, b *project) int { return cmp.Compare(a.usedAt.Load(), b.usedAt.Load()) })
	excess := len(running) - maxServers + 1
	for _, p := range running {
		if excess > 0 && p.stopIfFree() {
			excess--
		}
	}
}
