package builtin

import (
	"encoding/json"

	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
)

func (readFileInput) Habits() []args.Habit {
	return []args.Habit{
		habit.Rename(habit.Path, habit.Of("path", "absolute_path", "target_file"), habit.Of("offset", "start_line")),
		habit.On("view_range", viewRange),
		habit.On("end_line", func(o *args.Object, value json.RawMessage) error {
			last, ok := habit.Number(value)
			if !ok {
				return args.Refuse("end_line must be a number").WithHint("Or use offset and limit.")
			}
			first, _ := habit.Number(o.Fields["offset"])
			return readUpTo(o, max(first, 1), last, "end_line")
		}),
		habit.Ignore("detail"),
	}
}

// viewRange takes [first, last], where a last of -1 is the end of the file.
func viewRange(o *args.Object, value json.RawMessage) error {
	var lines []float64
	if !habit.Decode(value, &lines) || len(lines) != 2 && len(lines) != 0 {
		return args.Refuse("view_range must be two line numbers").WithHint("Give [first, last], or [first, -1] for the rest.")
	}
	if len(lines) == 0 {
		return nil
	}
	if err := habit.Set(o, "offset", habit.JSON(lines[0]), "view_range"); err != nil {
		return err
	}
	return readUpTo(o, max(lines[0], 1), lines[1], "view_range")
}

func readUpTo(o *args.Object, first, last float64, from string) error {
	switch {
	case last == -1:
		return nil
	case last < first:
		return args.Refuse("%s ends at line %v, before it starts", from, last).WithHint("Use -1 for the end of the file.")
	}
	return habit.Set(o, "limit", habit.JSON(last-first+1), from)
}
