package dialect

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/tool"
)

// bash runs a command, or the patch that the model typed in its place.
func (t *Translator) bash(ctx context.Context, call tool.Call) tool.Outcome {
	lasting := call.Form == LastingBash
	mayBePatch := bytes.Contains(call.Arguments, []byte("apply")) && bytes.Contains(call.Arguments, []byte("patch"))
	if !lasting && !mayBePatch {
		return t.Run(ctx, call)
	}
	given, ok := fieldsOf(call)
	if !ok {
		return t.Run(ctx, call)
	}
	if typed, ok := findTypedPatch(given); ok {
		return t.applyTyped(ctx, call, typed)
	}
	if lasting {
		given.set("session", true)
		call = given.to("bash", call)
	}
	return t.Run(ctx, call)
}

// typedPatch is a command that does nothing but give a patch to apply_patch.
type typedPatch struct {
	patch string
	// cwd is the call's argument, and cd where the command goes from there.
	cwd, cd string
}

// commandResult has the fields that every result of bash has.
type commandResult struct {
	ExitCode   *int   `json:"exit_code"`
	Stdout     string `json:"stdout"`
	Stderr     string `json:"stderr"`
	TimedOut   bool   `json:"timed_out"`
	Truncated  bool   `json:"truncated"`
	DurationMS int64  `json:"duration_ms"`
	// ChangedFiles is only written.
	ChangedFiles []changedFile `json:"changed_files,omitempty"`
}

type changedFile struct {
	Path   string `json:"path"`
	Action string `json:"action"`
}

// applyTyped calls apply_patch, and gives its result the fields of the tool that was called.
func (t *Translator) applyTyped(ctx context.Context, call tool.Call, typed typedPatch) tool.Outcome {
	dir := typed.cwd
	if call.Form == LastingBash {
		dir = cmp.Or(dir, t.Shell.Dir())
	}
	if typed.cd != "" {
		dir = within(dir, typed.cd)
	}
	arguments := fields{}
	arguments.set("patch", typed.patch)
	if dir != "" {
		arguments.set("cwd", dir)
	}
	outcome := t.Run(ctx, arguments.to("apply_patch", call))
	var applied struct {
		Files []struct{ Path, Action, From string }
	}
	if outcome.Decode(&applied) != nil {
		return outcome
	}
	if call.Form == LastingBash && dir != "" {
		t.Shell.SetDir(filepath.Clean(within(t.Root, dir)))
	}
	result := commandResult{ExitCode: new(0), Stdout: outcome.Text}
	for _, f := range applied.Files {
		if f.Action == "move" {
			result.ChangedFiles = append(result.ChangedFiles, changedFile{f.From, "delete"})
			f.Action = "add"
		}
		result.ChangedFiles = append(result.ChangedFiles, changedFile{f.Path, f.Action})
	}
	outcome.Result = result
	return outcome
}

func within(dir, name string) string {
	if dir == "" || filepath.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

func findTypedPatch(given fields) (typed typedPatch, ok bool) {
	command := given["command"]
	if command == nil {
		command = given["cmd"]
	}
	switch words, _ := habit.Strings(command); {
	case len(words) == 1:
		typed, ok = parseTypedPatch(words[0])
	case len(words) == 2 && (words[0] == "apply_patch" || words[0] == "applypatch"):
		typed.patch = words[1]
		ok = true
	case len(words) == 3 && runsScript(words[0], words[1]):
		typed, ok = parseTypedPatch(words[2])
	}
	for _, name := range habit.WorkingDir.Names() {
		typed.cwd = cmp.Or(typed.cwd, habit.Text(given[name]))
	}
	return typed, ok
}

func runsScript(program, flag string) bool {
	return slices.Contains([]string{"bash", "sh", "zsh"}, path.Base(program)) && (flag == "-c" || flag == "-lc")
}

// typedStart matches a script up to the here-document's first line. The directory is one
// that needs no expansion, so that no shell is needed to know it.
var typedStart = sync.OnceValue(func() *regexp.Regexp {
	const (
		dir     = `(?:'([^']+)'|"([^"$\x60\\]+)"|([\pL\pN_./][\pL\pN_./+@,:=-]*))`
		cd      = `(?:cd[ \t]+` + dir + `[ \t]*(?:&&|;|\n)\s*)?`
		program = `apply_?patch`
		here    = `[ \t]*<<(-?)[ \t]*['"\\]?([\w.-]+)['"]?[ \t]*`
	)
	return regexp.MustCompile(`^\s*` + cd + `(?:` + program + here + `|cat` + here + `\|[ \t]*` + program + `[ \t]*)\r?\n`)
})

// parseTypedPatch takes the here-document as it is written, quoted or not, as Codex does.
// A script that does anything after it is left to the shell.
func parseTypedPatch(script string) (typed typedPatch, ok bool) {
	found := typedStart().FindStringSubmatch(script)
	if found == nil {
		return typed, false
	}
	typed.cd = found[1] + found[2] + found[3]
	dropsTabs := found[4]+found[6] != ""
	delimiter := found[5] + found[7]
	rest := script[len(found[0]):]
	var body strings.Builder
	for line := range strings.Lines(rest) {
		rest = rest[len(line):]
		if dropsTabs {
			line = strings.TrimLeft(line, "\t")
		}
		if strings.TrimRight(line, "\r\n") == delimiter {
			break
		}
		body.WriteString(line)
	}
	typed.patch = body.String()
	return typed, strings.TrimSpace(rest) == ""
}
