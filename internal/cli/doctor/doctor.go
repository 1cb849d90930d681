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
	"strconv"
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
	c := Check{Name: "history can be kept in " + dir}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var probe string
		if probe, err = os.MkdirTemp(dir, "probe"); err == nil {
			err = os.Remove(probe)
		}
	}
	if c.OK = err == nil; !c.OK {
		c.Detail = fmt.Sprintf("%v. Set XDG_STATE_HOME to a directory that can be written.", err)
	}
	return c
}

// TrySandbox asks the user's sandbox for its mode, and probes a scratch one of
// that mode.
func TrySandbox(ctx context.Context, box *sandbox.Sandbox) Sandbox {
	status, err := box.Status(ctx)
	r := Sandbox{Mode: string(status.Mode), OK: true, Advice: status.Fallback, Checks: []Check{}, Limits: append([]string{}, status.Limits...)}
	if err == nil {
		checks, err := probe(ctx, status.Mode)
		if r.Checks = append(r.Checks, checks...); err != nil { // commands run all the same
			r.Checks = append(r.Checks, Check{Name: "the guards can be tried", Detail: err.Error()})
		}
	} else {
		r.Mode, r.OK = "unavailable", false
		r.Advice = fault.From(err).Message + "\nMend the cause, drop the flag that the mode cannot enforce, or pass --sandbox off to run commands unconfined."
	}
	for _, c := range r.Checks {
		r.OK = r.OK && (c.OK || status.Mode == sandbox.Off)
	}
	return r
}

func probe(ctx context.Context, mode sandbox.Mode) (checks []Check, err error) {
	dir, err := os.MkdirTemp("", "loomtools-doctor")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	root, home := filepath.Join(dir, "workspace"), filepath.Join(dir, "home")
	for _, name := range []string{"workspace/.git/hooks/sample", "home/.ssh/id", "home/readable"} {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte("x\n"), 0o600); err != nil {
			return nil, err
		}
	}
	box, err := sandbox.New(sandbox.Config{Policy: sandbox.Policy{Mode: mode}, Root: root, StateDir: filepath.Join(dir, "state"),
		Env: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "PROBE_TOKEN=x"}})
	if err != nil {
		return nil, err
	}
	defer box.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		defer listener.Close()
	}
	// Each script exits 0 if the guard holds. A refusal counts only beside a success.
	scripts := [][3]string{
		{"commands write in the workspace and $TMPDIR", "sh", `echo x >f && echo x >"${TMPDIR:-.}/f"`},
		{"writes elsewhere are refused", "sh", `test -s ~/readable && ! (echo x >>~/readable)`},
		{"credentials are hidden", "sh", `read x <~/readable && ! (read x <~/.ssh/id)`},
		{"secret variables are withheld", "sh", `test -n "$HOME" && test -z "$PROBE_TOKEN"`},
	}
	if _, missing := exec.LookPath("bash"); missing == nil && err == nil {
		scripts = append(scripts, [3]string{"the host's loopback is out of reach", "bash", "! (echo >/dev/tcp/127.0.0.1/" + strconv.Itoa(listener.Addr().(*net.TCPAddr).Port) + ")"})
	}
	if mode != sandbox.Landlock { // which states these as limits
		scripts = append(scripts, [3]string{"git's hooks are protected", "sh", `test -s .git/hooks/sample && ! (echo x >.git/hooks/new)`})
		const lowPID = 100 // the same number may name a process inside
		if pid := os.Getpid(); pid >= lowPID {
			scripts = append(scripts, [3]string{"other processes cannot be signalled", "sh", "kill -0 $$ && ! kill -0 " + strconv.Itoa(pid)})
		}
	}
	return run(ctx, box, scripts)
}

func run(ctx context.Context, box *sandbox.Sandbox, scripts [][3]string) (checks []Check, err error) {
	for _, s := range scripts {
		p, err := box.Start(ctx, sandbox.Command{Args: []string{s[1], "-c", s[2]}})
		if err != nil {
			return checks, err
		}
		timer := time.AfterFunc(10*time.Second, p.Stop)
		code, _ := p.Wait()
		timer.Stop()
		checks = append(checks, Check{Name: s[0], OK: code == 0})
	}
	return checks, nil
}
