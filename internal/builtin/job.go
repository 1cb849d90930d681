package builtin

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/internal/confine/grants"
	"example.com/loomtools/internal/history"
	"example.com/loomtools/internal/run/clip"
	"example.com/loomtools/internal/run/jobs"
	"example.com/loomtools/tool"
)

const jobDescription = `Manage background commands, and read output that bash cut. output: what is new, or the log from offset, or its lines that match pattern. wait: until the job exits, prints pattern or listens on port; the job lives on after a time-out. input: send text. wait, input and stop return new output too.`

type jobInput struct {
	Action  string `json:"action" enum:"list,output,wait,input,stop"`
	ID      string `json:"id,omitempty"`
	Pattern string `json:"pattern,omitempty" jsonschema:"RE2, on single lines"`
	Port    int    `json:"port,omitempty" min:"0"`
	Offset  *int64 `json:"offset,omitempty" min:"0" jsonschema:"In bytes"`
	Text    string `json:"text,omitempty" jsonschema:"End a line with \\n, or the input with \\u0004"`
	Timeout int    `json:"timeout_secs,omitempty" min:"0" default:"60" max:"300" jsonschema:"Default 60, at most 300"`
}

func (jobInput) Habits() []args.Habit {
	return []args.Habit{
		habit.Rename(habit.Timeout,
			habit.Alias{Name: "timeout_secs", Others: []string{"yield_time_ms"}, Convert: habit.ToSeconds},
			habit.Of("id", "job_id", "session_id", "bash_id", "shell_id", "task_id"),
			habit.Of("text", "chars"),
			habit.Of("pattern", "filter")),
		habit.BareTimeout(),
		habit.Ignore("max_output_tokens"),
	}
}

// jobOutput has the shape of a list or of one job, so it has no one schema.
type jobOutput struct {
	value any
	shown
}

func (out jobOutput) MarshalJSON() ([]byte, error) { return jsontext.Marshal(out.value) }

type jobState struct {
	ID       string `json:"id"`
	Running  bool   `json:"running"`
	ExitCode *int   `json:"exit_code"`
	Signal   string `json:"signal,omitempty"`

	exit jobs.Exit
}

type jobList struct {
	Jobs         []listedJob    `json:"jobs"`
	ChangedFiles []history.File `json:"changed_files,omitzero"`
}

type listedJob struct {
	jobState
	Command string `json:"command"`
}

type jobResult struct {
	jobState
	Output       string         `json:"output"`
	TimedOut     *bool          `json:"timed_out,omitempty"`
	NextOffset   int64          `json:"next_offset,omitempty"`
	ChangedFiles []history.File `json:"changed_files,omitzero"`
}

func stateOf(j *jobs.Job) jobState {
	s := jobState{ID: j.ID, Running: j.Running()}
	if !s.Running {
		j.NewlyEnded() // the model is being told now
		s.exit = j.Exit()
		s.ExitCode = s.exit.Code
		s.Signal = signalName(s.exit)
	}
	return s
}

func (s jobState) String() string {
	if s.Running {
		return "running"
	}
	return "ended, " + describeExit(s.exit)
}

func job(e *Engines) tool.Tool {
	return tool.New("job", jobDescription, func(ctx context.Context, req *tool.Request, in jobInput) (jobOutput, error) {
		if in.Action == "list" {
			return listJobs(e), nil
		}
		if in.ID == "" {
			return jobOutput{}, fault.New(fault.Invalid, "Missing argument: id").WithHint("job action=list shows the ids.")
		}
		j, err := e.Jobs.Find(in.ID)
		if err != nil {
			return jobOutput{}, err
		}
		c := &jobCall{jobInput: in, job: j, room: bodyRoom(req, commandNotes)}
		var during history.Report
		if in.Action != "output" {
			// Where commands are not heard, what changes during the wait is taken for the job's.
			recording, err := e.record(ctx, req, &jobs.Spec{Label: j.Label}, false)
			if err != nil {
				return jobOutput{}, err
			}
			err = c.act(ctx, req)
			during = recording.End()
			if err != nil {
				return jobOutput{}, err
			}
		}
		// The state is taken first, so that a job that has ended has no more output.
		c.result.jobState = stateOf(j)
		if err := c.read(ctx); err != nil {
			return jobOutput{}, err
		}
		c.note("Job %s: %s%s.", j.ID, c.result.jobState, c.waited)
		earlier := e.History.ByJobs()
		during.Files = joinChanges(earlier.Files, during.Files)
		during.Notes = append(earlier.Notes, during.Notes...)
		c.result.ChangedFiles = during.Files
		c.noteChanges("Changed while jobs ran", during)
		j.Process().Examine(ctx, c.body.String(), c.result.exit.Failed())
		c.noteSandbox(grants.WithCall(ctx, req.Call.ID, "job", func() string { return j.Label }), e, j.Process())
		return jobOutput{c.result, c.within(req.MaxText)}, nil
	})
}

// joinChanges keeps the earlier action for a path that is in both, unless the
// path is gone in the end.
func joinChanges(earlier, later []history.File) []history.File {
	all := append(earlier, later...) //nolint:gocritic // earlier is not used again
	slices.SortStableFunc(all, func(a, b history.File) int { return strings.Compare(a.Path, b.Path) })
	for i := 1; i < len(all); i++ {
		eitherDeletes := all[i].Action == "delete" || all[i-1].Action == "delete"
		if all[i].Path == all[i-1].Path && eitherDeletes {
			all[i-1] = all[i]
		}
	}
	return slices.CompactFunc(all, func(a, b history.File) bool { return a.Path == b.Path })
}

func listJobs(e *Engines) jobOutput {
	var p page
	list := jobList{Jobs: []listedJob{}}
	for _, j := range e.Jobs.List() {
		state := stateOf(j)
		list.Jobs = append(list.Jobs, listedJob{state, j.Label})
		label := words.Shorten(strings.Join(strings.Fields(j.Label), " "), 120)
		p.printf("%s\t%s\t%s\n", j.ID, state, words.OneLine(label))
	}
	if len(list.Jobs) == 0 {
		p.printf("There are no jobs.")
	}
	report := e.History.ByJobs()
	list.ChangedFiles = report.Files
	p.noteChanges("Changed while jobs ran", report)
	return jobOutput{list, p.shown()}
}

// jobCall is a call that concerns one job.
type jobCall struct {
	jobInput
	page
	job    *jobs.Job
	room   int
	result jobResult
	waited string // how a wait ended
}

func (c *jobCall) act(ctx context.Context, req *tool.Request) error {
	if c.Port > 65535 {
		return fault.New(fault.Invalid, "port must be at most 65535")
	}
	switch c.Action {
	case "stop":
		c.job.Stop()
		return nil
	case "input":
		if c.Text == "" {
			return fault.New(fault.Invalid, "Missing argument: text").WithHint(`End a line with \n.`)
		}
		if state := stateOf(c.job); !state.Running {
			return fault.New(fault.Conflict, "Job %s has %s", c.job.ID, state).
				WithHint("action=output shows what it printed.")
		}
		if _, err := jobs.CompilePattern(c.Pattern); err != nil {
			return err
		}
		if err := c.job.Input(c.Text); err != nil {
			return err
		}
		if c.Pattern == "" {
			c.job.Settle(ctx)
			return nil
		}
	}
	reason, err := c.job.Wait(ctx, jobs.Until{
		Pattern: c.Pattern,
		Port:    c.Port,
		Timeout: time.Duration(c.Timeout) * time.Second,
		Tick:    progressLine(req),
	})
	c.result.TimedOut = new(reason == jobs.TimedOut)
	switch reason {
	case jobs.Matched:
		c.waited = "; it printed the pattern"
	case jobs.Listening:
		c.waited = "; port " + strconv.Itoa(c.Port) + " accepts connections"
	case jobs.TimedOut:
		c.waited = "; the wait timed out after " + strconv.Itoa(c.Timeout) + " s"
		if c.Port != 0 {
			c.waited += describePorts(c.job.Process().OpenPorts())
		}
	case jobs.Ended:
	}
	return err
}

// describePorts continues the sentence about a wait for a port that timed out.
func describePorts(ports []int) string {
	if len(ports) == 0 {
		return ", and no command was found listening on any port"
	}
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = strconv.Itoa(port)
	}
	return ", but commands listen on " + words.List(names, 10)
}

func (c *jobCall) read(ctx context.Context) (err error) {
	var r jobs.Reading
	var offset int64
	if c.Offset != nil {
		offset = *c.Offset
	}
	switch {
	case c.Action == "output" && c.Pattern != "":
		pattern, err := jobs.CompilePattern(c.Pattern)
		if err != nil {
			return err
		}
		var total int
		r, total = c.job.Search(ctx, pattern, offset, c.room)
		c.note("%s, each after its offset.", words.Count(total, "matching line"))
		if r.Cut {
			c.note("Not all fit. Continue with the same pattern and offset=%d.", r.Next)
		}
	case c.Action == "output" && c.Offset != nil:
		r, err = c.job.ReadAt(offset, c.room)
		if r.Cut {
			c.note("Continue with offset=%d.", r.Next)
		}
	default:
		r = c.job.ReadNew(c.room)
		c.noteFolded(r.Folded, c.job.ID, r.Next)
		if r.Cut {
			c.note("The output was cut. Read more with action=output and pattern=… or offset=%d.", r.Next)
		} else if r.Raw == "" && c.Action == "output" {
			c.note("No new output. offset=0 reads from the start.")
		}
	}
	c.result.Output = r.Raw
	if r.Cut {
		c.result.NextOffset = r.Next
	}
	c.body.WriteString(r.Text)
	return err
}

// noteFolded says what was left out of a test runner's output, and where it is.
func (p *page) noteFolded(folded clip.Folded, jobID string, offset int64) {
	if folded.Lines == 0 {
		return
	}
	what := words.Count(folded.Lines, "line") + " about tests that ran or passed"
	if folded.Passed > 0 {
		what = words.Count(folded.Passed, "passing test")
	}
	p.note("Not listed: %s. The whole log is at job action=output id=%s offset=%d.", what, jobID, offset)
}
