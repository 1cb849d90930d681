// Package worker runs a function in a process of its own. It is for decoders and
// converters, which cannot be interrupted and which a small input can make take
// any amount of time or memory. A process can be ended at once, and gives back all
// that it took.
//
// The process is this executable, started again. It is no security boundary.
package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// The ways in which an input can be too much for a task.
var (
	ErrMemory  = errors.New("it needs too much memory")
	ErrTime    = errors.New("it takes too long")
	ErrCrashed = errors.New("it made the decoder fail")
)

// Limits bound a task.
type Limits struct {
	// Memory is the most that the Go runtime of one worker may hold, in bytes.
	Memory int64
	// Time is how long one worker may run. Waiting for a turn does not count.
	Time time.Duration
	// Workers is how many may run at once.
	Workers int
}

// Task is a function that runs in a worker. In and Out must suit encoding/gob.
type Task[In, Out any] struct {
	name   string
	limits Limits
	work   func(In, *os.File) Out
	turns  chan struct{}
}

// NewTask defines a task. work gets a request, and a file that yields the data.
// The package that defines a task must call its Serve from an init function.
func NewTask[In, Out any](name string, limits Limits, work func(In, *os.File) Out) *Task[In, Out] {
	return &Task[In, Out]{name: name, limits: limits, work: work, turns: make(chan struct{}, limits.Workers)}
}

// Run does the task in a new worker, which is gone when Run returns. If data is
// an *os.File, the worker gets that very file, and can seek in it.
func (t *Task[In, Out]) Run(ctx context.Context, request In, data io.Reader) (Out, error) {
	var reply Out
	select {
	case t.turns <- struct{}{}:
		defer func() { <-t.turns }()
	case <-ctx.Done():
		return reply, ctx.Err()
	}
	inTime, cancel := context.WithTimeout(ctx, t.limits.Time)
	defer cancel()
	p, err := start(inTime, t.name, data)
	if err != nil {
		return reply, errors.Join(ctx.Err(), fmt.Errorf("cannot start the %s process: %w", t.name, err))
	}
	err = gob.NewEncoder(p.requests).Encode(request)
	if err == nil {
		err = gob.NewDecoder(p.replies).Decode(&reply)
	}
	status := p.wait()
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case inTime.Err() != nil:
		return reply, ErrTime
	case status == statusMemory:
		return reply, ErrMemory
	}
	return reply, ErrCrashed
}

// IsOverload reports whether err says that the input was too much for a task.
func IsOverload(err error) bool {
	return errors.Is(err, ErrMemory) || errors.Is(err, ErrTime) || errors.Is(err, ErrCrashed)
}

// process is the caller's side of a worker.
type process struct {
	cmd               *exec.Cmd
	requests, replies *os.File
}

func start(ctx context.Context, name string, data io.Reader) (*process, error) {
	executable, err := ownExecutable()
	if err != nil {
		return nil, err
	}
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirRequests.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		requests.Close()
		return nil, err
	}
	defer theirReplies.Close()

	cmd := exec.CommandContext(ctx, executable)
	cmd.Args = []string{"loomtools-" + name}
	cmd.Env = []string{taskVariable + "=" + name}
	cmd.Dir = "/"
	cmd.Stdin = data
	cmd.ExtraFiles = []*os.File{theirRequests, theirReplies}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the caller to handle
	if err := cmd.Start(); err != nil {
		requests.Close()
		replies.Close()
		return nil, err
	}
	return &process{cmd: cmd, requests: requests, replies: replies}, nil
}

// wait tells the worker to exit, if it has not, and returns its exit status.
func (p *process) wait() int {
	p.requests.Close()
	p.replies.Close()
	_ = p.cmd.Wait() // the status says all that is needed
	return p.cmd.ProcessState.ExitCode()
}

func ownExecutable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // it works even after an upgrade has replaced the file
	}
	return os.Executable()
}
