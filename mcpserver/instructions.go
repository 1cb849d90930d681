package mcpserver

import (
	"strconv"
	"strings"
)

// instructions introduce a workspace's tools. Some clients show a model only these and the
// tools' names until it asks for more. A bare registry has no workspace, and gets none.
func instructions(tools Tools) string {
	workspace, ok := tools.(interface{ Root() string })
	if !ok {
		return ""
	}
	root := workspace.Root()
	if strings.ContainsFunc(root, func(r rune) bool { return !strconv.IsPrint(r) }) {
		root = strconv.Quote(root)
	}
	lines := []string{"These tools work in " + root + ", and paths are relative to it. Prefer them for work there."}
	for _, reason := range []struct{ tool, text string }{
		{"grep", "grep searches quickly, and skips what git ignores."},
		{"edit_file", "edit_file forgives wrong line endings and indentation, and changes nothing around the text it replaces."},
		{"bash", "bash cuts long output to its start, its end and what looks like failures; its description says what it may do."},
		{"undo", "undo takes back what a call did to files."},
	} {
		if _, offered := tools.Lookup(reason.tool); offered {
			lines = append(lines, reason.text)
		}
	}
	return strings.Join(append(lines, "Notes in [brackets] say what was left out, and how to get it."), "\n")
}
