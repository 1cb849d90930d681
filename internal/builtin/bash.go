package builtin

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history"
	"example.com/loomtools/internal/run/jobs"
	"example.com/loomtools/tool"
)

type bashInput struct {
	Command    string `json:"command"`
	Cwd        string `json:"cwd,omitempty"`
	Timeout    int    `json:"timeout_secs,omitempty" min:"0" default:"60" max:"300" jsonschema:"Default 60, at most 300"`
	Background bool   `json:"background,omitempty" jsonschema:"Return at once with a job id; no time-out"`
	TTY        bool   `json:"tty,omitempty" jsonschema:"Use a terminal, e.g. for a REPL"`

	MaxOutput int `json:"max_output_chars,omitempty" min:"0" unlisted:"true"`
	// Session makes the directory and exported variables last, until Restart.
	Session bool `json:"session,omitempty" unlisted:"true"`
	Restart bool `json:"restart,omitempty" unlisted:"true"`
}

type bashOutput struct {
	ExitCode     *int           `json:"exit_code"`
	Stdout       string         `json:"stdout"`
	Stderr       string         `json:"stderr"`
	TimedOut     bool           `json:"timed_out"`
	Truncated    bool           `json:"truncated"`
	Signal       string         `json:"signal,omitempty"`
	DurationMS   int64          `json:"duration_ms"`
	JobID        string         `json:"job_id,omitempty"`
	ChangedFiles []history.File `json:"changed_files,omitzero"`
	shown
}

// commandNotes is the room for what is said after a command's output.
const commandNotes = 3000

func bash(e *Engines) tool.Tool {
	return tool.New("bash", bashDescription(e.Reach), e.bash, e.Reach.hints()...)
}

func (e *Engines) bash(ctx context.Context, req *tool.Request, in bashInput) (*bashOutput, error) {
	if in.Restart {
		e.Session.Reset()
		if in.Command == "" {
			return restarted(), nil
		}
	}
	if in.MaxOutput > 0 {
		req = withMaxText(req, in.MaxOutput)
	}
	spec, err := bashSpec(e, in)
	if err != nil {
		return nil, err
	}
	leaveSession, err := enterSession(e, in, &spec)
	if err != nil {
		return nil, err
	}
	if in.Background {
		return startJob(ctx, e, req, spec)
	}
	ran, report, err := runCommand(ctx, e, req, spec)
	sessionNotes := leaveSession()
	if ran == nil {
		return nil, err
	}
	out := &bashOutput{
		ExitCode:     ran.Code,
		Stdout:       ran.Stdout,
		Stderr:       ran.Stderr,
		TimedOut:     ran.TimedOut,
		Truncated:    ran.Truncated,
		Signal:       signalName(ran.Exit),
		DurationMS:   ran.Duration.Milliseconds(),
		JobID:        ran.JobID,
		ChangedFiles: report.Files,
	}
	var p page
	p.body.WriteString(ran.Text)
	switch {
	case ran.TimedOut:
		p.note("Timed out after %d s, and was %s. Raise timeout_secs (at most 300), or use background.",
			in.Timeout, describeExit(ran.Exit))
	case ran.Text == "" && ran.Folded.Lines == 0:
		p.note("No output; %s.", describeExit(ran.Exit))
	case ran.Code == nil || *ran.Code != 0:
		p.note("%s", describeExit(ran.Exit))
	}
	p.noteFolded(ran.Folded, ran.JobID, 0)
	if ran.Cut {
		p.note("Cut. Read more with job action=output id=%s and pattern=… or offset=0.", ran.JobID)
	}
	p.noteAll(sessionNotes)
	p.noteAftermath(ctx, e, ran, report)
	out.shown = p.within(req.MaxText)
	if err != nil {
		return nil, fault.From(err).WithHint("%s", out.text)
	}
	return out, nil
}

// workingDir resolves the argument cwd.
func (e *Engines) workingDir(name string) (string, error) {
	dir, err := e.Workspace.ResolveInRoots(name)
	switch {
	case err != nil:
		return "", err
	case dir.Kind == workspace.Absent:
		return "", e.Workspace.Explain(dir, syscall.ENOENT)
	case dir.Kind != workspace.Dir:
		return "", fault.New(fault.Invalid, "cwd is not a directory: %s", dir.Abs)
	}
	return dir.Abs, nil
}

func bashSpec(e *Engines, in bashInput) (spec jobs.Spec, err error) {
	if strings.TrimSpace(in.Command) == "" {
		return spec, fault.New(fault.Invalid, "command is empty")
	}
	dir, err := e.workingDir(in.Cwd)
	if err != nil {
		return spec, err
	}
	shell, err := e.Shell()
	if err != nil {
		return spec, err
	}
	timeout := time.Duration(in.Timeout) * time.Second
	spec = jobs.Spec{Label: in.Command, Dir: dir, Terminal: in.TTY, Timeout: timeout}
	spec.Args, err = jobs.ShellArgs(shell, in.Command)
	return spec, err
}

// runCommand runs a command and records what it changes. A cancelled one returns
// its outcome beside the error.
func runCommand(ctx context.Context, e *Engines, req *tool.Request, spec jobs.Spec) (*jobs.Outcome, history.Report, error) {
	recording, err := e.record(ctx, req, &spec, false)
	if err != nil {
		return nil, history.Report{}, err
	}
	spec.Tick = progressLine(req)
	spec.Output = func(p []byte) { req.Report(tool.Progress{Output: p}) }
	ran, err := e.Jobs.Run(ctx, spec, bodyRoom(req, commandNotes))
	return ran, recording.End(), err
}

func startJob(ctx context.Context, e *Engines, req *tool.Request, spec jobs.Spec) (*bashOutput, error) {
	// What the job changes is for job to report.
	recording, err := e.record(ctx, req, &spec, true)
	if err != nil {
		return nil, err
	}
	started, err := e.Jobs.Start(ctx, spec)
	report := recording.End()
	if err != nil {
		return nil, err
	}
	var p page
	p.printf("Started job %s. Follow it with job action=wait id=%s, and for a server port=… or pattern=….",
		started.ID, started.ID)
	p.noteChanges("Changed", report)
	return &bashOutput{JobID: started.ID, ChangedFiles: report.Files, shown: p.shown()}, nil
}

// noteAftermath says what a command left running and changed, and what it was refused.
func (p *page) noteAftermath(ctx context.Context, e *Engines, ran *jobs.Outcome, report history.Report) {
	if ran.LeftRunning {
		p.note("What it left running is job %s.", ran.JobID)
	}
	if ran.NoRoom {
		p.note("What it left running was ended, since %d jobs are running already.", jobs.MaxRunning)
	}
	for _, j := range e.Jobs.List() {
		if j.NewlyEnded() {
			p.note("Job %s has %s.", j.ID, stateOf(j))
		}
	}
	if strings.Contains(ran.Stderr, "apply_patch: command not found") {
		p.note("apply_patch is a tool. In a command it works only alone, or after one cd, with a here-document.")
	}
	p.noteChanges("Changed", report)
	p.noteSandbox(ctx, e, ran.Process)
}

func (p *page) noteChanges(heading string, report history.Report) {
	if len(report.Files) > 0 {
		p.note("%s: %s", heading, describeFiles(report.Files, 15, nil))
	}
	p.noteAll(report.Notes)
}

func (p *page) noteSandbox(ctx context.Context, e *Engines, process *box.Process) {
	for _, line := range e.explainAndAsk(ctx, process.Untold()) {
		p.note("Sandbox: %s", line)
	}
}

func signalName(exit jobs.Exit) string {
	if name := unix.SignalName(exit.Signal); name != "" || exit.Signal == 0 {
		return name
	}
	return exit.Signal.String()
}

func describeExit(exit jobs.Exit) string {
	switch {
	case exit.Signal != 0:
		return "killed by " + signalName(exit)
	case exit.Code == nil:
		return "stopped"
	}
	return fmt.Sprintf("exit code %d", *exit.Code)
}
