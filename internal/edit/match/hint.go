package match

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
)

const (
	maxHintLines = 30
	maxHintWidth = 200
)

// numberedLines matches text that was copied with read_file's line numbers.
var numberedLines = regexp.MustCompile(`^ *\d+\t.*\n *\d+\t`)

func quote(old string) string { return words.Shorten(strings.TrimRight(old, "\r\n"), 200) }

// ErrNotFound is the cause of the error for an edit whose old text is nowhere.
var ErrNotFound = errors.New("old_str not found")

func notFound(text []byte, e Edit) error {
	const telling = 12 // bytes; shorter text is there by chance
	old := e.Old
	hint := closest(text, bodies(strings.TrimRight(old, "\r\n")))
	if len(strings.TrimSpace(e.New)) >= telling && !strings.Contains(old, e.New) {
		if at, ok := firstOf(occurrences(text, e.New, LineEndings)); ok {
			hint = fmt.Sprintf("new_str is at line %d, so the edit may be applied already. %s", lineNumber(text, at.start), hint)
		}
	}
	if numberedLines.MatchString(old) {
		hint = "Leave out the line numbers and the tab after them: they are not in the file. " + hint
	} else if e.All {
		hint = "replace_all forgives only line endings. " + hint
	}
	if strings.HasSuffix(old, "\r") && bytes.Contains(text, []byte(old+"\n")) {
		hint = "A match cannot split a CRLF: end old_str with \\r\\n, or before the \\r."
	}
	if !textfile.IsASCII(old) && !utf8.Valid(text) {
		hint = "The file is not UTF-8: give its encoding, such as encoding=windows-1252. " + hint
	}
	return fault.New(fault.Invalid, "%w: %s", ErrNotFound, quote(old)).WithHint("%s", hint)
}

// excerpt numbers count lines of text, from the one that starts at start.
func excerpt(text []byte, start, count int) string {
	return numbered(text, start, count, lineNumber(text, start))
}

func numbered(text []byte, start, count, first int) string {
	var out []string
	for n := first; len(out) < min(count, maxHintLines) && start < len(text); n++ {
		l := lineAt(text, start)
		out = append(out, fmt.Sprintf("%d\t%s", n, shown(text[l.start:l.end], 0)))
		start = l.next
	}
	if count > maxHintLines && start < len(text) {
		out = append(out, "…")
	}
	return strings.Join(out, "\n")
}

// shown returns the part of a line around the byte at focus.
func shown(body []byte, focus int) string {
	prefix := ""
	if len(body) > maxHintWidth && focus > maxHintWidth/2 {
		body = words.Tail(body, len(body)-focus+maxHintWidth/2)
		prefix = "…"
	}
	return prefix + words.Shorten(textfile.Lossy(words.Head(body, maxHintWidth+8)), maxHintWidth)
}

// closest shows the lines most like old, and where they first differ.
func closest(text []byte, old []string) string {
	start, ok := byEqualLines(text, old)
	if !ok {
		start, ok = bySimilarLine(text, old)
	}
	if !ok {
		return "Nothing in the file is close to it. Read the file again."
	}
	// Lines that differ in more than whitespace are the ones to point at. A first line
	// that only lacks its start comes last, since an edit may begin anywhere.
	passes := []struct {
		rung       Rung
		wholeLines bool
	}{{Typography, false}, {LineEndings, false}, {LineEndings, true}}
	for _, pass := range passes {
		at := start
		for i, want := range old {
			if at == len(text) {
				return fmt.Sprintf("The closest lines:\n%s\nThe file ends there, and yours goes on.",
					excerpt(text, start, len(old)))
			}
			l := lineAt(text, at)
			at = l.next
			have := text[l.start:l.end]
			haveKey := pass.rung.key(have, new([]byte))
			wantKey := pass.rung.key([]byte(want), new([]byte))
			beginsInMidLine := i == 0 && len(old) > 1 && len(wantKey) > 0 && bytes.HasSuffix(haveKey, wantKey)
			if bytes.Equal(haveKey, wantKey) || beginsInMidLine && !pass.wholeLines {
				continue
			}
			focus := 0
			for focus < min(len(have), len(want)) && have[focus] == want[focus] {
				focus++
			}
			before := min(i, maxHintLines/2)
			return fmt.Sprintf("The closest lines:\n%s\nLine %d differs:\n file: %s\nyours: %s",
				excerpt(text, linesBack(text, l.start, before), len(old)-i+before+1), lineNumber(text, l.start),
				strconv.Quote(shown(have, focus)), strconv.Quote(shown([]byte(want), min(focus, len(want)))))
		}
	}
	return "The closest lines:\n" + excerpt(text, start, len(old))
}

// byEqualLines lets each line of the file that old has too vote for the place
// where old would begin. Longer lines count for more.
func byEqualLines(text []byte, old []string) (start int, ok bool) {
	const maxVotes = 4 // a line; this keeps the work linear
	positions := make(map[string][]int)
	var scratch []byte
	for i, body := range old {
		if key := string(Typography.key([]byte(body), &scratch)); key != "" && len(positions[key]) < maxVotes {
			positions[key] = append(positions[key], i)
		}
	}
	votes := make([]int, len(old))
	bestVotes, bestAt, bestIndex := 0, 0, 0
	for n, at := 0, 0; at < len(text); n++ {
		l := lineAt(text, at)
		key := Typography.key(text[l.start:l.end], &scratch)
		votes[n%len(old)] = 0
		for _, i := range positions[string(key)] {
			slot := (n - i + len(old)) % len(old)
			votes[slot] += len(key)
			if votes[slot] > bestVotes {
				bestVotes, bestAt, bestIndex = votes[slot], at, i
			}
		}
		at = l.next
	}
	// A lone brace is no evidence.
	return linesBack(text, bestAt, bestIndex), bestVotes > 3 || bestVotes > 0 && len(old) == 1
}

// bySimilarLine finds the line that shares the most pairs of bytes with the
// longest line of old.
func bySimilarLine(text []byte, old []string) (start int, ok bool) {
	longest := slices.MaxFunc(old, func(a, b string) int {
		return len(strings.TrimSpace(a)) - len(strings.TrimSpace(b))
	})
	want := strings.TrimSpace(longest)
	seenAt := make([]int32, 1<<16) // per pair: 0 if old lacks it, else the last line that had it
	distinct := 0
	for i := 1; i < len(want); i++ {
		if pair := int(want[i-1])<<8 | int(want[i]); seenAt[pair] == 0 {
			seenAt[pair] = -1
			distinct++
		}
	}
	best := 0.0
	for n, at := int32(1), 0; at < len(text); n++ {
		l := lineAt(text, at)
		body := text[l.start:l.end]
		shared := 0
		for i := 1; i < len(body); i++ {
			if pair := int(body[i-1])<<8 | int(body[i]); seenAt[pair] != 0 && seenAt[pair] != n {
				seenAt[pair] = n
				shared++
			}
		}
		score := float64(shared*shared) / float64(len(body)+4*len(want))
		if 2*shared >= distinct && score > best {
			best, start = score, at
		}
		at = l.next
	}
	return linesBack(text, start, slices.Index(old, longest)), best > 0
}
