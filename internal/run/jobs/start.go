package jobs

import (
	"context"
	"os"
	"time"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/run/clip"
)

// unattended keeps pagers, editors and password prompts from waiting.
var unattended = []string{
	"PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "GH_PAGER=cat", "AWS_PAGER=", "SYSTEMD_PAGER=",
	"EDITOR=true", "VISUAL=true", "GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true",
	"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never", "PIP_NO_INPUT=1",
	"DEBIAN_FRONTEND=noninteractive", "PYTHONUNBUFFERED=1",
}

// A terminal gets a type that programs accept, and Python its line-by-line REPL.
var onTerminal = append([]string{"TERM=xterm", "PYTHON_BASIC_REPL=1"}, unattended...)

const endOfInput = "\x04"

// start starts a command. A job has no ends: its streams share a pipe, so that
// they keep their order, and its stdin stays open.
func (m *Manager) start(ctx context.Context, spec Spec, ends *[2]clip.Ends) (_ *Job, err error) {
	job := &Job{
		Label:    words.Shorten(spec.Label, 2000),
		log:      &log{create: m.createLog},
		sandbox:  m.sandbox,
		terminal: spec.Terminal,
	}
	command := box.Command{Args: spec.Args, Dir: spec.Dir, Env: unattended, Terminal: spec.Terminal, Writes: spec.Writes}
	var outputs []*os.File
	defer func() {
		closeFiles(command.Stdin, command.Stdout, command.Stderr)
		if err != nil {
			closeFiles(append(outputs, job.stdin)...)
		}
	}()
	if spec.Terminal {
		command.Env = onTerminal
	} else {
		outputs = make([]*os.File, 1, 2)
		outputs[0], command.Stdout, err = outputPipe()
		command.Stderr = command.Stdout
		if err == nil && ends != nil {
			outputs = outputs[:2]
			outputs[1], command.Stderr, err = outputPipe()
		}
		if err == nil && (ends == nil || spec.Stdin != nil) {
			command.Stdin, job.stdin, err = os.Pipe()
		}
		if err == nil && spec.StdinFile != nil {
			command.Stdin, err = reopen(spec.StdinFile)
		}
		if err != nil {
			return nil, err
		}
	}
	job.process, err = m.sandbox.Start(ctx, command)
	if err != nil {
		return nil, err
	}
	if spec.Terminal {
		job.stdin = job.process.Terminal()
		outputs = append(outputs, job.stdin)
	}
	for i, output := range outputs {
		deliver := job.log.Write
		if ends != nil {
			deliver = func(p []byte) {
				job.log.Write(p)
				_, _ = ends[i].Write(p) // it cannot fail
				if spec.Output != nil {
					spec.Output(p)
				}
			}
		}
		job.streams = append(job.streams, newStream(output, deliver, &job.copying))
	}
	// A command need not read its input, so failing to write it is no error.
	switch stdin := job.stdin; {
	case spec.Stdin != nil:
		job.copying.Go(func() {
			_, _ = stdin.Write(spec.Stdin)
			stdin.Close()
		})
	case spec.Terminal && ends != nil:
		_, _ = stdin.WriteString(endOfInput)
	}
	return job, nil
}

func closeFiles(files ...*os.File) {
	for _, f := range files {
		if f != nil {
			f.Close()
		}
	}
}

// await waits for the first process, and ends them all if it takes too long.
func (j *Job) await(ctx context.Context, spec Spec) (timedOut bool, err error) {
	deadline := time.Now().Add(spec.Timeout)
	timer := time.NewTimer(min(spec.Timeout, tickEvery))
	defer timer.Stop()
	for !timedOut && err == nil {
		select {
		case <-j.process.Exited():
			return false, nil
		case <-ctx.Done():
			err = ctx.Err()
		case <-timer.C:
			left := time.Until(deadline) + j.process.Held()
			if spec.Terminal { // each read from a terminal needs its own end of input
				_ = j.stdin.SetWriteDeadline(time.Now().Add(tickEvery / 10))
				_, _ = j.stdin.WriteString(endOfInput) // it need not be read
			}
			timedOut = left <= 0
			if !timedOut && spec.Tick != nil {
				spec.Tick(j.lastLine())
			}
			timer.Reset(min(left, tickEvery))
		}
	}
	j.process.Stop()
	<-j.process.Done()
	return timedOut, err
}

const tickEvery = 500 * time.Millisecond
