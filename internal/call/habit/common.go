package habit

import "example.com/loomtools/internal/call/args"

// The aliases that built-in tools share with custom ones.
var (
	Path       = Of("path", "file_path", "filePath")
	OldStr     = Of("old_str", "old_string", "oldString", "oldText")
	NewStr     = Of("new_str", "new_string", "newString", "newText")
	ReplaceAll = Of("replace_all", "replaceAll")
	Command    = Of("command", "cmd")
	Cwd        = Of("cwd", "workdir", "working_dir")
	Timeout    = Alias{Name: "timeout_secs", Others: []string{"timeout_ms"}, Convert: ToSeconds}
	Background = Of("background", "run_in_background")
	Patch      = Of("patch", "input")
)

// WorkingDir is every name that the built-in tools take for a command's directory.
var WorkingDir = Of("cwd", "workdir", "working_dir", "working_directory", "directory", "dir_path")

// Common returns the habits of a tool that declares none, as every custom tool is.
// Programs rely on them, and one more could take a field from a tool with an open
// schema, so the list does not change.
func Common() []args.Habit {
	all := []Alias{Path, OldStr, NewStr, ReplaceAll, Command, Cwd, Timeout, Background, Patch}
	return []args.Habit{Rename(all...), Gather("edits", all...), Description}
}
