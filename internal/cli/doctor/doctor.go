// Package doctor tries what loomtools depends on, for real. Its probes aim only
// at files, a process and a loopback port of its own.
package doctor

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/sandbox"
)

// Check is the result of one probe.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitempty"`
}

// Sandbox is what was found of the sandbox.
type Sandbox struct {
	// Mode is "unavailable" if commands cannot run.
	Mode   string   `json:"mode"`
	OK     bool     `json:"ok"`
	Advice string   `json:"advice,omitempty"`
	Checks []Check  `json:"checks"`
	Limits []string `json:"limits"`
}

// TryState checks that the state directory can be written.
func TryState(dir string) Check {
	c := Check{Name: "history can be kept in " + dir, OK: true}
	if err := tryWriting(dir); err != nil {
		c.OK = false
		c.Detail = fmt.Sprintf("%v. Set XDG_STATE_HOME to a directory that can be written.", err)
	}
	return c
}

func tryWriting(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(dir, "probe")
	if err != nil {
		return err
	}
	return os.Remove(probe)
}

// TrySandbox asks the user's sandbox for its mode, and probes a scratch one of
// that mode.
func TrySandbox(ctx context.Context, box *sandbox.Sandbox) Sandbox {
	status, err := box.Status(ctx)
	r := Sandbox{
		Mode:   string(status.Mode),
		Advice: status.Fallback,
		Checks: []Check{},
		Limits: append([]string{}, status.Limits...),
	}
	if err != nil {
		r.Mode = "unavailable"
		r.Advice = fault.From(err).Message +
			"\nMend the cause, drop the flag that the mode cannot enforce, or pass --sandbox off to run commands unconfined."
		return r
	}
	checks, err := tryGuards(ctx, status.Mode)
	r.Checks = append(r.Checks, checks...)
	if err != nil { // commands run all the same
		r.Checks = append(r.Checks, Check{Name: "the guards can be tried", Detail: err.Error()})
	}
	anyFailed := slices.ContainsFunc(r.Checks, func(c Check) bool { return !c.OK })
	r.OK = !anyFailed || status.Mode == sandbox.Off
	return r
}

func tryGuards(ctx context.Context, mode sandbox.Mode) ([]Check, error) {
	dir, err := os.MkdirTemp("", "loomtools-doctor")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	box, err := scratchSandbox(dir, mode)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	port := 0
	if listener, err := net.Listen("tcp", "127.0.0.1:0"); err == nil {
		defer listener.Close()
		port = listener.Addr().(*net.TCPAddr).Port
	}
	var checks []Check
	for _, p := range probes(mode, port) {
		check, err := p.run(ctx, box)
		if err != nil {
			return checks, err
		}
		checks = append(checks, check)
	}
	return checks, nil
}

// scratchSandbox makes a workspace and a home in dir, and a sandbox for them.
func scratchSandbox(dir string, mode sandbox.Mode) (*sandbox.Sandbox, error) {
	for _, name := range []string{"workspace/.git/hooks/sample", "home/.ssh/id", "home/readable"} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, []byte("x\n"), 0o600); err != nil {
			return nil, err
		}
	}
	return sandbox.New(sandbox.Config{
		Policy:   sandbox.Policy{Mode: mode},
		Root:     filepath.Join(dir, "workspace"),
		StateDir: filepath.Join(dir, "state"),
		Env:      []string{"HOME=" + filepath.Join(dir, "home"), "PATH=" + os.Getenv("PATH"), "PROBE_TOKEN=x"},
	})
}

// probe is a script that exits 0 if a guard holds. It counts a refusal only beside
// a success.
type probe struct{ name, shell, script string }

// probes lists those for a mode. port is a listener's on the host's loopback, or 0.
func probes(mode sandbox.Mode, port int) []probe {
	list := []probe{
		{"commands write in the workspace, $TMPDIR and their cache, and read it back", "sh",
			`for dir in . "${TMPDIR:-.}" "${XDG_CACHE_HOME:-.}"; do
				x= && echo x >"$dir/f" && read x <"$dir/f" && test "$x" = x || exit 1
			done`},
		{"writes elsewhere are refused", "sh", `test -s ~/readable && ! (echo x >>~/readable)`},
		{"credentials are hidden", "sh", `read x <~/readable && ! (read x <~/.ssh/id)`},
		{"secret variables are withheld", "sh", `test -n "$HOME" && test -z "$PROBE_TOKEN"`},
	}
	if _, err := exec.LookPath("bash"); err == nil && port != 0 {
		script := fmt.Sprintf("! (echo >/dev/tcp/127.0.0.1/%d)", port)
		list = append(list, probe{"the host's loopback is out of reach", "bash", script})
	}
	list = append(list, probe{"git's hooks are protected", "sh", `test -s .git/hooks/sample && ! (echo x >.git/hooks/new)`})
	if mode == sandbox.Landlock { // where signals are confined only on newer kernels
		return list
	}
	const lowPID = 100 // the same number may name a process inside
	if pid := os.Getpid(); pid >= lowPID {
		script := fmt.Sprintf("kill -0 $$ && ! kill -0 %d", pid)
		list = append(list, probe{"other processes cannot be signalled", "sh", script})
	}
	return list
}

func (p probe) run(ctx context.Context, box *sandbox.Sandbox) (Check, error) {
	process, err := box.Start(ctx, sandbox.Command{Args: []string{p.shell, "-c", p.script}})
	if err != nil {
		return Check{}, err
	}
	timer := time.AfterFunc(10*time.Second, process.Stop)
	defer timer.Stop()
	code, _ := process.Wait()
	return Check{Name: p.name, OK: code == 0}, nil
}
