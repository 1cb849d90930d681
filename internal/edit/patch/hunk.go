package patch

import (
	"cmp"
	"strconv"
	"strings"

	"example.com/loomtools/internal/edit/match"
)

// header is what an @@ line claims.
type header struct {
	chunk              match.Chunk
	oldCount, newCount int
}

func hunkHeader(line string) (h header) {
	fields := strings.Fields(line)
	if len(fields) < 3 || fields[1][0] != '-' || fields[2][0] != '+' {
		return h
	}
	oldStart, oldCount, _ := strings.Cut(fields[1][1:], ",")
	_, newCount, _ := strings.Cut(fields[2][1:], ",")
	start, err := strconv.Atoi(oldStart)
	h.oldCount, _ = strconv.Atoi(cmp.Or(oldCount, "1"))
	h.newCount, _ = strconv.Atoi(cmp.Or(newCount, "1"))
	h.chunk.Numbered = err == nil
	h.chunk.After = start
	if h.oldCount > 0 {
		h.chunk.After = max(start-1, 0)
	}
	return h
}

func (r *reader) hunk() (match.Chunk, error) {
	h := hunkHeader(r.lines[r.at])
	r.at++
	n, counted := r.countedLength(h)
	end := r.at + n
	if !counted {
		end = r.hunkEnd(r.at)
		n = len(withoutPadding(r.lines[r.at:end]))
	}
	chunk, err := r.chunk(n)
	if err != nil {
		return chunk, err
	}
	if len(chunk.Lines) == 0 {
		return chunk, r.fail("an @@ line has no chunk after it").WithHint(prefixHint)
	}
	// Wrong counts alone are forgiven; with an unfinished last line they mean a cut.
	unfinished := r.done() && chunk.Lines[len(chunk.Lines)-1].Op != match.Keep && !chunk.AtEnd
	if !counted && unfinished && h.promisesMore(chunk) {
		return chunk, r.fail("the last chunk is shorter than its @@ line says").
			WithHint("Send the whole patch. If it is whole, end it with a newline.")
	}
	r.at = r.afterBlanks(end)
	chunk.Numbered = h.chunk.Numbered
	chunk.After = h.chunk.After
	return chunk, nil
}

func (h header) promisesMore(chunk match.Chunk) bool {
	for _, l := range chunk.Lines {
		h.take(l.Op)
	}
	return h.oldCount > 0 || h.newCount > 0
}

func (h *header) take(op match.Op) {
	if op != match.Add {
		h.oldCount--
	}
	if op != match.Remove {
		h.newCount--
	}
}

// countedLength trusts the header's counts if they end where a hunk can end.
// Only they can tell a removed "-- x" from the header of the next file.
func (r *reader) countedLength(h header) (int, bool) {
	end := r.at
	for ; end < len(r.lines); end++ {
		if strings.HasPrefix(r.lines[end], `\ `) {
			continue
		}
		l, ok := bodyLine(r.lines[end])
		countsUsedUp := h.oldCount <= 0 && h.newCount <= 0
		afterLastNewline := end == len(r.lines)-1 && r.lines[end] == ""
		if !ok || countsUsedUp || afterLastNewline {
			break
		}
		h.take(l.Op)
	}
	countsFit := h.chunk.Numbered && h.oldCount == 0 && h.newCount == 0
	swallowsHeader := end-2 >= r.at && r.namesOneFile(end-2)
	if !countsFit || swallowsHeader {
		return 0, false
	}
	next := r.afterBlanks(end)
	return end - r.at, r.isSignature(next) || r.hunkEnd(next) == next
}

// afterBlanks returns the first line from i on that is not empty.
func (r *reader) afterBlanks(i int) int {
	for i < len(r.lines) && r.lines[i] == "" {
		i++
	}
	return i
}

// isSignature reports whether the lines from i on are "-- " and a version, with
// which git format-patch ends.
func (r *reader) isSignature(i int) bool {
	if i+1 >= len(r.lines) || r.lines[i] != "-- " {
		return false
	}
	return r.lines[i+1] != "" && !r.inBody(i+1) && !r.startsPart(i+1)
}

// namesOneFile reports whether the lines from i on are a file's header beyond
// doubt. Counts that are each too high by one would swallow it.
func (r *reader) namesOneFile(i int) bool {
	if !isFileHeader(r.lines, i) || !r.startsPart(i) {
		return false
	}
	from, to := withoutSides(headerPath(r.lines[i][4:]), headerPath(r.lines[i+1][4:]), false)
	return from == to || from == devNull || to == devNull
}

// startsPart reports whether line i begins a hunk or a file, or is past the end.
func (r *reader) startsPart(i int) bool {
	if i >= len(r.lines) || strings.HasPrefix(r.lines[i], "@@") || strings.HasPrefix(r.lines[i], "diff ") {
		return true
	}
	if startsCommit(r.lines[i]) {
		return true
	}
	return isFileHeader(r.lines, i) && i+2 < len(r.lines) && strings.HasPrefix(r.lines[i+2], "@@")
}

func (r *reader) inBody(i int) bool {
	_, ok := bodyLine(r.lines[i])
	return ok || strings.HasPrefix(r.lines[i], `\ `)
}

// hunkEnd returns the first line from i on that cannot belong to a hunk. Stray
// text ends one only if no more of it follows, since that would be dropped unseen.
func (r *reader) hunkEnd(i int) int {
	stray := -1
	for ; !r.startsPart(i) && (!r.fenced || !isFence(r.lines[i])); i++ {
		if !r.inBody(i) && stray < 0 {
			stray = i
		} else if r.inBody(i) && r.lines[i] != "" {
			stray = -1
		}
	}
	if stray >= 0 {
		return stray
	}
	return i
}
