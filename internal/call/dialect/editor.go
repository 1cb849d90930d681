package dialect

import (
	"encoding/json"

	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/tool"
)

// Editor is the name of Anthropic's text editor.
const Editor = "str_replace_based_edit_tool"

func isEditorName(name string) bool { return name == Editor || name == "str_replace_editor" }

func (t *Translator) isEditor(name string) bool {
	if !isEditorName(name) {
		return false
	}
	_, isCustom := t.Find(name)
	return !isCustom
}

// editorFields belong to one command each. Models send the others' too, empty.
var editorFields = []string{"view_range", "file_text", "old_str", "new_str", "insert_line", "insert_text"}

// editor picks the tool by the command. Any field that it does not know is passed on, so
// that the model can follow a hint such as "pass overwrite=true".
func (t *Translator) editor(call tool.Call) tool.Call {
	given, _ := fieldsOf(call)
	for _, name := range editorFields {
		if !args.Given(given[name]) {
			delete(given, name)
		}
	}
	switch habit.Text(given.take("command")) {
	case "view":
		if t.IsDir(habit.Text(given["path"])) {
			given.take("view_range")
			given.set("depth", 2)
			return given.to("list_files", call)
		}
		given.set("line_numbers", true)
		return given.to("read_file", call)
	case "create":
		return given.to("write_file", call)
	case "str_replace":
		if given["new_str"] == nil { // which the editor defines as a deletion
			given.set("new_str", "")
		}
		call = given.to("edit_file", call)
		if string(given["old_str"]) == `""` { // edit_file would append
			return refused(call, args.Refuse("old_str is empty").WithHint("To add text, use insert or create."))
		}
		return call
	case "insert":
		return insertion(call, given)
	case "undo_edit":
		call = given.to("undo", call)
		if habit.Text(given["path"]) == "" { // undo would take back the last call, whatever it was
			return refused(call, args.Refuse("Missing argument: path"))
		}
		return call
	}
	return refused(call, args.Refuse("The editor's command is missing or unknown").
		WithHint("Give a JSON object whose command is view, create, str_replace, insert or undo_edit."))
}

func insertion(call tool.Call, given fields) tool.Call {
	line := given.take("insert_line")
	text := given.take("insert_text", "new_str")
	if _, isNumber := habit.Number(line); !isNumber || text == nil {
		call.Name = "edit_file"
		return refused(call, args.Refuse("insert needs insert_line and insert_text").
			WithHint("The text goes after that line, and 0 is the top."))
	}
	given.set("edits", []fields{{"insert_line": line, "old_str": json.RawMessage(`""`), "new_str": text}})
	return given.to("edit_file", call)
}
