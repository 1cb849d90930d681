// Package cells applies edits to a notebook. An edit is first looked for in the
// cells' sources, as they read, and then in the file's JSON. It does no I/O.
package cells

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/notebook"
	"example.com/loomtools/internal/edit/match"
)

// HowToAdd tells a model how to add a cell.
const HowToAdd = `To add a cell, put a line "[new code cell]" or "[new markdown cell]" in new_str: ` +
	`what follows it becomes the cell. An empty old_str adds it at the end.`

// Report says how an edit was applied.
type Report struct {
	match.Report
	// Cell is the number of the cell, from 1, whose lines Line counts. It is 0 for an edit to the JSON.
	Cell int
	// Added is how many cells the edit made.
	Added int
}

// Apply is match.Apply for a parsed notebook, whose bytes are data. The result is
// a notebook too.
func Apply(ctx context.Context, book *notebook.Notebook, data []byte, edits []match.Edit, limit int) ([]byte, []Report, error) {
	e := &editor{data: data, book: book, drafts: book.Drafts(), limit: limit}
	reports := make([]Report, len(edits))
	for i, edit := range edits {
		var err error
		reports[i], err = e.apply(ctx, edit)
		if err != nil && len(edits) > 1 {
			failure := fault.From(err)
			return nil, nil, failure.WithHint("This is edit %d of %d; none was applied. %s", i+1, len(edits), failure.Hint)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if e.broken != nil {
		return nil, nil, fault.New(fault.Invalid, "The file would no longer be a notebook: %w", e.broken).
			WithHint("Text outside the cells' sources is edited as JSON, so escape quotes and line endings there. %s", HowToAdd)
	}
	if len(e.bytes()) > limit {
		return nil, nil, tooLarge(limit)
	}
	return e.bytes(), reports, nil
}

func tooLarge(limit int) error {
	return fault.New(fault.TooLarge, "The result would be larger than %s", words.Size(int64(limit))).
		WithHint("Change a file of this size with a command.")
}

// editor is the notebook so far.
type editor struct {
	data   []byte
	book   *notebook.Notebook // of data
	drafts []notebook.Draft   // its cells, with the changes that data does not have yet
	edited []byte             // data with those changes, if that has been worked out
	dirty  bool
	grown  int   // what the drafts have gained
	broken error // why data is no notebook, between two edits to its JSON
	limit  int
}

func (e *editor) bytes() []byte {
	if !e.dirty {
		return e.data
	}
	if e.edited == nil {
		e.edited = e.book.Write(e.drafts)
	}
	return e.edited
}

func (e *editor) apply(ctx context.Context, edit match.Edit) (Report, error) {
	if err := ctx.Err(); err != nil {
		return Report{}, err
	}
	if e.broken != nil {
		return e.inJSON(ctx, edit)
	}
	if edit.Old == "" {
		return e.addAtEnd(ctx, edit)
	}
	exact, count := e.holding(edit.Old)
	switch {
	case count > 0 && writesJSON(edit) && bytes.Contains(e.bytes(), []byte(edit.Old)):
		return e.inJSON(ctx, edit)
	case count > 1 && !edit.All:
		return Report{}, fault.New(fault.Invalid, "old_str found %d times, use replace_all", count).
			WithHint("It is in %s. To change one, add the text around it until it is unique.", cellList(exact))
	case count > 0:
		return e.inCells(ctx, exact, edit)
	case bytes.Contains(e.bytes(), []byte(edit.Old)):
		return e.inJSON(ctx, edit)
	}
	return e.forgiving(ctx, edit)
}

// writesJSON reports whether new text unmistakably goes from one string of a list to the next.
func writesJSON(edit match.Edit) bool {
	_, after, found := strings.Cut(strings.ReplaceAll(edit.New, "\r", ""), `\n",`+"\n")
	return found && strings.HasPrefix(strings.TrimLeft(after, " \t"), `"`) && !strings.Contains(edit.Old, "\n")
}

// holding returns the cells whose sources hold a text, and how often they do.
func (e *editor) holding(text string) (indexes []int, count int) {
	for i, draft := range e.drafts {
		if n := strings.Count(draft.Source, text); n > 0 {
			indexes = append(indexes, i)
			count += n
		}
	}
	return indexes, count
}

func cellList(indexes []int) string {
	var numbers []string
	for _, i := range indexes {
		numbers = append(numbers, fmt.Sprint(i+1))
	}
	if len(numbers) == 1 {
		return "cell " + numbers[0]
	}
	return "cells " + words.List(numbers, 10)
}

// inCells makes an edit in each of the given cells.
func (e *editor) inCells(ctx context.Context, indexes []int, edit match.Edit) (Report, error) {
	var total Report
	// Going backwards keeps the indexes true while cells are added.
	for _, i := range slices.Backward(indexes) {
		old := e.drafts[i]
		source, reports, err := match.Apply(ctx, []byte(old.Source), []match.Edit{edit}, e.limit)
		if err != nil {
			return Report{}, fault.Prefix(fmt.Sprintf("Cell %d", i+1), err)
		}
		e.grown += len(source) - len(old.Source)
		if len(e.data)+e.grown > e.limit {
			return Report{}, tooLarge(e.limit)
		}
		changed := divide(old, string(source), edit.New)
		e.setDrafts(slices.Replace(e.drafts, i, i+1, changed...))
		count := total.Count + reports[0].Count
		total = Report{Report: reports[0], Cell: i + 1, Added: total.Added + len(changed) - 1}
		total.Count = count
	}
	if strings.Contains(edit.New, `\"`) && !strings.Contains(edit.Old, `\"`) && total.Warning == "" {
		total.Warning = `new_str went into the cell as it reads, so its \" stays a backslash and a quote.`
	}
	return total, nil
}

func (e *editor) setDrafts(drafts []notebook.Draft) {
	e.drafts = drafts
	e.edited = nil
	e.dirty = true
}

// inJSON makes an edit to the file as text.
func (e *editor) inJSON(ctx context.Context, edit match.Edit) (Report, error) {
	data, reports, err := match.Apply(ctx, e.bytes(), []match.Edit{edit}, e.limit)
	if err != nil {
		return Report{}, err
	}
	*e = editor{data: data, limit: e.limit}
	e.book, e.broken = notebook.Parse(ctx, data)
	if e.broken == nil {
		e.drafts = e.book.Drafts()
	}
	return Report{Report: reports[0]}, ctx.Err()
}

// Appends reports whether an edit does nothing but add cells at the end.
func Appends(edit match.Edit) bool { return len(appended(edit)) > 0 }

func appended(edit match.Edit) []notebook.Draft {
	before, added := split(strings.TrimRight(edit.New, "\r\n"))
	if edit.Old != "" || strings.TrimSpace(before) != "" {
		return nil
	}
	return added
}

func (e *editor) addAtEnd(ctx context.Context, edit match.Edit) (Report, error) {
	added := appended(edit)
	if len(added) == 0 {
		return e.inJSON(ctx, edit)
	}
	report := Report{Report: match.Report{Line: 1, Count: 1}, Cell: len(e.drafts) + 1, Added: len(added)}
	e.setDrafts(append(e.drafts, added...))
	return report, nil
}

// forgiving makes an edit whose old text is nowhere exactly.
func (e *editor) forgiving(ctx context.Context, edit match.Edit) (Report, error) {
	var fitting []int
	best := match.Typography
	likely := e.mostAlike(edit.Old)
	for _, i := range likely {
		_, reports, err := match.Apply(ctx, []byte(e.drafts[i].Source), []match.Edit{edit}, e.limit)
		switch {
		case errors.Is(err, match.ErrNotFound):
		case err != nil:
			return Report{}, fault.Prefix(fmt.Sprintf("Cell %d", i+1), err)
		case reports[0].Rung < best:
			best = reports[0].Rung
			fitting = []int{i}
		case reports[0].Rung == best:
			fitting = append(fitting, i)
		}
	}
	slices.Sort(fitting)
	switch {
	case len(fitting) > 1 && !edit.All:
		return Report{}, fault.New(fault.Invalid, "old_str fits %s when %s is forgiven, and none exactly", cellList(fitting), best).
			WithHint("Copy it exactly, with a neighbouring line that makes it unique.")
	case len(fitting) > 0:
		return e.inCells(ctx, fitting, edit)
	}
	report, err := e.inJSON(ctx, edit)
	if errors.Is(err, match.ErrNotFound) && quotesHeading(edit.Old) {
		return Report{}, fault.New(fault.Invalid, "old_str has a cell's heading, which is not in the file").
			WithHint("Give only text of one cell's source. %s", HowToAdd)
	}
	looksLikeJSON := strings.Contains(edit.Old, `\n"`) || strings.Contains(edit.Old, `": `)
	if !errors.Is(err, match.ErrNotFound) || looksLikeJSON || len(likely) == 0 {
		return report, err
	}
	// The likeliest cell gives the most useful error.
	_, err = e.inCells(ctx, likely[:1], edit)
	failure := fault.From(err)
	return Report{}, failure.WithHint("%s", strings.TrimSpace("No other cell has it, and an edit must lie within one cell. "+failure.Hint))
}

// quotesHeading reports whether a text has a line such as "[cell 2: code]", which only read_file shows.
func quotesHeading(text string) bool {
	return strings.HasPrefix(text, "[cell ") || strings.Contains(text, "\n[cell ")
}

// mostAlike returns the cells that could hold a text if its spaces and punctuation
// were forgiven, since they have all its words. Failing that, it returns the cell
// that has the most of them.
func (e *editor) mostAlike(text string) (indexes []int) {
	const mostWords = 50
	isWordless := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	wanted := strings.FieldsFunc(text, isWordless)
	wanted = wanted[:min(len(wanted), mostWords)]
	best, bestScore := 0, 0
	for i, draft := range e.drafts {
		score := 0
		for _, word := range wanted {
			if strings.Contains(draft.Source, word) {
				score++
			}
		}
		if score == len(wanted) {
			indexes = append(indexes, i)
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	if indexes == nil && bestScore > 0 {
		return []int{best}
	}
	return indexes
}
