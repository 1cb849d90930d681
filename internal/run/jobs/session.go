package jobs

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// maxReport bounds what a shell may report, and so what is put before the next command.
const maxReport = 512 << 10

// Session makes the directory and the exported variables last from one command to the
// next. No shell stays alive for it: each command still has its own sandbox, time-out and
// entry in the history. Its shell starts by restoring the state, and reports it at its exit.
//
// The zero value is a session in the root, with nothing exported.
type Session struct {
	mu  sync.Mutex
	dir string
	// changed holds the variables that commands have set, or with nil unset. The rest
	// comes from the sandbox each time, since what it passes in may change.
	changed map[string]*string
}

// Dir returns the absolute path that the last command ended in, or "".
func (s *Session) Dir() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dir
}

// SetDir moves the session, as cd would.
func (s *Session) SetDir(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dir = dir
}

// Reset forgets everything.
func (s *Session) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dir = ""
	s.changed = nil
}

// restoring returns the start of a script. If the directory is gone, the command must not
// run somewhere else; the shell's report then moves the session to the root.
func (s *Session) restoring(withDir bool) (exports, cd string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if withDir && s.dir != "" {
		gone := "Not run: " + s.dir + " can no longer be entered. The next command starts in the workspace root."
		cd = "cd " + Quote(s.dir) + " 2>/dev/null || { printf '%s\\n' " + Quote(gone) + " >&2; exit 1; }; "
		if previous := s.changed["OLDPWD"]; previous != nil { // for "cd -"
			cd += "OLDPWD=" + Quote(*previous) + "; "
		}
	}
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.changed)) {
		if value := s.changed[name]; value != nil {
			script.WriteString("export " + name + "=" + Quote(*value) + "; ")
		} else {
			script.WriteString("unset " + name + "; ")
		}
	}
	return script.String(), cd
}

// Script returns a script that runs command in the session's state, and reports nothing.
// Without withDir it runs where it is started.
func (s *Session) Script(command string, withDir bool) string {
	exports, cd := s.restoring(withDir)
	return exports + cd + "eval " + Quote(command)
}

// Begin makes spec run command in the session. The caller calls end once it has run; kept
// is false if the shell did not report, as when it was killed or replaced by exec.
func (s *Session) Begin(
	m *Manager, spec *Spec, shell, command string, withDir bool,
) (end func() (kept bool), err error) {
	report, err := m.createLog()
	if err != nil {
		return nil, err
	}
	// The report's file comes in as stdin, the one descriptor that every sandbox passes on.
	fd := "9" // the highest that every shell takes
	if filepath.Base(shell) == "bash" {
		fd = "199"
	}
	// A report is the directory and each variable, each ended by a NUL, and one more NUL.
	const define = `__report() { { printf '%s\0' "$PWD"; /usr/bin/env -0; printf '\0'; } >&FD; }; `
	const start = `exec FD>&0 </dev/null; __report; trap '{ __report; } 2>/dev/null' EXIT; `
	// A command may set a trap of its own, so it is reported here too.
	const finish = `; { __status=$?; __report; exit $__status; } 2>/dev/null`
	exports, cd := s.restoring(withDir)
	script := strings.ReplaceAll(define+start, "FD", fd) + exports + cd + "eval " + Quote(command) + finish
	spec.Args, err = ShellArgs(shell, script)
	if err != nil {
		report.Close()
		return nil, err
	}
	spec.StdinFile = report
	return func() bool {
		defer report.Close()
		data, _ := io.ReadAll(io.NewSectionReader(report, 0, 4*maxReport)) // what is cut is not a whole report
		return s.take(string(data))
	}, nil
}

// take compares the shell's first report with its last.
func (s *Session) take(data string) bool {
	reports := strings.Split(data, "\x00\x00")
	reports = reports[:len(reports)-1]
	if len(reports) < 2 || len(reports[len(reports)-1]) > maxReport {
		return false
	}
	_, before := parseReport(reports[0])
	dir, after := parseReport(reports[len(reports)-1])
	changed := make(map[string]*string)
	for name := range before {
		if _, kept := after[name]; !kept {
			changed[name] = nil
		}
	}
	for name, value := range after {
		if was, had := before[name]; !had || was != value {
			changed[name] = &value
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed = changed
	if filepath.IsAbs(dir) {
		s.dir = dir
	}
	return true
}

// shellsOwn are the variables that every shell sets for itself.
var shellsOwn = []string{"_", "PWD", "SHLVL", "SHELLOPTS", "BASHOPTS"}

func parseReport(report string) (dir string, variables map[string]string) {
	dir, rest, _ := strings.Cut(report, "\x00")
	variables = make(map[string]string)
	for entry := range strings.SplitSeq(rest, "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		if IsVariable(name) && !slices.Contains(shellsOwn, name) {
			variables[name] = value
		}
	}
	return dir, variables
}

// reopen returns a descriptor of f that can be closed while f stays open.
func reopen(f *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), f.Name()), nil
}
