package dialect

import (
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/tool"
)

// otherNames maps the tools of Claude Code, Codex, Gemini CLI, Cursor, OpenCode, pi and
// Loom to ours. Their arguments are the habits of our tool.
var otherNames = invert(map[string][]string{
	"read_file":   {"Read", "read", "view", "view_image"},
	"write_file":  {"Write", "write", "create_file"},
	"edit_file":   {"Edit", "edit", "MultiEdit", "multiedit", "replace", "str_replace", "search_replace"},
	"apply_patch": {"applypatch", "ApplyPatch"},
	"list_files":  {"Glob", "glob", "find", "LS", "ls", "list_dir", "list_directory"},
	"grep":        {"Grep", "grep_files", "grep_search", "search_file_content"},
	"bash": {
		"Bash", "Shell", "shell", "shell_command", "exec_command", "local_shell", "container.exec",
		"run_shell_command", "run_terminal_cmd", "execute_bash",
	},
	"job":        {"write_stdin", "BashOutput", "TaskOutput", "KillShell", "KillBash", "TaskStop"},
	"web_search": {"WebSearch", "websearch", "google_web_search", "web_search_google", "web_search_serper"},
	"web_fetch":  {"WebFetch", "webfetch"},
})

func invert(others map[string][]string) map[string]string {
	ours := make(map[string]string)
	for name, list := range others {
		for _, other := range list {
			ours[other] = name
		}
	}
	return ours
}

// jobCall adds the action, which other agents say with the tool's name.
func jobCall(call tool.Call, asked string) tool.Call {
	given, ok := fieldsOf(call)
	if !ok {
		return call
	}
	action := "stop"
	switch asked {
	case "BashOutput":
		action = "output"
	case "TaskOutput":
		action = "wait"
		if block := given.take("block"); block != nil && !habit.IsTrue(block) {
			action = "output"
		}
	case "write_stdin": // with nothing to write, it waits
		action = "input"
		if habit.Text(given["chars"]) == "" {
			action = "wait"
		}
	}
	given.set("action", action)
	return given.to("job", call)
}

// Knows reports whether a name is that of another agent's tool, which a toolset takes.
func Knows(name string) bool { return otherNames[name] != "" || isEditorName(name) }
