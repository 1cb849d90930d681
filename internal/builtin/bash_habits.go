package builtin

import (
	"encoding/json"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/internal/run/jobs"
)

// Habits turns whatever decides what runs into the one string command, which is what
// approval and the audit file show.
func (bashInput) Habits() []args.Habit {
	const onlyTheUser = "only the user can widen the sandbox."
	return []args.Habit{
		habit.Rename(habit.Command, habit.WorkingDir, habit.Timeout, habit.Background,
			habit.Of("background", "is_background"),
			habit.Of("max_output_chars", "max_output_length"),
			outputTokens),
		commandAsWords,
		habit.On("env", exportBeforeCommand),
		habit.On("shell", checkShell),
		habit.On("user", refuseUser),
		habit.BareTimeout(),
		habit.On("yield_time_ms", waitAtLeast),
		restartAlone,
		habit.On("justification", describeCommand),
		habit.On("explanation", describeCommand),
		habit.Description,
		habit.On("sandbox_permissions", func(o *args.Object, value json.RawMessage) error {
			if asked := habit.Text(value); asked != "" && asked != "use_default" {
				o.Note("sandbox_permissions was ignored: %s", onlyTheUser)
			}
			return nil
		}),
		habit.IgnoreAloud("with_escalated_permissions", onlyTheUser),
		habit.IgnoreAloud("dangerouslyDisableSandbox", onlyTheUser),
		habit.OnlyFalse("is_input", "To type into a running command, use job with action=input."),
		habit.OnlyFalse("require_user_approval", "Ask the user yourself, and then leave it out."),
		habit.Ignore("prefix_rule", "login", "security_risk"),
	}
}

// outputTokens counts four characters to a token, as is usual for code and English.
var outputTokens = habit.Alias{
	Name:   "max_output_chars",
	Others: []string{"max_output_tokens"},
	Convert: func(tokens json.RawMessage) json.RawMessage {
		if n, ok := habit.Number(tokens); ok {
			return habit.JSON(int(min(max(4*n, -1), math.MaxInt32)))
		}
		return tokens
	},
}

// commandAsWords quotes a list of words, so that the shell splits and expands nothing.
func commandAsWords(o *args.Object) error {
	value := o.Fields["command"]
	var list []string
	if len(value) < 2 || value[0] != '[' && value[1] != '[' || !habit.Decode(value, &list) {
		return nil
	}
	if value[0] == '"' && len(list) < 2 { // [ "a" ] is a test in the shell too
		return nil
	}
	o.Fields["command"] = habit.JSON(jobs.Join(list))
	return nil
}

func exportBeforeCommand(o *args.Object, value json.RawMessage) error {
	var env map[string]string
	if !habit.Decode(value, &env) {
		return args.Refuse("env must be an object of strings").WithHint("Or write NAME=value in the command.")
	}
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !jobs.IsVariable(name) {
			return args.Refuse("env has %.50q, which is not the name of a variable", name).
				WithHint("Use letters, digits and _.")
		}
		script.WriteString("export " + name + "=" + jobs.Quote(env[name]) + "; ")
	}
	if command := habit.Text(o.Fields["command"]); command != "" {
		o.Fields["command"] = habit.JSON(script.String() + command)
	}
	return nil
}

// checkShell refuses a command that was written in another language than the shell's.
func checkShell(_ *args.Object, value json.RawMessage) error {
	if slices.Contains([]string{".", "bash", "sh", "zsh"}, path.Base(habit.Text(value))) {
		return nil
	}
	return args.Refuse("The shell cannot be chosen").WithHint("Write the command for bash, or start the other shell in it.")
}

func refuseUser(_ *args.Object, value json.RawMessage) error {
	if string(value) == `""` {
		return nil
	}
	return args.Refuse("A command cannot run as another user").WithHint("Leave out user.")
}

// waitAtLeast takes Codex's time to wait for output. A command outlives that time there,
// so here it may lengthen the time-out, and never shortens it.
func waitAtLeast(o *args.Object, value json.RawMessage) error {
	const usualTimeout = 60_000
	if n, _ := habit.Number(value); n > usualTimeout && !args.Given(o.Fields["timeout_secs"]) {
		o.Fields["timeout_secs"] = habit.ToSeconds(value)
	}
	return nil
}

// restartAlone lets {"restart": true} go without a command.
func restartAlone(o *args.Object) error {
	if habit.IsTrue(o.Fields["restart"]) && !args.Given(o.Fields["command"]) {
		o.Fields["command"] = habit.JSON("")
	}
	return nil
}

func describeCommand(o *args.Object, value json.RawMessage) error {
	o.Describe(habit.Text(value))
	return nil
}
