package grants

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"example.com/loomtools/internal/base/words"
)

// Question asks the user for a grant.
type Question struct {
	Grant Grant `json:"grant"`
	// CallID and Tool are those of the call that needs it.
	CallID string `json:"call_id,omitempty"`
	Tool   string `json:"tool,omitempty"`
	// Command is what the call runs, or else the path or URL that it wants.
	Command string `json:"command,omitempty"`
}

// mostCommand is how many bytes of a command a question holds.
const mostCommand = 2000

// Text words the question. What the model wrote comes last and in quotes, on one
// line, so that it cannot pass for a part of the question.
func (q Question) Text() string {
	wish := map[Kind]string{
		Net:   "Let the agent connect to %s?",
		Read:  "Let the agent read %s?",
		Write: "Let the agent write in %s? What its commands write there cannot be undone.",
		Dir:   "Add %s to the workspace, so that the agent can read and change it?",
		Env:   "Show the agent's commands the variable %s?",
	}[q.Grant.Kind]
	text := fmt.Sprintf(wish, shellWord(q.Grant.Value))
	if q.Command == "" {
		return text
	}
	return text + "\n\nAsked for by " + q.Tool + ": " + strconv.Quote(q.Command)
}

// Answer is the user's.
type Answer int

// The answers.
const (
	No  Answer = iota
	Yes        // until the toolset closes
	YesAlways
)

// Asker puts a question to the user. An error means that it could not, and counts
// as no answer. It should return when ctx ends.
type Asker func(context.Context, Question) (Answer, error)

type (
	askerKey struct{}
	callKey  struct{}
)

// WithAsker names whom to ask for the calls under ctx, and for the jobs that they
// start. A context that has lost it asks nobody, and so gains nothing.
func WithAsker(ctx context.Context, ask Asker) context.Context {
	return context.WithValue(ctx, askerKey{}, ask)
}

// call is the origin of some questions.
type call struct {
	id, tool string
	command  func() string
	noes     atomic.Int32
	// isProgram is set for exec, whose refusals are read once its toolset has closed.
	isProgram bool
}

// WithCall says which call the questions under ctx are for. command is called only
// if there is one.
func WithCall(ctx context.Context, id, tool string, command func() string) context.Context {
	return context.WithValue(ctx, callKey{}, &call{id: id, tool: tool, command: command})
}

// WithProgram is WithCall for a program under `loomtools exec`.
func WithProgram(ctx context.Context, args []string) context.Context {
	command := func() string { return strings.Join(args, " ") }
	return context.WithValue(ctx, callKey{}, &call{tool: "exec", command: command, isProgram: true})
}

func callOf(ctx context.Context) *call {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return c
	}
	return &call{command: func() string { return "" }}
}

func (c *call) about(g Grant) Question {
	command := c.command()
	if head := words.Head(command, mostCommand); len(head) < len(command) {
		command = fmt.Sprintf("%s… (and %d bytes more)", head, len(command)-len(head))
	}
	// A question must come back from JSON as it went in, to be found in the record.
	valid := func(text string) string { return strings.ToValidUTF8(text, "\ufffd") }
	return Question{Grant: g, CallID: valid(words.Shorten(c.id, 200)), Tool: c.tool, Command: valid(command)}
}
