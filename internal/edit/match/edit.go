package match

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

// Edit replaces Old by New. An empty Old appends.
type Edit struct {
	Old, New string
	All      bool
	// After, if set, is the number of the line that New is inserted after, or 0 for the top.
	After *int
}

// Report says how an edit was applied.
type Report struct {
	Rung  Rung
	Line  int // of the first replacement
	Count int
	// Warning is set when the result may not be what was meant.
	Warning string
}

// Apply makes the edits in order, each to the result of the last, and leaves
// text as it is. The result is a copy if there is an edit, and may not grow past
// limit bytes.
func Apply(ctx context.Context, text []byte, edits []Edit, limit int) ([]byte, []Report, error) {
	doc := &document{text: text, limit: limit}
	for _, e := range edits {
		doc.room = min(doc.room+2*len(e.New), limit)
	}
	reports := make([]Report, len(edits))
	run := 0 // where the replacements that start at edit i end
	for i := 0; i < len(edits); {
		if i >= run {
			run = i + replacements(edits[i:])
		}
		if worthSifting(run-i, i > 0 && reports[i-1].Rung > LineEndings) {
			done, err := doc.applySifted(ctx, edits[i:run], reports[i:])
			if err != nil {
				return nil, nil, err
			}
			i += done
			if i == len(edits) {
				break
			}
		}
		err := ctx.Err()
		if err == nil {
			reports[i], err = doc.apply(edits[i])
		}
		if err != nil {
			return nil, nil, inEdit(i, len(edits), err)
		}
		i++
	}
	return doc.text, reports, nil
}

func inEdit(i, count int, err error) error {
	failure := fault.From(err)
	if count > 1 {
		which := fmt.Sprintf("This is edit %d of %d; none was applied. ", i+1, count)
		failure.Hint = strings.TrimSpace(which + failure.Hint)
	}
	return failure
}

// maxEditLines bounds the memory of an edit, in which a line costs far more than its bytes.
const maxEditLines = 1_000_000

// document is the text so far. It is copied once, by the first change.
type document struct {
	text  []byte
	owned bool
	spare []byte // an earlier copy, for replace_all to write in
	room  int    // what the edits are likely to add
	limit int
	// spliced is the span that the last edit replaced.
	spliced span

	// These are set if text is only a digest: see siftedText.
	numberOf       func(at int) int
	holdsElsewhere func(Edit, span) bool
}

func (d *document) lineNumber(at int) int {
	if d.numberOf != nil {
		return d.numberOf(at)
	}
	return lineNumber(d.text, at)
}

func (d *document) apply(e Edit) (Report, error) {
	if e.After != nil {
		return d.insert(*e.After, e)
	}
	if e.Old == "" {
		end := span{len(d.text), len(d.text)}
		return d.splice(end, d.exactText(end, e), Exact)
	}
	if max(strings.Count(e.Old, "\n"), strings.Count(e.New, "\n")) > maxEditLines {
		return Report{}, fault.New(fault.TooLarge, "The edit has more than %d lines", maxEditLines).
			WithHint("Make it in parts, or use write_file.")
	}
	if e.All {
		return d.replaceAll(e)
	}
	old, added := bodies(e.Old), bodies(e.New)
	whole := &block{lines: old, added: added}
	ended := len(old) > 1 && old[len(old)-1] == ""
	if ended {
		whole.lines = old[:len(old)-1]
	}
	for rung := Exact; rung <= Typography; rung++ {
		found := d.find(e.Old, whole, ended, rung)
		switch {
		case found.count > 1:
			return Report{}, d.ambiguous(found, rung, whole.gaveUp)
		case whole.gaveUp:
			return Report{}, fault.New(fault.Invalid, "old_str not found: %s", quote(e.Old)).
				WithHint("Too many places resemble it. Copy it with the file's own indentation.")
		case found.count == 0:
			continue
		}
		at := found.first[0]
		if rung == Exact {
			replacement := d.exactText(at.span, e)
			suspect := losesIndentation(d.text, at.start, added)
			report, err := d.splice(at.span, replacement, rung)
			if suspect && err == nil {
				report.Warning = "old_str began after a line's indentation, and new lines are indented less than that line. " +
					"Check the result:\n" + numbered(d.text, lineStart(d.text, at.start), len(added)+1, report.Line)
			}
			return report, err
		}
		if err := refuseReindent(d.text, at, old, added); err != nil {
			return Report{}, err
		}
		if rung > LineEndings {
			if start, ok := d.editApplied(e, at.span, rung); ok {
				return Report{}, appliedAlready(d.text, start, at.start, rung)
			}
		}
		replacement, lastEnding, err := rewrite(d.text, at, align(old, added), rung, false)
		if err != nil {
			return Report{}, err
		}
		replacement = replacement[:len(replacement)-lastEnding]
		if ended && d.text[at.end-1] != '\n' {
			// The file has no final newline, though the edit took it to have one.
			if rest, ok := bytes.CutSuffix(replacement, []byte("\n")); ok {
				replacement = bytes.TrimSuffix(rest, []byte("\r"))
			}
		}
		return d.splice(at.span, replacement, rung)
	}
	return Report{}, notFound(d.text, e)
}

// insert puts the new text after a line, as whole lines.
func (d *document) insert(after int, e Edit) (Report, error) {
	if e.Old != "" {
		return Report{}, fault.New(fault.Invalid, "Both insert_line and old_str are given").WithHint("Give only one.")
	}
	if after > 0 && linesOn(d.text, 0, after-1) == len(d.text) {
		count := lineNumber(d.text, max(len(d.text)-1, 0)) * min(len(d.text), 1)
		return Report{}, fault.New(fault.Invalid, "insert_line is %d, but the file has %s", after, words.Count(count, "line")).
			WithHint("Give a number from 0, which is the top, to %d.", count)
	}
	at := linesOn(d.text, 0, after)
	ending := "\n"
	if strings.Contains(e.New, "\r") { // such a text is written as it is
		ending = cmp.Or(endingAt(d.text, at), ending)
	}
	switch {
	case at > 0 && d.text[at-1] != '\n': // after a last line that has no ending
		e.New = ending + e.New
	case !strings.HasSuffix(e.New, "\n"):
		e.New += ending
	}
	report, err := d.splice(span{at, at}, d.exactText(span{at, at}, e), Exact)
	report.Line = after + 1
	return report, err
}

// find returns the places of old on one rung. Whole lines are returned without
// their last ending unless old has one.
func (d *document) find(old string, whole *block, ended bool, rung Rung) (found places) {
	if rung <= LineEndings {
		return gatherSpans(occurrences(d.text, old, rung))
	}
	if !isBlank(old) {
		found = gatherFits(whole.fits(d.text, 0, len(d.text), rung))
	}
	for i, f := range found.first {
		if !ended {
			found.first[i].end = lineAt(d.text, lineStart(d.text, f.end-1)).end
		}
	}
	if rung == Typography && found.count <= 1 {
		// Quotes and dashes, unlike whitespace, are forgiven inside a line too.
		wholeLines := found.first
		for s := range occurrences(d.text, old, rung) {
			if len(wholeLines) != 1 || s.start < wholeLines[0].start || s.end > wholeLines[0].end {
				found.add(fit{span: s})
			}
		}
	}
	return found
}

// exactText returns the new text with the line ending of the place it goes to.
func (d *document) exactText(at span, e Edit) []byte {
	if !strings.Contains(e.New, "\n") || strings.Contains(e.Old, "\r") || strings.Contains(e.New, "\r") {
		return []byte(e.New)
	}
	return []byte(withEnding(e.New, endingAt(d.text, at.start)))
}

func (d *document) splice(at span, replacement []byte, rung Rung) (Report, error) {
	if len(d.text)+len(replacement)-(at.end-at.start) > d.limit {
		return Report{}, tooLarge(d.limit)
	}
	report := Report{Rung: rung, Line: d.lineNumber(at.start), Count: 1}
	d.spliced = at
	if !d.owned {
		d.text = append(make([]byte, 0, len(d.text)+d.room), d.text...)
		d.owned = true
	}
	d.text = slices.Replace(d.text, at.start, at.end, replacement...)
	return report, nil
}

func tooLarge(limit int) error {
	return fault.New(fault.TooLarge, "The result would be larger than %s", words.Size(int64(limit))).
		WithHint("Change a file of this size with a command.")
}

func (d *document) replaceAll(e Edit) (Report, error) {
	var report Report
	script := align(bodies(e.Old), bodies(e.New))
	out := slices.Grow(d.spare[:0], min(len(d.text)+growth(d.text, e), d.limit)+d.room)
	done := 0
	lineEnd := -1
	var exact []byte // the replacement on the line that ends at lineEnd
	for at := range replaceable(d.text, e.Old) {
		if at.start < done {
			continue
		}
		report.Count++
		if report.Count == 1 {
			report.Line = lineNumber(d.text, at.start)
		}
		out = append(out, d.text[done:at.start]...)
		done = at.end
		if string(d.text[at.start:at.end]) == e.Old {
			if at.start >= lineEnd {
				exact = d.exactText(at, e)
				lineEnd = lineAt(d.text, at.start).next
			}
			out = append(out, exact...)
		} else {
			replacement, lastEnding, err := rewrite(d.text, fit{span: at}, script, LineEndings, false)
			if err != nil {
				return report, err
			}
			out = append(out, replacement[:len(replacement)-lastEnding]...)
			report.Rung = LineEndings
		}
		if len(out) > d.limit {
			return report, tooLarge(d.limit)
		}
	}
	if report.Count == 0 {
		return report, notFound(d.text, e)
	}
	if len(out)+len(d.text)-done > d.limit {
		return report, tooLarge(d.limit)
	}
	if d.owned {
		d.spare = d.text
	}
	d.text = append(out, d.text[done:]...)
	d.owned = true
	return report, nil
}

// growth estimates what replace_all adds, so that its buffer need not be moved.
func growth(text []byte, e Edit) int {
	each := len(withEnding(e.New, "\r\n")) - len(withEnding(e.Old, "\r\n"))
	each = max(each, len(e.New)-len(e.Old))
	if each <= 0 {
		return 0
	}
	longest := slices.MaxFunc(bodies(e.Old), func(a, b string) int { return len(a) - len(b) })
	return each * bytes.Count(text, []byte(cmp.Or(longest, "\n")))
}

// replaceable yields the exact and the line_endings occurrences together.
func replaceable(text []byte, old string) func(func(span) bool) {
	if !strings.Contains(old, "\n") {
		return occurrences(text, old, Exact)
	}
	return occurrences(text, old, LineEndings)
}

// losesIndentation reports whether an exact match at start probably came from
// a dedented snippet, whose later lines will now stand too far left.
func losesIndentation(text []byte, start int, added []string) bool {
	l := lineAt(text, lineStart(text, start))
	indent := indentOf(text[l.start:l.end])
	if start == l.start || start > l.start+len(indent) {
		return false
	}
	return slices.ContainsFunc(added[1:], func(body string) bool {
		return !isBlank(body) && columns(indentOf(body), 8) < columns(string(indent), 8)
	})
}

func (d *document) ambiguous(found places, rung Rung, gaveUp bool) error {
	if rung <= LineEndings {
		return fault.New(fault.Invalid, "old_str found %d times, use replace_all", found.count).
			WithHint("It is at %s. To change one, add the text around it until it is unique.", found.lineList(d.text))
	}
	times := fmt.Sprint(found.count)
	if gaveUp {
		times = "at least " + times
	}
	ignored := strings.ReplaceAll(rung.String(), "_", " ")
	return fault.New(fault.Invalid, "old_str found %s times when %s is ignored, and never exactly", times, ignored).
		WithHint("It is at %s. Copy it exactly, with a neighbouring line that makes it unique.", found.lineList(d.text))
}

func (p places) lineList(text []byte) string {
	slices.SortFunc(p.first, func(a, b fit) int { return a.start - b.start })
	var numbers []string
	n := 1
	counted := 0
	for _, f := range p.first {
		n += bytes.Count(text[counted:f.start], []byte("\n"))
		counted = f.start
		numbers = append(numbers, fmt.Sprint(n))
	}
	list := "line " + numbers[0]
	numbers = slices.Compact(numbers)
	if len(numbers) > 1 {
		list = "lines " + strings.Join(numbers, ", ")
	}
	if more := p.count - len(p.first); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}
