// Package diff writes unified diffs in time and memory that depend on the size
// of the change, not on the number of lines in the file.
package diff

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
)

const (
	// MaxSize bounds a diff. A longer one ends with Cut.
	MaxSize = 1 << 20
	// Cut marks where a diff stops short.
	Cut = "[The diff is cut here, at 1 MiB.]\n"

	contextLines = 3
	smallRegion  = 2 << 10   // compared line by line at once
	largeRegion  = 256 << 10 // never compared line by line
)

// Files compares two whole files in any encoding. An empty name means that the
// file does not exist on that side.
func Files(oldName, newName string, before, after []byte) string {
	oldText, oldOK := textfile.Readable(before)
	newText, newOK := textfile.Readable(after)
	if (!oldOK || !newOK) && !bytes.Equal(before, after) {
		return fmt.Sprintf("Binary files %s and %s differ\n", label("a/", oldName), label("b/", newName))
	}
	return Texts(oldName, newName, oldText, newText)
}

// Texts compares two UTF-8 texts.
func Texts(oldName, newName string, before, after []byte) string {
	d := differ{a: before, b: after, searchBudget: 8 * (len(before) + len(after))}
	d.compare(change{0, len(before), 0, len(after)})
	if len(d.changes) == 0 && oldName == newName {
		return ""
	}
	d.out = fmt.Appendf(nil, "--- %s\n+++ %s\n", label("a/", oldName), label("b/", newName))
	d.render()
	text := textfile.Lossy(d.out)
	if len(text) > MaxSize {
		text = words.Head(text, MaxSize-len(Cut)-1) + "\n" + Cut
	}
	return text
}

// label writes a name for a --- or +++ line, where a tab ends one with spaces.
func label(side, name string) string {
	if name == "" {
		return "/dev/null"
	}
	quoted := Quote(side + name)
	if quoted[0] != '"' && strings.HasSuffix(name, " ") {
		return quoted + "\t"
	}
	return quoted
}

// Quote writes a name as git does, in C's syntax if it needs any.
func Quote(name string) string {
	odd := func(r rune) bool { return r < ' ' || r == 0x7f || r == '"' || r == '\\' || r == utf8.RuneError }
	if !strings.ContainsFunc(name, odd) && words.Name(name) == name {
		return name
	}
	out := []byte{'"'}
	for _, b := range []byte(name) {
		if i := strings.IndexByte("\t\n\r\"\\", b); i >= 0 {
			out = append(out, '\\', `tnr"\`[i])
		} else if b < ' ' || b >= 0x7f {
			out = fmt.Appendf(out, `\%03o`, b)
		} else {
			out = append(out, b)
		}
	}
	return string(append(out, '"'))
}

// change replaces the whole lines a[a0:a1] by b[b0:b1].
type change struct{ a0, a1, b0, b1 int }

type differ struct {
	a, b         []byte
	changes      []change
	changed      int // bytes in changes, each with a hunk's least overhead
	searchBudget int
	out          []byte
}

// compare finds the changes in a region. A large one is split where both sides
// have the same lines, so that the library only ever sees small ones.
func (d *differ) compare(c change) {
	c = d.trim(c)
	a, b := d.a[c.a0:c.a1], d.b[c.b0:c.b1]
	if len(a)+len(b) == 0 || d.changed > MaxSize {
		return
	}
	if len(a)+len(b) > smallRegion {
		if i, j, ok := d.commonPlace(a, b); ok {
			d.compare(change{c.a0, c.a0 + i, c.b0, c.b0 + j})
			d.compare(change{c.a0 + i, c.a1, c.b0 + j, c.b1})
			return
		}
	}
	if len(a)+len(b) > largeRegion {
		d.add(c)
		return
	}
	oldLines, oldAt := splitLines(a)
	newLines, newAt := splitLines(b)
	for _, e := range lcs.DiffLines(oldLines, newLines) {
		d.add(change{
			a0: c.a0 + oldAt[e.Start], a1: c.a0 + oldAt[e.End],
			b0: c.b0 + newAt[e.ReplStart], b1: c.b0 + newAt[e.ReplEnd],
		})
	}
}

func (d *differ) add(c change) {
	d.changes = append(d.changes, c)
	d.changed += c.a1 - c.a0 + c.b1 - c.b0 + 1
}

// trim drops the lines that both sides start and end with.
func (d *differ) trim(c change) change {
	a, b := d.a[c.a0:c.a1], d.b[c.b0:c.b1]
	if bytes.Equal(a, b) {
		return change{}
	}
	head := bytes.LastIndexByte(a[:commonPrefix(a, b)], '\n') + 1
	a, b = a[head:], b[head:]
	tail := commonSuffix(a, b)
	if !startsLine(a, len(a)-tail) || !startsLine(b, len(b)-tail) {
		tail = len(a) - nextLine(a, len(a)-tail)
	}
	return change{c.a0 + head, c.a1 - tail, c.b0 + head, c.b1 - tail}
}

// block is how many bytes are compared at once, which is much faster than one by one.
const block = 512

func commonPrefix(a, b []byte) int {
	limit := min(len(a), len(b))
	n := 0
	for n+block <= limit && bytes.Equal(a[n:n+block], b[n:n+block]) {
		n += block
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b []byte) int {
	limit := min(len(a), len(b))
	n := 0
	for n+block <= limit && bytes.Equal(a[len(a)-n-block:len(a)-n], b[len(b)-n-block:len(b)-n]) {
		n += block
	}
	for n < limit && a[len(a)-n-1] == b[len(b)-n-1] {
		n++
	}
	return n
}

// commonPlace looks near the middle of a for a few lines that b has too.
func (d *differ) commonPlace(a, b []byte) (i, j int, ok bool) {
	for _, eighths := range []int{4, 3, 5, 2, 6} {
		i = nextLine(a, len(a)*eighths/8)
		if i == len(a) || d.searchBudget < 0 {
			continue
		}
		anchor := a[i-1 : nextLine(a, min(i+80, len(a)))]
		// It has moved by about the difference in size, at most.
		reach := max(len(a), len(b)) - min(len(a), len(b)) + 1024
		for _, radius := range []int{0, 256, reach} {
			from := min(max(i-1-radius, 0), len(b))
			window := b[from:min(i-1+radius+len(anchor), len(b))]
			d.searchBudget -= len(window)
			if at := bytes.Index(window, anchor); at >= 0 {
				return i, from + at + 1, true
			}
		}
	}
	return 0, 0, false
}

func (d *differ) render() {
	oldLine := 1 // the number of the line at the offset counted
	counted := 0
	shift := 0 // lines added so far, less those removed
	for rest := d.changes; len(rest) > 0 && len(d.out) <= MaxSize; {
		n := 1
		for n < len(rest) && forward(d.a, rest[n-1].a1, 2*contextLines) >= rest[n].a0 {
			n++
		}
		start := rest[0].a0
		end := forward(d.a, rest[n-1].a1, contextLines)
		for i := 0; i < contextLines && start > 0; i++ {
			start = bytes.LastIndexByte(d.a[:start-1], '\n') + 1
		}
		oldLine += countLines(d.a[counted:start])
		counted = start
		oldCount := countLines(d.a[start:end])
		newCount := oldCount
		for _, c := range rest[:n] {
			newCount += countLines(d.b[c.b0:c.b1]) - countLines(d.a[c.a0:c.a1])
		}
		d.out = fmt.Appendf(d.out, "@@ -%s +%s @@\n", lineRange(oldLine, oldCount), lineRange(oldLine+shift, newCount))
		for _, c := range rest[:n] {
			d.write(' ', d.a[start:c.a0])
			d.write('-', d.a[c.a0:c.a1])
			d.write('+', d.b[c.b0:c.b1])
			start = c.a1
		}
		d.write(' ', d.a[start:end])
		shift += newCount - oldCount
		rest = rest[n:]
	}
}

func (d *differ) write(mark byte, text []byte) {
	for line := range bytes.Lines(text) {
		if len(d.out) > MaxSize {
			return
		}
		d.out = append(d.out, mark)
		d.out = append(d.out, line[:min(len(line), MaxSize)]...)
		if line[len(line)-1] != '\n' {
			d.out = append(d.out, "\n\\ No newline at end of file\n"...)
		}
	}
}

func lineRange(start, count int) string {
	switch count {
	case 0:
		return strconv.Itoa(start-1) + ",0"
	case 1:
		return strconv.Itoa(start)
	}
	return strconv.Itoa(start) + "," + strconv.Itoa(count)
}

func splitLines(text []byte) (lines []string, offsets []int) {
	offsets = []int{0}
	for line := range strings.Lines(string(text)) {
		offsets = append(offsets, offsets[len(lines)]+len(line))
		lines = append(lines, line)
	}
	return lines, offsets
}

func startsLine(text []byte, at int) bool { return at == 0 || text[at-1] == '\n' }

func nextLine(text []byte, at int) int {
	if i := bytes.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}

func forward(text []byte, at, lines int) int {
	for range lines {
		at = nextLine(text, at)
	}
	return at
}

func countLines(text []byte) int {
	n := bytes.Count(text, []byte("\n"))
	if !startsLine(text, len(text)) {
		n++
	}
	return n
}
