package patch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"example.com/loomtools/internal/match"
)

const devNull = "/dev/null"

func isFileHeader(lines []string, i int) bool {
	return i+1 < len(lines) && strings.HasPrefix(lines[i], "--- ") && strings.HasPrefix(lines[i+1], "+++ ")
}

func (r *reader) unified() ([]File, error) {
	var files []File
	fromGit := true
	for !r.done() {
		line := r.lines[r.at]
		isGit := strings.HasPrefix(line, "diff --git ")
		switch {
		case isGit || isFileHeader(r.lines, r.at):
			file, err := r.unifiedFile()
			if err != nil {
				return nil, err
			}
			files, fromGit = append(files, file), fromGit && isGit
		case strings.HasPrefix(line, "@@"), strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "Binary files "):
			return nil, r.fail("it is not part of a text file's diff")
		default:
			r.at++
		}
	}
	if fromGit {
		// git sorts by name and means all at once, so names are freed before they are taken.
		rank := func(f File) int {
			if f.Action == Add && f.From != "" {
				return -3
			}
			return map[Action]int{Delete: -2, Move: -1}[f.Action]
		}
		slices.SortStableFunc(files, func(a, b File) int { return rank(a) - rank(b) })
	}
	return files, nil
}

func (r *reader) unifiedFile() (File, error) {
	start := r.at
	file := File{Action: Update}
	names, isGit := strings.CutPrefix(r.lines[r.at], "diff --git ")
	if isGit {
		file.Path = gitHeaderPath(names)
		if err := r.gitHeaders(&file); err != nil {
			return file, err
		}
	}
	hasHeader := isFileHeader(r.lines, r.at)
	if hasHeader {
		from, to := withoutSides(headerPath(r.lines[r.at][4:]), headerPath(r.lines[r.at+1][4:]), isGit)
		switch {
		case from == devNull:
			file.Action, file.Path = Add, to
		case to == devNull:
			file.Action, file.Path = Delete, from
		case file.From == "":
			file.Path = to
		}
		r.at += 2
	}
	for !r.done() && strings.HasPrefix(r.lines[r.at], "@@") {
		chunk, err := r.hunk()
		if err != nil {
			return file, err
		}
		file.Chunks = append(file.Chunks, chunk)
	}
	if file.Path == "" || file.Path == devNull || len(file.Chunks) == 0 && file.Action == Update && file.Executable == nil {
		r.at = start
		return file, r.fail("no path or no change follows").WithHint("Give --- a/PATH, +++ b/PATH, then chunks that start with @@.")
	}
	if file.Action == Delete && len(file.Chunks) == 0 && isGit && !hasHeader {
		file.Chunks = []match.Chunk{{}} // git says that the file is empty: hold it to that
	}
	return file, nil
}

func (r *reader) gitHeaders(file *File) error {
	for r.at++; !r.done(); r.at++ {
		line := r.lines[r.at]
		first, rest, _ := strings.Cut(line, " ")
		second, value, _ := strings.Cut(rest, " ")
		mode := line[strings.LastIndexByte(line, ' ')+1:]
		switch key := first + " " + second; {
		case key == "new file":
			file.Action, file.Executable = Add, new(mode == "100755")
		case key == "new mode":
			file.Executable = new(mode == "100755")
		case key == "deleted file":
			file.Action = Delete
		case key == "rename from":
			file.Action, file.From = Move, headerPath(value)
		case key == "copy from":
			file.Action, file.From = Add, headerPath(value)
		case key == "rename to", key == "copy to":
			file.Path = headerPath(value)
		case key == "Binary files", key == "GIT binary":
			return r.fail("binary patches are not supported").WithHint("Apply it with git apply, through bash.")
		case first != "index" && key != "old mode" && second != "index":
			return nil
		}
		switch {
		case first == "rename" || first == "copy":
		case mode == "120000":
			file.Symlink = true
		case mode == "160000":
			return r.fail("submodules cannot be patched").WithHint("Use git, through bash.")
		}
	}
	return nil
}

// gitHeaderPath reads "a/NAME b/NAME", whose halves are equally long unless the
// file is renamed, and then other headers name it.
func gitHeaderPath(names string) string {
	half := len(names) / 2
	if half == 0 || names[half] != ' ' {
		return ""
	}
	_, to := withoutSides(headerPath(names[:half]), headerPath(names[half+1:]), true)
	return to
}

// headerPath undoes git's quoting, and drops a time stamp.
func headerPath(field string) string {
	if quoted, err := strconv.QuotedPrefix(field); err == nil && field[0] == '"' {
		path, _ := strconv.Unquote(quoted)
		return path
	}
	path, _, tabbed := strings.Cut(field, "\t")
	if !tabbed {
		path = strings.TrimSpace(path)
	}
	return path
}

// withoutSides strips a/ and b/, unless they are real directories by the look of it.
func withoutSides(from, to string, isGit bool) (string, string) {
	strip := func(path, side string) (string, bool) {
		if isGit && len(path) > 2 && path[1] == '/' && strings.Contains("ciwo", path[:1]) { // diff.mnemonicPrefix
			side = path[:2]
		}
		rest, ok := strings.CutPrefix(path, side)
		return rest, ok || path == devNull
	}
	plainFrom, okFrom := strip(from, "a/")
	plainTo, okTo := strip(to, "b/")
	if okFrom && okTo && from != to {
		return plainFrom, plainTo
	}
	return from, to
}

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
	if h.chunk.Numbered, h.chunk.After = err == nil, start; h.oldCount > 0 {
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
		for end = r.at; !r.endsHunk(end); {
			end++
		}
		n = len(withoutPadding(r.lines[r.at:end]))
	}
	chunk, err := r.chunk(n)
	if err != nil {
		return chunk, err
	}
	b := len(chunk.Lines)
	if b == 0 {
		return chunk, r.fail("an @@ line has no chunk after it").WithHint(prefixHint)
	}
	// Wrong counts alone are forgiven; with an unfinished last line they mean a cut.
	if !counted && r.done() && chunk.Lines[b-1].Op != match.Keep && !chunk.AtEnd && h.promisesMore(chunk) {
		return chunk, r.fail("the last chunk is shorter than its @@ line says").
			WithHint("Send the whole patch. If it is whole, end it with a newline.")
	}
	for r.at = end; !r.done() && r.lines[r.at] == ""; {
		r.at++
	}
	chunk.Numbered, chunk.After = h.chunk.Numbered, h.chunk.After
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
		if !ok || h.oldCount <= 0 && h.newCount <= 0 || end == len(r.lines)-1 && r.lines[end] == "" {
			break
		}
		h.take(l.Op)
	}
	next := end
	for next < len(r.lines) && r.lines[next] == "" {
		next++
	}
	ends := r.endsHunk(next) || r.lines[next] == "-- " // the signature of git format-patch
	return end - r.at, h.chunk.Numbered && h.oldCount == 0 && h.newCount == 0 && ends
}

// endsHunk reports whether line i cannot belong to a hunk. Stray text ends one
// only if no more of the hunk follows, since that would be dropped unseen.
func (r *reader) endsHunk(i int) bool {
	structural := func(i int) bool {
		return i >= len(r.lines) || strings.HasPrefix(r.lines[i], "@@") || strings.HasPrefix(r.lines[i], "diff ") ||
			isFileHeader(r.lines, i) && i+2 < len(r.lines) && strings.HasPrefix(r.lines[i+2], "@@")
	}
	if structural(i) {
		return true
	}
	if _, ok := bodyLine(r.lines[i]); ok || strings.HasPrefix(r.lines[i], `\ `) {
		return false
	}
	if strings.HasPrefix(r.lines[i], "```") {
		return true
	}
	const lookAhead = 50
	for j := i + 1; j < i+lookAhead && !structural(j); j++ {
		if _, ok := bodyLine(r.lines[j]); ok && r.lines[j] != "" {
			return false
		}
	}
	return true
}
