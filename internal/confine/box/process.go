package box

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/confine/diagnose"
	"example.com/loomtools/internal/confine/helper"
	"example.com/loomtools/internal/confine/quota"
	"example.com/loomtools/internal/confine/writes"
)

// maxIdle is how many runners are kept for later commands.
const maxIdle = 2

// Command has the fields of sandbox.Command, which describes them.
type Command struct {
	Args                  []string
	Dir                   string
	Env                   []string
	Stdin, Stdout, Stderr *os.File
	Terminal              bool
	// Extra holds descriptor 3 and those after it. A nil file is closed.
	Extra []*os.File
	// Console, if set, is a terminal for a person, in place of the files that are nil.
	Console *helper.Console
	// Writes, if set, hears of the command's changes to files. See Box.Hears.
	Writes writes.Listener
}

// Process is a command and everything that it starts.
type Process struct {
	box          *Box
	session      *session
	command      Command
	scene        diagnose.Scene
	witness      *witness
	refusals     diagnose.Record
	terminal     *os.File
	connector    *connector // nil if there is no proxy
	suspended    chan struct{}
	status       syscall.WaitStatus
	exited, done chan struct{}
	monitor      *quota.Monitor
	watched      *quota.Command

	mu       sync.Mutex
	runner   *helper.Runner // nil once done
	overdue  *time.Timer    // kills a runner that does not obey Stop
	exceeded string         // the flag whose limit it has passed
}

// Start starts a command, setting the sandbox up first if need be. The context
// covers the start alone; Stop ends the command.
func (b *Box) Start(ctx context.Context, c Command) (p *Process, err error) {
	hasNUL := func(s string) bool { return strings.ContainsRune(s, 0) }
	if len(c.Args) == 0 || slices.ContainsFunc(c.Args, hasNUL) || slices.ContainsFunc(c.Env, hasNUL) {
		return nil, fault.New(fault.Invalid, "The command is empty, or holds a NUL")
	}
	if !filepath.IsAbs(c.Dir) {
		c.Dir = filepath.Join(b.root, c.Dir)
	}
	for range 2 + maxIdle {
		p, err = b.start(ctx, &c)
		if !helperWasDead(err) {
			break
		}
	}
	// A helper's error comes as text.
	if err != nil && strings.Contains(err.Error(), syscall.EAGAIN.Error()) {
		return nil, fault.From(err).WithHint("The limit on processes is reached. Wait for a job that holds many, or stop it.")
	}
	return p, err
}

// helperWasDead reports whether a helper had died while idle. The command has
// then not begun, and can be tried again.
func helperWasDead(err error) bool {
	return errors.Is(err, helper.ErrInitLost) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}

func (b *Box) start(ctx context.Context, c *Command) (*Process, error) {
	p, err := b.reserve(ctx)
	if err != nil {
		return nil, err
	}
	supervised, err := p.runner.Supervised()
	p.command = *c
	p.scene = diagnose.Scene{Policy: p.session.policy, Plan: p.session.plan, Supervised: supervised}
	p.witness = &witness{process: p, writes: c.Writes}
	if err == nil {
		p.terminal, err = p.runner.Start(&helper.Command{
			Args:     c.Args,
			Dir:      c.Dir,
			Env:      p.baseEnv().With(c.Env...),
			Files:    [3]*os.File{c.Stdin, c.Stdout, c.Stderr},
			Extra:    c.Extra,
			Terminal: c.Terminal,
			Console:  c.Console,
			Judge:    p.witness,
		})
	}
	if cause, ok := errors.AsType[helper.StartError](err); ok {
		b.release(p, true)
		return nil, fault.New(fault.IO, "Cannot start %s: %w", c.Args[0], cause)
	}
	if err != nil {
		p.runner.Kill()
		b.release(p, false)
		return nil, fault.New(fault.IO, "The command's supervisor was lost: %w", err).
			WithHint("Check whether the command ran before you try again.")
	}
	go b.watch(p, p.runner)
	return p, nil
}

// reserve brings the guards up to date, and sets a runner aside.
func (b *Box) reserve(ctx context.Context) (*Process, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.checkPremises()
	live, err := b.ensureSession(ctx)
	if err != nil {
		return nil, err
	}
	if len(live.plan.Exposed) > 0 && !live.isSupervised() {
		return nil, cannotGuard(live.policy, live.plan)
	}
	// A new runner starts up while the guards are mounted. It runs nothing yet.
	runner, err := live.runner()
	if err != nil {
		return nil, fault.New(fault.Unavailable, "The sandbox cannot start a command: %w", err)
	}
	if err := b.refreshGuards(ctx); err != nil {
		runner.Close()
		const stale = "The sandbox cannot be brought up to date, so the command is not run: %w"
		return nil, fault.New(fault.Unavailable, stale, err)
	}
	p := &Process{box: b, session: live, runner: runner, exited: make(chan struct{}), done: make(chan struct{})}
	p.suspended = make(chan struct{}, 1)
	if err := b.lendPort(ctx, p); err != nil {
		runner.Close()
		return nil, err
	}
	b.running++
	live.busy[runner] = true
	b.limit(p)
	return p, nil
}

// watch follows a command to its end.
func (b *Box) watch(p *Process, runner *helper.Runner) {
	status, alone, err := runner.AwaitExit(p.suspended)
	if err != nil {
		status = syscall.WaitStatus(syscall.SIGKILL)
	}
	p.status = status
	p.monitor.Ended(p.watched)
	othersGoOn := err == nil && !alone
	if othersGoOn && p.Exceeded() != "" { // they are being killed, and must not become a job
		othersGoOn = false
		err = runner.AwaitRest()
	}
	if othersGoOn {
		b.mu.Lock()
		b.removeAddedGitFiles(p)
		b.mu.Unlock()
		close(p.exited)
		err = runner.AwaitRest()
	}
	if err != nil {
		runner.Kill()
	}
	b.release(p, err == nil)
	close(p.done)
	if !othersGoOn {
		close(p.exited)
	}
}

// release takes a process's runner back.
func (b *Box) release(p *Process, healthy bool) {
	p.monitor.Forget(p.watched)
	p.mu.Lock()
	runner := p.runner
	p.runner = nil
	beingKilled := p.overdue != nil && !p.overdue.Stop() || p.exceeded != ""
	p.mu.Unlock()
	runner.Finish()

	b.mu.Lock()
	defer b.mu.Unlock()
	live := p.session
	delete(live.busy, runner)
	p.returnPort()
	b.removeAddedGitFiles(p)
	b.running--
	if b.running == 0 {
		b.git.Forget()
		b.trimCachesLater()
		live.freshness.refreshLater()
	}
	wanted := !b.closed && live == b.session && len(live.idle) < maxIdle && p.command.Console == nil
	if wanted && healthy && !beingKilled {
		live.idle = append(live.idle, runner)
	} else {
		runner.Close()
	}
}

// Exited is closed when the program itself has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Done is closed when everything that the program started has ended too. If it
// left nothing behind, Done is closed before Exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the program itself. It returns its exit code, or -1 and the
// signal that killed it.
func (p *Process) Wait() (code int, signal syscall.Signal) {
	<-p.exited
	if p.status.Signaled() {
		return -1, p.status.Signal()
	}
	return p.status.ExitStatus(), 0
}

// Terminal returns the controlling side of the command's terminal, or nil. The
// caller closes it.
func (p *Process) Terminal() *os.File { return p.terminal }

// Suspended receives when the program has been stopped.
func (p *Process) Suspended() <-chan struct{} { return p.suspended }

// Signal sends a signal to the program, or to its process group.
func (p *Process) Signal(signal syscall.Signal, toGroup bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.runner != nil {
		p.runner.Signal(signal, toGroup)
	}
}

// Stop begins to end every process of the command. Done tells when they are gone.
func (p *Process) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	runner := p.runner
	if runner == nil || p.overdue != nil {
		return
	}
	runner.Stop()
	p.overdue = time.AfterFunc(2*helper.KillDelay, func() { // the command may keep its runner from working
		runner.Kill()
		runner.Close()
	})
}
