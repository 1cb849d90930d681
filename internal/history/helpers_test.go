package history

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
)

// reporter is what *testing.T, *testing.F and *rapid.T have in common.
type reporter interface {
	testkit.T
	Cleanup(func())
}

// rig is an open workspace with its history.
type rig struct {
	*History
	t    reporter
	root string
	hide []string
	// mode is the sandbox that its commands run in, or "" if they are not heard.
	mode    sandbox.Mode
	sandbox *box.Box
	grants  []string
}

// newRig returns a rig whose commands are not heard.
func newRig(t reporter, options Options) *rig {
	dir, err := testkit.MkdirOutsideTmp("history")
	r := &rig{t: t, root: filepath.Join(hostpath.Real(dir), "ws")}
	r.must(err)
	t.Cleanup(func() { r.must(hostpath.RemoveAll(dir)) })
	r.must(os.Mkdir(r.root, 0o755))
	if options.StateDir == "" {
		options.StateDir = filepath.Join(dir, "state")
	}
	return r.open(options)
}

// newHeardRig returns one whose commands run under the supervisor.
func newHeardRig(t *testing.T, options Options) *rig {
	r := newRig(t, options)
	r.needSupervisor(t, sandbox.Auto)
	return r
}

func (r *rig) needSupervisor(t *testing.T, mode sandbox.Mode) {
	r.mode = mode
	if _, err := (*sandbox.Sandbox)(r.box()).Status(t.Context()); err != nil {
		testkit.NoMode(t, string(mode), err)
	}
	if !r.box().Hears(t.Context()) {
		testkit.Lacks(t, "needs the supervisor")
	}
}

func (r *rig) env() hostpath.Env {
	return hostpath.Env{
		"HOME=" + filepath.Join(filepath.Dir(r.root), "home"), "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
	}
}

func (r *rig) box() *box.Box {
	if r.sandbox == nil {
		policy := sandbox.Policy{Mode: r.mode, AllowWrite: r.grants}
		state := filepath.Join(filepath.Dir(r.root), "sandbox")
		s, err := sandbox.New(sandbox.Config{Policy: policy, Root: r.root, Env: r.env(), StateDir: state})
		r.must(err)
		r.t.Cleanup(func() { s.Close() })
		r.sandbox = (*box.Box)(s)
	}
	return r.sandbox
}

func (r *rig) open(options Options) *rig {
	ws, err := workspace.Open(r.root, workspace.Options{Env: r.env(), StateDir: options.StateDir, Hide: r.hide})
	r.must(err)
	next := *r
	next.History = Open(ws, options)
	r.t.Cleanup(func() {
		next.Close()
		ws.Close()
	})
	return &next
}

// another opens the workspace again. It shares only files, as a process would.
func (r *rig) another() *rig { return r.open(r.options) }

func (r *rig) reopen() *rig {
	r.Close()
	return r.another()
}

// bothWays runs a test with commands that are heard, and with ones that are not.
func bothWays(t *testing.T, test func(r *rig)) {
	t.Run("heard", func(t *testing.T) {
		t.Parallel()
		test(newHeardRig(t, Options{}))
	})
	t.Run("compared", func(t *testing.T) {
		t.Parallel()
		test(newRig(t, Options{}))
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) at(rel string) string { return filepath.Join(r.root, rel) }

// stored is the path of a file of the store.
func (r *rig) stored(rel string) string { return filepath.Join(r.store.Dir(), rel) }

// sh runs a script outside any call, as a person or a running command would.
func (r *rig) sh(script string) string {
	r.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = r.root
	cmd.Env = r.env()
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// tick lets the clock of file times move on, so that older files look older.
func tick() {
	for start := time.Now().UnixNano(); tree.Clock() <= start; {
		time.Sleep(time.Millisecond)
	}
}

func (r *rig) begin(call Call) *Recording {
	r.t.Helper()
	call.Name = "bash"
	call.Heard = r.mode != ""
	recording, err := r.Begin(context.Background(), call)
	r.must(err)
	return recording
}

// during records what a function changes. It is not heard.
func (r *rig) during(do func()) Report {
	recording := r.begin(Call{})
	do()
	return recording.End()
}

// job starts an unheard job, and returns how to end it.
func (r *rig) job() (end func(stopped bool)) {
	recording := r.begin(Call{Background: true})
	recording.JobStarted()
	recording.End()
	return recording.JobEnded
}

// run runs a script as a call.
func (r *rig) run(script string) Report {
	r.t.Helper()
	tick()
	return r.start(Call{Detail: script}).finish(script)
}

// shell is a running command that takes its script piece by piece.
type shell struct {
	*Recording
	rig     *rig
	in      *os.File
	replies *bufio.Reader
	wait    func()
}

func (r *rig) start(call Call) *shell {
	r.t.Helper()
	s := &shell{Recording: r.begin(call), rig: r}
	stdin, in, err := os.Pipe()
	r.must(err)
	out, stdout, err := os.Pipe()
	r.must(err)
	r.t.Cleanup(func() {
		in.Close()
		out.Close()
	})
	defer stdin.Close()
	defer stdout.Close()
	s.in, s.replies = in, bufio.NewReader(out)
	if r.mode == "" {
		cmd := exec.Command("sh", "-e")
		cmd.Dir, cmd.Env = r.root, r.env()
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stdout
		r.must(cmd.Start())
		s.wait = func() { _ = cmd.Wait() } // do has reported any failure
	} else {
		command := box.Command{Args: []string{"sh", "-e"}, Stdin: stdin, Stdout: stdout, Stderr: stdout, Writes: s.Listener()}
		process, err := r.box().Start(context.Background(), command)
		r.must(err)
		s.wait = func() { <-process.Done() }
	}
	if call.Background {
		s.JobStarted()
		s.End()
	}
	return s
}

// do returns once the script has run.
func (s *shell) do(script string) *shell {
	s.rig.t.Helper()
	_, err := fmt.Fprintf(s.in, "{ %s\n} </dev/null; printf '\\0'\n", script)
	s.rig.must(err)
	if out, err := s.replies.ReadString(0); err != nil {
		s.rig.t.Fatalf("%s failed:\n%s", script, out)
	}
	return s
}

func (s *shell) finish(script string) Report {
	s.rig.t.Helper()
	s.do(script).in.Close()
	s.wait()
	if s.call.Background {
		s.JobEnded(false)
		return s.ByJobs()
	}
	return s.End()
}

// settled waits until the new states of the paths are fixed.
func (s *shell) settled(paths ...name) {
	for _, path := range paths {
		testkit.Eventually(s.rig.t, "the write has settled", func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.touched[path].Settled
		})
	}
}

func (r *rig) put(rel, contents string) {
	r.t.Helper()
	r.must(os.WriteFile(r.at(rel), []byte(contents), 0o644))
}

func (r *rig) tryWrite(rel, contents string) (notes []string, err error) {
	plan := func(tx *workspace.Tx) error {
		p, err := r.ws.Resolve(rel)
		if err != nil {
			return err
		}
		old, err := tx.Read(p)
		if err != nil {
			return err
		}
		return tx.Put(p.Rel, old.With([]byte(contents)))
	}
	written, err := r.ws.Update(context.Background(), workspace.Write{Name: "write_file", Plan: plan})
	return written.Notes, err
}

// write is a file tool's.
func (r *rig) write(rel, contents string) []string {
	r.t.Helper()
	notes, err := r.tryWrite(rel, contents)
	r.must(err)
	return notes
}

var (
	oneStep = UndoRequest{Steps: 1}
	forced  = UndoRequest{Steps: 1, Force: true}
)

func (r *rig) undo(request UndoRequest) *Undone {
	r.t.Helper()
	done, err := r.Undo(context.Background(), request)
	r.must(err)
	return done
}

// undoFails returns the hint.
func (r *rig) undoFails(request UndoRequest, kind fault.Kind) string {
	r.t.Helper()
	before := r.tree()
	_, err := r.Undo(context.Background(), request)
	if !fault.Is(err, kind) {
		r.t.Fatalf("undo gave %v, want %s", err, kind)
	}
	r.wantTree(before)
	return fault.From(err).Hint
}

func (r *rig) list() []Listed {
	r.t.Helper()
	entries, _, err := r.List(context.Background(), Page{})
	r.must(err)
	return entries
}

// snapshot maps each path to its mode and contents.
type snapshot map[string]string

func (r *rig) tree() snapshot {
	found := snapshot{}
	r.must(filepath.Walk(r.root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == r.root {
			return err
		}
		if info.Name() == ".git" && info.IsDir() { // see repository
			return fs.SkipDir
		}
		var contents string
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			contents = string(data)
			if len(data) > 1<<20 {
				contents = fmt.Sprintf("%x", sha256.Sum256(data))
			}
		} else if info.Mode()&fs.ModeSymlink != 0 {
			contents, err = os.Readlink(path)
		}
		found[path[len(r.root)+1:]] = fmt.Sprint(info.Mode(), " ", contents)
		return err
	}))
	return found
}

func (r *rig) wantTree(want snapshot) {
	r.t.Helper()
	if got := r.tree(); !maps.Equal(got, want) {
		want = maps.Clone(want)
		for path, same := range got {
			if want[path] == same {
				delete(got, path)
				delete(want, path)
			}
		}
		r.t.Fatalf("the tree differs: it has\n%.60q, want\n%.60q", got, want)
	}
}

func (r *rig) wantFile(rel, want string) {
	r.t.Helper()
	if got, err := os.ReadFile(r.at(rel)); err != nil || string(got) != want {
		r.t.Fatalf("%s holds %.60q (%v), want %.60q", rel, got, err, want)
	}
}

func (r *rig) wantGone(rel string) {
	r.t.Helper()
	if _, err := os.Lstat(r.at(rel)); err == nil {
		r.t.Fatalf("%s is still there", rel)
	}
}

// wantFiles takes a list like "add a, delete b".
func (r *rig) wantFiles(files []File, want string) {
	r.t.Helper()
	var got []string
	for _, f := range files {
		got = append(got, f.Action+" "+f.Path)
	}
	if strings.Join(got, ", ") != want {
		r.t.Fatalf("the files are %q, want %q", got, want)
	}
}

// wantNote looks for one note that has all the parts.
func (r *rig) wantNote(notes []string, parts ...string) {
	r.t.Helper()
	if !slices.ContainsFunc(notes, func(note string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(note, part) })
	}) {
		r.t.Fatalf("no note has %q: %q", parts, notes)
	}
}

func (r *rig) wantNoNotes(notes []string) {
	r.t.Helper()
	if len(notes) > 0 {
		r.t.Fatalf("unexpected notes: %q", notes)
	}
}

// noise returns contents that do not compress.
func noise(seed, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data) // it never fails
	return string(data)
}
