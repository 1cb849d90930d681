package builtin

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/confine/helper"
	"example.com/loomtools/internal/history"
	"example.com/loomtools/internal/run/attach"
)

// Exit has the fields of loomtools.Exit, which describes them.
type Exit struct {
	Code   int
	Signal syscall.Signal
	Notes  []string
}

// Exec runs a program for a person, and records what it changes.
func Exec(ctx context.Context, e *Engines, command box.Command, attached bool) (exit Exit, err error) {
	if command.Dir, err = e.workingDir(command.Dir); err != nil {
		return Exit{}, err
	}
	call := history.Call{Name: "exec", Detail: strings.Join(command.Args, " "), Bursts: 2 * time.Second}
	preparing := ctx
	if attached { // there is no program yet to answer a signal
		var stop context.CancelFunc
		preparing, stop = attach.UntilSignalled(ctx)
		defer stop()
	}
	recording, err := e.beginRecording(preparing, call)
	if err := cmp.Or(err, preparing.Err()); err != nil {
		recording.End()
		return Exit{}, err
	}
	command.Writes = recording.Listener()
	run := runToTheEnd
	if attached {
		run = attach.Run
	}
	withheld := attach.WithholdDirectories(&command)
	finishOutput, err := attach.PipeFiles(&command)
	if err != nil {
		recording.End()
		return Exit{}, err
	}
	process, err := run(ctx, (*box.Box)(e.Sandbox), command)
	outputErr := finishOutput()
	report := recording.End()
	if err != nil {
		return Exit{}, classifyStart(err, command)
	}
	exit.Code, exit.Signal = process.Wait()
	exit.Notes = slices.Concat(withheld, e.explainAndAsk(ctx, process.Untold()), report.Notes)
	if outputErr != nil {
		return exit, fault.Prefix("Cannot write the program's output", outputErr)
	}
	return exit, ctx.Err()
}

func runToTheEnd(ctx context.Context, sandbox *box.Box, command box.Command) (*box.Process, error) {
	process, err := sandbox.Start(ctx, command)
	if err != nil {
		return nil, err
	}
	select {
	case <-process.Exited():
	case <-ctx.Done():
	}
	process.Stop()
	<-process.Done()
	return process, nil
}

// classifyStart tells a program that is missing from one that cannot be run.
func classifyStart(err error, command box.Command) error {
	cause, ok := errors.AsType[helper.StartError](err)
	if !ok {
		return err
	}
	path := command.Args[0]
	if !filepath.IsAbs(path) {
		path = filepath.Join(command.Dir, path)
	}
	isPath := strings.Contains(command.Args[0], "/")
	if cause == helper.ErrNotInPath || isPath && !hostpath.Exists(path) {
		return fault.New(fault.NotFound, "%w", err)
	}
	return fault.New(fault.Denied, "%w", err)
}
