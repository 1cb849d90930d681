package doctor

import (
	"context"

	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/sandbox"
)

// Undo says what can be undone of a command's changes.
type Undo struct {
	// Supervised means that each write is heard before it happens.
	Supervised bool   `json:"supervised"`
	Covers     string `json:"covers"`
}

// DescribeUndo asks the sandbox whether it has a supervisor.
func DescribeUndo(ctx context.Context, s *sandbox.Sandbox, hasHistory bool) Undo {
	switch {
	case !hasHistory:
		return Undo{Covers: "Nothing can be undone, since --no-history is set."}
	case (*box.Box)(s).Hears(ctx):
		return Undo{Supervised: true, Covers: "Each write is heard before it happens. Undo covers what a command changes " +
			"in the workspace, with ignored files and .git, and leaves what others do meanwhile. docs/undo.md has the exceptions."}
	}
	return Undo{Covers: "There is no supervisor, so files are copied beforehand. Undo covers .git, the files that git shows up to " +
		"64 MiB, and ignored files up to 1 MiB outside build output. What others save during a command counts as the command's."}
}
