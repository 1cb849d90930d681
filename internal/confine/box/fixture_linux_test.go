package box

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/helper"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/testkit"
)

type (
	Config = policy.Config
	Mode   = policy.Mode
)

const (
	Auto       = policy.Auto
	Namespaces = policy.Namespaces
	Landlock   = policy.Landlock
	Off        = policy.Off
)

// patience bounds waits for what should happen at once.
const patience = 60 * time.Second

var (
	confining = []Mode{Namespaces, Landlock}
	allModes  = []Mode{Namespaces, Landlock, Off}
)

// unavailable asks the init for the least that a mode needs, and not for a whole
// plan, so that a fault in planning fails the tests instead of skipping them.
var unavailable = sync.OnceValue(func() map[Mode]error {
	errs := make(map[Mode]error)
	for _, mode := range confining {
		init, err := helper.StartInit(&plan.Plan{Mode: mode})
		if err == nil {
			init.Close()
		}
		errs[mode] = err
	}
	return errs
})

func need(t *testing.T, mode Mode) {
	t.Helper()
	if mode != Off {
		testkit.NeedSupervisor(t)
	}
	if err := unavailable()[mode]; err != nil {
		testkit.NoMode(t, string(mode), err)
	}
}

func needProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		testkit.Lacks(t, "%s is not installed", name)
	}
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a directory $D that holds ws, home and out, and a sandbox on ws,
// which is opened at its first use.
type fixture struct {
	*testing.T
	dir    string
	config Config
	box    *Box
}

func eachMode(t *testing.T, modes []Mode, test func(f *fixture)) {
	t.Parallel()
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) { test(newFixture(t, mode)) })
	}
}

func newFixture(t *testing.T, mode Mode) *fixture { return newFixtureIn(t, mode, base) }

func newFixtureIn(t *testing.T, mode Mode, parent string) *fixture {
	t.Helper()
	need(t, mode)
	needProgram(t, "bash")
	dir, err := os.MkdirTemp(parent, "")
	must(t, err)
	f := &fixture{T: t, dir: hostpath.Real(dir)}
	t.Cleanup(func() {
		f.close()
		must(t, hostpath.RemoveAll(dir))
	})
	f.config = Config{Mode: mode, AllowRead: []string{actor}, Root: f.path("ws"), Env: []string{
		"HOME=" + f.path("home"), "PATH=/usr/bin:/bin:" + os.Getenv("PATH"), "D=" + f.dir, "ACTOR=" + actor, "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1",
	}}
	f.write("ws/file", "text\n")
	f.write("out/file", "text\n")
	f.write("home/note", "text\n")
	f.write("home/.gitconfig", "[user]\nname = A\nemail = a@example.invalid\n[protocol \"file\"]\nallow = always\n[maintenance]\nauto = false\n")
	return f
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) setenv(pairs ...string) { f.config.Env = f.config.Env.With(pairs...) }

func (f *fixture) write(name, text string) {
	f.Helper()
	must(f.T, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	must(f.T, os.WriteFile(f.path(name), []byte(text), 0o644))
}

// host runs a script in the workspace as the user would, with no sandbox.
func (f *fixture) host(script string) {
	f.Helper()
	if strings.Contains(script, "git ") {
		needProgram(f.T, "git")
	}
	cmd := exec.Command("bash", "--norc", "-ec", script)
	cmd.Dir, cmd.Env = f.path("ws"), f.config.Env
	if output, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("on the host, %s: %v\n%s", script, err, output)
	}
}

func (f *fixture) sandbox() *Box {
	f.Helper()
	if f.box == nil {
		var err error
		f.box, err = New(f.config)
		must(f.T, err)
	}
	return f.box
}

func (f *fixture) close() {
	if f.box != nil {
		must(f.T, f.box.Close())
		f.box = nil
	}
}

// start returns a script's output, which ends when all its processes have.
func (f *fixture) start(script string) (*Process, *bufio.Reader) {
	f.Helper()
	r, w := f.pipe()
	defer w.Close()
	p, err := f.sandbox().Start(f.Context(), Command{Args: []string{"bash", "-ec", script}, Stdout: w, Stderr: w})
	must(f.T, err)
	return p, r
}

func (f *fixture) pipe() (*bufio.Reader, *os.File) {
	r, w, err := os.Pipe()
	must(f.T, err)
	f.Cleanup(func() { r.Close() })
	must(f.T, r.SetDeadline(time.Now().Add(3*patience)))
	return bufio.NewReader(r), w
}

func (f *fixture) line(r *bufio.Reader) string {
	f.Helper()
	line, err := r.ReadString('\n')
	must(f.T, err)
	return strings.TrimSpace(line)
}

func (f *fixture) rest(r io.Reader) string {
	f.Helper()
	text, err := io.ReadAll(r)
	if err != nil {
		f.Fatalf("a process still holds the output: %v\n%s", err, text)
	}
	return string(text)
}

func (f *fixture) await(event <-chan struct{}) {
	f.Helper()
	select {
	case <-event:
	case <-time.After(patience):
		f.Fatal("it did not end")
	}
}

func (f *fixture) run(script string) (code int, output string) {
	f.Helper()
	f.sandbox().Explain("", false) // what earlier commands were refused
	p, r := f.start(script)
	output = f.rest(r)
	f.await(p.Done())
	code, _ = p.Wait()
	return code, output
}

func (f *fixture) succeeds(script string) string {
	f.Helper()
	code, output := f.run(script)
	if code != 0 {
		f.Errorf("%s: exit %d\n%s", script, code, output)
	}
	return output
}

func (f *fixture) fails(script string) string {
	f.Helper()
	code, output := f.run(script)
	if code == 0 {
		f.Errorf("%s: succeeded\n%s", script, output)
	}
	return output
}

// explains checks that a failure gets one line that holds want, or none for "".
func (f *fixture) explains(output, want string) {
	f.Helper()
	lines := f.sandbox().Explain(output, true)
	if want == "" && len(lines) != 0 || want != "" && (len(lines) != 1 || !strings.Contains(lines[0], want)) {
		f.Errorf("Explain(%q) = %q, want %q", output, lines, want)
	}
}

func (f *fixture) refusesToRun(reason string) {
	f.Helper()
	_, err := f.sandbox().Start(context.Background(), Command{Args: []string{"true"}})
	if !fault.Is(err, fault.Unavailable) || !strings.Contains(fault.Text(err), reason) {
		f.Errorf("Start: %v; want unavailable, with %q", err, reason)
	}
}

// listen starts a server on the host that says hello.
func (f *fixture) listen(network, address string) net.Addr {
	f.Helper()
	listener, err := net.Listen(network, address)
	if err != nil {
		testkit.Lacks(f, "the test cannot listen here: %v", err)
	}
	f.Cleanup(func() { listener.Close() })
	go greet(listener)
	return listener.Addr()
}

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		testkit.Lacks(t, "there is no loopback here: %v", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
