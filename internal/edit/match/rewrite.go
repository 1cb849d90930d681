package match

import (
	"cmp"

	"github.com/aymanbagabas/go-udiff/lcs"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

// Op says what happens to a line.
type Op byte

// The operations, spelled as in a diff.
const (
	Keep   Op = ' '
	Remove Op = '-'
	Add    Op = '+'
)

// Line is one line of a change. Text has no line ending; CRLF says which it had.
type Line struct {
	Op   Op
	Text string
	CRLF bool
}

// align finds which of the old lines an edit repeats unchanged.
func align(old, added []string) []Line {
	script := make([]Line, 0, len(old)+len(added))
	emit := func(op Op, lines []string) {
		for _, text := range lines {
			script = append(script, Line{Op: op, Text: text})
		}
	}
	// The library gives up on long changes, so the ends are settled first.
	head, tail := 0, 0
	for head < min(len(old), len(added)) && old[head] == added[head] {
		head++
	}
	for head+tail < min(len(old), len(added)) && old[len(old)-tail-1] == added[len(added)-tail-1] {
		tail++
	}
	done := 0
	for _, d := range lcs.DiffLines(old[head:len(old)-tail], added[head:len(added)-tail]) {
		emit(Keep, old[done:head+d.Start])
		emit(Remove, old[head+d.Start:head+d.End])
		emit(Add, added[head+d.ReplStart:head+d.ReplEnd])
		done = head + d.End
	}
	emit(Keep, old[done:])
	return script
}

// maxRewritten bounds what a deep shift can make of many short lines.
const maxRewritten = 128 << 20

// rewrite runs a script over the lines of text[at.start:at.end]. Kept lines keep
// their bytes, and a new line ends as the line that it replaces, unless verbatim.
// Every line comes out ended: the caller drops the last ending if it is unwanted.
func rewrite(text []byte, at fit, script []Line, rung Rung, verbatim bool) (out []byte, lastEnding int, err error) {
	size := at.end - at.start
	for _, step := range script {
		if step.Op == Add {
			size += len(step.Text) + len("\r\n")
		}
	}
	out = make([]byte, 0, size)
	cursor := at.start
	ending := cmp.Or(endingAt(text, cursor), "\n")
	var removed []string // endings of the lines just removed
	var spelt spellings
	for _, step := range script {
		if step.Op == Add {
			body, ok := at.shift.apply(spelt.restore(step.Text))
			if !ok {
				return nil, 0, unshiftable(lineNumber(text, at.start), step.Text)
			}
			if len(removed) > 0 {
				ending, removed = removed[0], removed[1:]
			}
			if verbatim {
				ending = "\n"
				if step.CRLF {
					ending = "\r\n"
				}
			}
			if len(out)+len(body) > maxRewritten {
				return nil, 0, tooLarge(maxRewritten)
			}
			out = append(append(out, body...), ending...)
			lastEnding = len(ending)
			continue
		}
		l := lineAt(text[:at.end], cursor)
		cursor = l.next
		if l.next > l.end {
			ending = string(text[l.end:l.next])
		} else if l.end > l.start {
			// The span stops inside this line. The search is bounded, to stay linear.
			ending = cmp.Or(endingAt(text[at.end:min(at.end+4096, len(text))], 0), ending)
		}
		if step.Op == Remove {
			removed = append(removed, ending)
			if rung == Typography { // on the others, the edit spells each line as the file does
				spelt.note(step.Text, text[l.start:l.end])
			}
			continue
		}
		removed = removed[:0]
		spelt = spellings{lines: spelt.lines[:0]}
		out = append(append(out, text[l.start:l.end]...), ending...)
		lastEnding = len(ending)
	}
	return out, lastEnding, nil
}

func unshiftable(line int, body string) error {
	const format = "the text matches at line %d with other indentation, and this new line cannot be shifted to suit: %q"
	return fault.New(fault.Invalid, format, line, words.Shorten(body, 120)).
		WithHint("Send it again with the file's own indentation.")
}

func refuseReindent(text []byte, at fit, old, added []string) error {
	if !at.shift.moves() || !onlyIndentation(old, added) {
		return nil
	}
	return fault.New(fault.Invalid, "the edit changes only indentation, and the file's is not the one given").
		WithHint("It may be applied already. The file has:\n%s", excerpt(text, at.start, len(old)))
}
