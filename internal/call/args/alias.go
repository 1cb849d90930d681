package args

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// aliases are the names that other agents' tools have taught models. One holds
// for any tool that has the name it stands for, and not the alias itself.
var aliases = map[string]string{
	"file_path": "path", "filePath": "path",
	"old_string": "old_str", "oldString": "old_str", "oldText": "old_str",
	"new_string": "new_str", "newString": "new_str", "newText": "new_str",
	"replaceAll": "replace_all",
	"cmd":        "command",
	"workdir":    "cwd", "working_dir": "cwd",
	"timeout_ms":        "timeout_secs",
	"run_in_background": "background",
	"input":             "patch",
}

// rename gives each field the name that the schema has for it.
func (c *checker) rename(s *jsonschema.Schema, fields map[string]json.RawMessage, prefix string) error {
	edit := make(map[string]json.RawMessage)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value, meant := fields[key], aliases[key]
		edits := s.Properties["edits"]
		switch {
		case s.Properties[key] != nil:
			continue
		case s.Properties[meant] != nil:
			if key == "timeout_ms" {
				value = toSeconds(value)
			}
			if other := fields[meant]; !given(other) {
				fields[meant] = value
			} else if given(value) && !bytes.Equal(other, value) {
				return Refuse("%s%s and %s%s are the same argument, with different values", prefix, key, prefix, meant).
					WithHint("Give only %s.", meant)
			}
		case edits != nil && edits.Items != nil && (edits.Items.Properties[key] != nil || edits.Items.Properties[meant] != nil):
			if given(value) && given(fields["edits"]) {
				return Refuse("%s stands beside edits", key).WithHint("Put it inside one of the edits.")
			} else if given(value) {
				edit[key] = value
			}
		case key == "description" && s.Properties["command"] != nil && !isOpen(s):
			_ = json.Unmarshal(value, &c.Description) // it is only logged
		default:
			continue
		}
		delete(fields, key)
	}
	if len(edit) > 0 {
		fields["edits"] = quote(edit)
	}
	return nil
}

func given(value json.RawMessage) bool { return value != nil && string(value) != "null" }

// toSeconds leaves what is not a positive number for the check to deal with.
func toSeconds(milliseconds json.RawMessage) json.RawMessage {
	n, err := strconv.ParseFloat(strings.Trim(string(milliseconds), `"`), 64)
	if err != nil || !(n > 0) || math.IsInf(n, 0) {
		return milliseconds
	}
	return json.RawMessage(plainNumber(math.Ceil(n / 1000)))
}
