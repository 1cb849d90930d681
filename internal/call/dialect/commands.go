package dialect

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/tool"
)

// ShellResult is the result of a ShellCall.
type ShellResult struct {
	// Commands has an entry for each command, whether it ran or not.
	Commands        []ShellOutput `json:"commands"`
	MaxOutputLength int           `json:"max_output_length,omitempty"`
}

// ShellOutput is what the model is shown of one command.
type ShellOutput struct {
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	ExitCode int    `json:"exit_code"`
	TimedOut bool   `json:"timed_out"`
}

// commands runs each command of a ShellCall as a call of its own, so that each is approved,
// audited and undone alone. One that fails does not stop the next, unless it was refused or
// ran out of time.
func (t *Translator) commands(ctx context.Context, call tool.Call) (outcome tool.Outcome) {
	const mostCommands = 50
	given, _ := fieldsOf(call)
	list, ok := habit.Strings(given.take("commands"))
	if !ok || len(list) == 0 || len(list) > mostCommands {
		return t.Run(ctx, refused(call, args.Refuse("commands must be a list of 1 to %d strings", mostCommands)))
	}
	var result ShellResult
	room := t.MaxText
	if n, _ := habit.Number(given.take("max_output_length")); n >= 1 {
		result.MaxOutputLength = int(min(n, 1<<30))
		room = min(room, result.MaxOutputLength)
	}
	var texts, notes []string
	stopped := false
	for i, command := range list {
		if stopped {
			result.Commands = append(result.Commands, ShellOutput{Stderr: "Not run.", ExitCode: 1})
			continue
		}
		share := max(room/(len(list)-i), 1)
		given.set("command", command)
		given.set("max_output_chars", share)
		outcome = t.bash(ctx, given.to("bash", call))
		if !outcome.OK() && len(list) == 1 {
			return outcome
		}
		output := shellOutput(outcome, share)
		result.Commands = append(result.Commands, output)
		room -= output.length()
		texts = append(texts, outcome.Text)
		notes = append(notes, outcome.Notes...)
		stopped = !outcome.OK() || output.TimedOut
	}
	outcome.Err = nil
	outcome.Result = result
	outcome.Text = words.FirstRunes(strings.Join(texts, "\n"), t.MaxText)
	outcome.Notes = notes
	return outcome
}

func (o ShellOutput) length() int {
	return utf8.RuneCountInString(o.Stdout) + utf8.RuneCountInString(o.Stderr)
}

// exitNote matches what the form says in a field of its own.
var exitNote = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(No output; )?exit code \d+\.?$`) })

// shellOutput keeps the streams apart, with the notes after stderr. If they do not fit in
// room, stdout is the text of bash, which says what it cut.
func shellOutput(outcome tool.Outcome, room int) ShellOutput {
	var ran commandResult
	if outcome.Decode(&ran) != nil {
		return ShellOutput{Stderr: outcome.Text, ExitCode: 1}
	}
	output := ShellOutput{Stdout: ran.Stdout, Stderr: ran.Stderr, ExitCode: 1, TimedOut: ran.TimedOut}
	if ran.ExitCode != nil {
		output.ExitCode = *ran.ExitCode
	}
	fits := output.length() <= room && !ran.Truncated
	for _, note := range outcome.Notes {
		if exitNote().MatchString(note) || ran.Stdout == outcome.Text {
			continue
		}
		if output.Stderr != "" && !strings.HasSuffix(output.Stderr, "\n") {
			output.Stderr += "\n"
		}
		output.Stderr += "[" + note + "]\n"
	}
	if !fits || output.length() > max(room, utf8.RuneCountInString(outcome.Text)) {
		output.Stdout = outcome.Text
		output.Stderr = ""
	}
	return output
}
