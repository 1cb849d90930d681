package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/run/jobs"
	"example.com/loomtools/tool"
)

// Command is a tool that is a program. It gets the arguments as JSON on stdin.
type Command struct {
	Engines *Engines
	Def     tool.Definition
	Args    []string
	Timeout time.Duration
}

// Definition implements tool.Tool.
func (c *Command) Definition() tool.Definition { return c.Def }

// Invoke implements tool.Tool.
func (c *Command) Invoke(ctx context.Context, req *tool.Request) (*tool.Result, error) {
	const maxOutput = 16 << 20
	spec := jobs.Spec{
		Args:    c.Args,
		Label:   strings.Join(c.Args, " "),
		Stdin:   []byte(string(req.Arguments) + "\n"),
		Timeout: c.Timeout,
		Limit:   maxOutput,
	}
	ran, report, err := runCommand(ctx, c.Engines, req, spec)
	if err != nil {
		return nil, err
	}
	var p page
	if ran.Cut {
		p.note("Read all that it printed with job action=output id=%s offset=0.", ran.JobID)
	}
	p.noteAftermath(ctx, c.Engines, ran, report)
	switch notes := p.shown().text; {
	case ran.TimedOut:
		return nil, fault.New(fault.Timeout, "%s did not finish in %v", c.Def.Name, c.Timeout).WithHint("%s", notes)
	case ran.Code == nil || *ran.Code != 0:
		output := strings.TrimSpace(words.Tail(cmp.Or(ran.Stderr, ran.Stdout), 2000))
		failure := fault.New(fault.IO, "%s failed (%s): ", c.Def.Name, describeExit(ran.Exit))
		failure.Message += output // which keeps its lines
		return nil, failure.WithHint("%s", notes)
	case ran.Truncated:
		return nil, fault.New(fault.TooLarge, "%s printed more than %s", c.Def.Name, words.Size(maxOutput)).
			WithHint("Ask it for less.")
	}
	result := &tool.Result{Value: map[string]string{"output": ran.Stdout}, Text: ran.Stdout}
	if object := json.RawMessage(strings.TrimSpace(ran.Stdout)); json.Valid(object) && object[0] == '{' {
		result.Value = object
		result.Text = jsontext.Plain(object)
	}
	withNotes := page{notes: p.notes}
	withNotes.body.WriteString(cmp.Or(result.Text, "Done."))
	result.Text = withNotes.shown().text
	result.Notes = p.notes
	return result, nil
}
