package code

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/confine/box"
)

// process is a program in the sandbox. Reading and writing go to its stdout and stdin.
type process struct {
	*box.Process
	stdin, stdout, stderr *os.File

	drained chan struct{} // closed at the end of stderr
	mu      sync.Mutex
	tail    []byte // of stderr
}

// startProcess starts a program in a directory of the workspace.
func (s *Service) startProcess(ctx context.Context, dir string, args []string) (*process, error) {
	sandbox, err := s.sandbox()
	if err != nil {
		return nil, err
	}
	p := &process{drained: make(chan struct{})}
	command := box.Command{Args: args, Dir: dir, Env: []string{"CARGO_NET_OFFLINE=true"}}
	var errs [3]error
	command.Stdin, p.stdin, errs[0] = os.Pipe()
	p.stdout, command.Stdout, errs[1] = os.Pipe()
	p.stderr, command.Stderr, errs[2] = os.Pipe()
	defer closeAll(command.Stdin, command.Stdout, command.Stderr)
	err = errors.Join(errs[:]...)
	if err == nil {
		p.Process, err = sandbox.Start(ctx, command)
	}
	if err != nil {
		closeAll(p.stdin, p.stdout, p.stderr)
		return nil, err
	}
	s.background.Go(p.drain)
	return p, nil
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		f.Close()
	}
}

// drain keeps the program from blocking on a full stderr.
func (p *process) drain() {
	const kept = 64 << 10
	defer close(p.drained)
	buffer := make([]byte, kept)
	for {
		n, err := p.stderr.Read(buffer)
		p.mu.Lock()
		p.tail = words.Tail(append(p.tail, buffer[:n]...), kept)
		p.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// complaints returns the end of stderr.
func (p *process) complaints() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.tail)
}

func (p *process) Read(b []byte) (int, error)  { return p.stdout.Read(b) }
func (p *process) Write(b []byte) (int, error) { return p.stdin.Write(b) }

// Close closes stdin and stdout.
func (p *process) Close() error { return errors.Join(p.stdin.Close(), p.stdout.Close()) }

// end stops the program and all that it has started.
func (p *process) end() {
	p.Stop()
	closeAll(p.stdin, p.stdout, p.stderr)
}

func (p *process) hasExited() bool {
	select {
	case <-p.Exited():
		return true
	default:
		return false
	}
}

// howItEnded is for a program that has closed its output, and so is about to exit.
func (p *process) howItEnded() error {
	grace, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	for _, event := range []<-chan struct{}{p.Exited(), p.drained} {
		select {
		case <-event:
		case <-grace.Done():
		}
	}
	if !p.hasExited() {
		return errors.New("it closed its output")
	}
	if flag := p.Exceeded(); flag != "" {
		return fmt.Errorf("it was stopped at its limit, which %s sets", flag)
	}
	code, signal := p.Wait()
	how := fmt.Sprintf("it exited with code %d", code)
	if signal != 0 {
		how = "it was ended by a signal (" + signal.String() + ")"
	}
	if said := gist(p.complaints()); said != "" {
		how += fmt.Sprintf(", saying %q", words.Shorten(said, 200))
	}
	return errors.New(how)
}

// gist returns the last line of a log that announces an error, or else its last line.
func gist(log string) string {
	var last, lastError string
	for line := range strings.Lines(log) {
		line = strings.TrimSpace(line)
		last = cmp.Or(line, last)
		label, _, _ := strings.Cut(strings.ToLower(line), ":")
		if label == "panic" || strings.HasSuffix(label, "error") {
			lastError = line
		}
	}
	return cmp.Or(lastError, last)
}

// runProgram implements syntax.Run.
func (s *Service) runProgram(ctx context.Context, args []string, input string) (output string, ok bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timing.Patience)
	defer cancel()
	p, err := s.startProcess(ctx, ".", args)
	if err != nil {
		return "", false, err
	}
	defer p.end()
	defer context.AfterFunc(ctx, p.end)()
	s.background.Go(func() {
		_, _ = io.WriteString(p, input) // it may stop reading at the first error
		p.stdin.Close()
	})
	printed, _ := io.ReadAll(io.LimitReader(p, 64<<10)) // its exit code tells whether that was all
	<-p.drained
	select {
	case <-p.Exited():
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return "", false, errors.New("it gave no answer")
	}
	code, _ := p.Wait()
	if len(printed) > 0 {
		return string(printed), code == 0, nil
	}
	return p.complaints(), code == 0, nil
}
