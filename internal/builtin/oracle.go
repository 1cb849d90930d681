package builtin

import (
	"context"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/web/oracle"
	"example.com/loomtools/tool"
)

const oracleDescription = `Ask another model for a second opinion on a hard bug, a design or a review. It is slow, and sees only your question and the files you name.`

type oracleInput struct {
	Query string   `json:"query" jsonschema:"The question, with all its context"`
	Files []string `json:"files,omitempty" jsonschema:"Paths of files to show it"`

	SystemPrompt string   `json:"system_prompt,omitempty" unlisted:"true"`
	MaxTokens    int      `json:"max_tokens,omitempty" min:"0" unlisted:"true"`
	Temperature  *float64 `json:"temperature,omitempty" min:"0" max:"2" unlisted:"true"`
}

func (oracleInput) Habits() []args.Habit {
	return []args.Habit{habit.IgnoreAloud("model", "the user chooses the oracle's model.")}
}

type oracleOutput struct {
	oracle.Answer
	shown
}

func askOracle(e *Engines) tool.Tool {
	return tool.New("oracle", oracleDescription, func(ctx context.Context, _ *tool.Request, in oracleInput) (*oracleOutput, error) {
		question := oracle.Question{
			Query:        in.Query,
			SystemPrompt: in.SystemPrompt,
			MaxTokens:    in.MaxTokens,
			Temperature:  in.Temperature,
		}
		paths, stored, err := e.filesForOracle(in.Files)
		if err != nil {
			return nil, err
		}
		const copies = 3 // as read, as text and as JSON
		giveBack, err := budget.Results.Take(ctx, copies*stored)
		if err != nil {
			return nil, err
		}
		defer giveBack()
		size := len(in.Query)
		for _, path := range paths {
			data, err := e.Workspace.ReadFile(path)
			if err != nil {
				return nil, err
			}
			text, isText := textfile.Readable(data)
			if !isText {
				return nil, fault.New(fault.Invalid, "%s is a binary file", path.Abs).WithHint("Leave it out.")
			}
			size += len(text)
			if size > oracle.MaxRequest {
				return nil, oracle.TooLarge()
			}
			question.Files = append(question.Files, oracle.File{Path: path.Rel, Contents: textfile.Lossy(text)})
		}
		answer, err := e.Oracle.Ask(ctx, question)
		if err != nil {
			return nil, err
		}
		var p page
		p.body.WriteString(answer.Answer)
		if answer.Truncated {
			p.note("The answer was cut off at the model's limit. Ask for less.")
		}
		p.noteAll(answer.Warnings)
		return &oracleOutput{*answer, p.shown()}, nil
	}, tool.ReadOnly(), tool.OpenWorld())
}

// filesForOracle resolves names and adds up the files' sizes, so that too much is refused unread.
func (e *Engines) filesForOracle(names []string) (paths []workspace.Path, stored int64, err error) {
	for _, name := range names {
		path, err := e.Workspace.Resolve(name)
		if err != nil {
			return nil, 0, err
		}
		f, size, err := e.Workspace.OpenFile(path)
		if err != nil {
			return nil, 0, err
		}
		f.Close()
		paths = append(paths, path)
		stored += size
		if stored > 2*oracle.MaxRequest { // UTF-16 can be twice the size of its text
			return nil, 0, oracle.TooLarge()
		}
	}
	return paths, stored, nil
}
