package builtin

import (
	"encoding/json"

	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
)

func (listFilesInput) Habits() []args.Habit {
	return []args.Habit{
		habit.Rename(habit.Path,
			habit.Of("path", "root", "dir_path", "directory", "target_directory", "relative_workspace_path"),
			habit.Of("pattern", "glob", "glob_pattern"),
			habit.Of("limit", "max_results")),
		habit.On("depth", func(o *args.Object, depth json.RawMessage) error {
			if n, _ := habit.Number(depth); n > 1 && !args.Given(o.Fields["recursive"]) {
				o.Fields["recursive"] = habit.JSON(true)
			}
			return habit.Set(o, "max_depth", depth, "depth")
		}),
		habit.IgnoreAloud("ignore", "narrow the listing with pattern."),
		habit.Ignore("explanation"),
	}
}
