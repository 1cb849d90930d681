package builtin

import (
	"encoding/json"
	"strconv"
	"strings"

	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
)

func (readFileInput) Habits() []args.Habit {
	return []args.Habit{
		habit.On("should_read_entire_file", dropRange),
		habit.Rename(habit.Path,
			habit.Of("path", "absolute_path", "target_file"),
			habit.Of("offset", "start_line", "start_line_one_indexed")),
		habit.On("view_range", viewRange),
		lastLine("end_line"),
		lastLine("end_line_one_indexed_inclusive"),
		habit.On("pages", pageRange),
		habit.Ignore("detail", "explanation"),
	}
}

// dropRange is for Cursor, which sends a range even when it asks for the whole file.
func dropRange(o *args.Object, whole json.RawMessage) error {
	if habit.IsTrue(whole) {
		delete(o.Fields, "start_line_one_indexed")
		delete(o.Fields, "end_line_one_indexed_inclusive")
	}
	return nil
}

func lastLine(name string) args.Habit {
	return habit.On(name, func(o *args.Object, value json.RawMessage) error {
		last, ok := habit.Number(value)
		if !ok {
			return args.Refuse("%s must be a number", name).WithHint("Or use offset and limit.")
		}
		first, _ := habit.Number(o.Fields["offset"])
		return readUpTo(o, max(first, 1), last, name)
	})
}

// pageRange takes Claude Code's pages of a PDF, such as "3" or "10-20". The end of the
// range is not needed: a read gives the pages that fit, and says how to go on.
func pageRange(o *args.Object, value json.RawMessage) error {
	pages := strings.Trim(string(value), `" `)
	if pages == "" {
		return nil
	}
	start, _, _ := strings.Cut(pages, "-")
	first, err := strconv.Atoi(strings.TrimSpace(start))
	if err != nil || strings.Contains(pages, ",") {
		return args.Refuse("pages must be one page or one range, such as 10-20").WithHint("Or give the first page as page.")
	}
	return habit.Set(o, "page", habit.JSON(first), "pages")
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
