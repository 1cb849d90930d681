package modelapi

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/dialect"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/tool"
)

const trainedSuffix = "+trained"

// Trained returns the format that declares the provider's own tools, which its models are
// trained on, in place of the built-in tools that do the same:
//
//	Anthropic        the text editor for read_file, write_file and edit_file; its bash for bash
//	OpenAIResponses  apply_patch for apply_patch, write_file and edit_file; shell for bash
//
// The other formats have none, and stay as they are. A loomtools.Toolset runs calls to
// these tools in either format, with one difference: only in the trained one do the
// directory and the exported variables of Anthropic's bash last from call to call.
func (f Format) Trained() Format {
	if f == Anthropic || f == OpenAIResponses {
		return f + trainedSuffix
	}
	return f
}

// plain undoes Trained.
func (f Format) plain() Format {
	if plain := Format(strings.TrimSuffix(string(f), trainedSuffix)); plain.Trained() == f {
		return plain
	}
	return f
}

// shape is a provider's tool.
type shape struct {
	declaration object
	// needs are the tools that it runs on. It replaces those, and the ones in also.
	needs, also []string
}

func (f Format) shapes() []shape {
	switch f {
	case Anthropic.Trained():
		return []shape{
			{declaration: object{"type": dialect.LastingBash, "name": "bash"}, needs: []string{"bash"}},
			{
				declaration: object{"type": "text_editor_20250728", "name": dialect.Editor},
				needs:       []string{"read_file", "write_file", "edit_file"},
			},
		}
	case OpenAIResponses.Trained():
		return []shape{
			{declaration: object{"type": "shell"}, needs: []string{"bash"}},
			{
				declaration: object{"type": "apply_patch"},
				needs:       []string{"apply_patch"},
				also:        []string{"write_file", "edit_file"},
			},
		}
	default:
		return nil
	}
}

// declareTrained returns the shapes that the tools on offer can serve, and the tools that are left.
func (f Format) declareTrained(definitions []tool.Definition) (declared []any, rest []tool.Definition) {
	offered := func(name string) bool {
		return slices.ContainsFunc(definitions, func(d tool.Definition) bool { return d.Name == name })
	}
	lacking := func(name string) bool { return !offered(name) }
	var replaced []string
	for _, s := range f.shapes() {
		takenByCustom := s.declaration["name"] == dialect.Editor && offered(dialect.Editor)
		if !takenByCustom && !slices.ContainsFunc(s.needs, lacking) {
			declared = append(declared, s.declaration)
			replaced = slices.Concat(replaced, s.needs, s.also)
		}
	}
	isReplaced := func(d tool.Definition) bool { return slices.Contains(replaced, d.Name) }
	return declared, slices.DeleteFunc(slices.Clone(definitions), isReplaced)
}

// responsesCall reads an output item of OpenAI's Responses.
func responsesCall(w *wireCall) tool.Call {
	call := tool.Call{ID: w.CallID, Form: w.Type}
	switch w.Type {
	case dialect.CustomCall:
		return customCall(w.CallID, w)
	case dialect.PatchCall:
		call.Name = "apply_patch"
		call.Arguments, call.Err = patchArguments(w.Operation)
	case dialect.ShellCall:
		call.Name = "bash"
		call.Arguments = habit.JSON(w.Action)
	case dialect.LocalShellCall:
		call.ID = cmp.Or(w.CallID, w.ID)
		call.Name = "bash"
		delete(w.Action, "type") // it is always exec
		call.Arguments = habit.JSON(w.Action)
	default:
		return tool.Call{ID: w.CallID, Name: w.Name, Arguments: w.Arguments}
	}
	return call
}

// customCall reads a call whose input is free text.
func customCall(id string, w *wireCall) tool.Call {
	return tool.Call{ID: id, Name: w.Name, Arguments: habit.JSON(object{"input": w.Input}), Form: dialect.CustomCall}
}

// patchArguments writes an operation on one file as a patch.
func patchArguments(raw json.RawMessage) (json.RawMessage, error) {
	// Decoding would hide broken text from the registry's check.
	if _, err := args.Unwrap(raw); err != nil {
		return nil, err
	}
	var operation struct{ Type, Path, Diff string }
	err := json.Unmarshal(raw, &operation)
	verb := map[string]string{"create_file": "Add", "update_file": "Update", "delete_file": "Delete"}[operation.Type]
	if err != nil || verb == "" {
		return nil, fault.New(fault.Invalid, "The operation is missing or unknown").
			WithHint("Give {type, path, diff}, where type is create_file, update_file or delete_file.")
	}
	if strings.ContainsAny(operation.Path, "\r\n") || strings.TrimSpace(operation.Path) != operation.Path {
		return nil, fault.New(fault.Invalid, "A patch cannot name %.200q", operation.Path).WithHint("Use the shell.")
	}
	diff := strings.TrimSuffix(strings.TrimSuffix(operation.Diff, "\n"), "\n*** End Patch")
	if verb == "Delete" {
		diff = ""
	}
	for line := range strings.Lines(diff) {
		// Such a line would start another file, which the operation does not name.
		if strings.HasPrefix(line, "***") && strings.TrimSpace(line) != "*** End of File" {
			return nil, fault.New(fault.Invalid, "The diff has the line %.100q", strings.TrimSpace(line)).
				WithHint("Give only the chunks of this one file.")
		}
	}
	patch := "*** Begin Patch\n*** " + verb + " File: " + operation.Path + "\n" + diff + "\n*** End Patch\n"
	return habit.JSON(object{"patch": patch}), nil
}

// trainedResult answers an item of Responses that is not a function call, or returns nil.
func trainedResult(o tool.Outcome) object {
	result := object{"type": o.Form + "_output", "call_id": o.ID, "output": o.Text}
	switch o.Form {
	case dialect.PatchCall:
		result["status"] = "completed"
		if !o.OK() {
			result["status"] = "failed"
		}
	case dialect.ShellCall:
		addShellOutput(result, o)
	case dialect.LocalShellCall:
		result["id"] = o.ID // the SDKs call it id, and the guide call_id
	default:
		return nil
	}
	return result
}

func addShellOutput(result object, o tool.Outcome) {
	var ran dialect.ShellResult
	if o.Decode(&ran) != nil || len(ran.Commands) == 0 {
		ran.Commands = []dialect.ShellOutput{{Stderr: o.Text, ExitCode: 1}}
	}
	var outputs []object
	for _, c := range ran.Commands {
		outcome := object{"type": "exit", "exit_code": c.ExitCode}
		if c.TimedOut {
			outcome = object{"type": "timeout"}
		}
		outputs = append(outputs, object{"stdout": c.Stdout, "stderr": c.Stderr, "outcome": outcome})
	}
	result["output"] = outputs
	if ran.MaxOutputLength > 0 {
		result["max_output_length"] = ran.MaxOutputLength
	}
}

// salvageForm finds the type of an item that cannot be read, since the provider refuses
// an answer of another type.
func salvageForm(data []byte) string {
	const searched = 512
	ends := string(data[:min(len(data), searched)]) + string(data[max(len(data)-searched, 0):])
	for _, form := range []string{dialect.PatchCall, dialect.ShellCall, dialect.LocalShellCall, dialect.CustomCall} {
		if strings.Contains(ends, `"`+form+`"`) {
			return form
		}
	}
	return ""
}
