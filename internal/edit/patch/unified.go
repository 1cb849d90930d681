package patch

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"example.com/loomtools/internal/edit/match"
)

const (
	devNull     = "/dev/null"
	longestPath = 4096
)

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
		freeNamesFirst(files)
	}
	return files, nil
}

// freeNamesFirst orders the files of git's diff, which sorts them by name and
// means all at once: sources are copied before they change, and a name is freed
// before it is taken.
func freeNamesFirst(files []File) {
	dirs := make(map[string]bool)
	for _, f := range files {
		if f.Action == Move && len(f.Path) <= longestPath {
			for dir := path.Dir(f.Path); !dirs[dir]; dir = path.Dir(dir) {
				dirs[dir] = true
			}
		}
	}
	rank := func(f File) int {
		switch {
		case f.Action == Add && f.From != "":
			return 0
		case f.Action == Delete:
			return 1
		case f.Action == Move && dirs[f.From]:
			return 2
		case f.Action == Move:
			return 3
		}
		return 4
	}
	slices.SortStableFunc(files, func(a, b File) int { return rank(a) - rank(b) })
}

func (r *reader) unifiedFile() (File, error) {
	start := r.at
	file := File{Action: Update}
	names, isGit := strings.CutPrefix(r.lines[r.at], "diff --git ")
	prefixed := true
	if isGit {
		file.Path, prefixed = gitHeaderPath(names)
		if err := r.gitHeaders(&file); err != nil {
			return file, err
		}
	}
	hasHeader := isFileHeader(r.lines, r.at)
	if hasHeader {
		from, to := headerPath(r.lines[r.at][4:]), headerPath(r.lines[r.at+1][4:])
		if prefixed {
			from, to = withoutSides(from, to, isGit)
		}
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
			file.Action, file.From = Move, unquote(value)
		case key == "copy from":
			file.Action, file.From = Add, unquote(value)
		case key == "rename to", key == "copy to":
			file.Path = unquote(value)
		case key == "Binary files", key == "GIT binary":
			return r.fail("binary patches are not supported").WithHint("Apply it with git apply, through bash.")
		case first != "index" && key != "old mode" && key != "similarity index" && key != "dissimilarity index":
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
// file is renamed, and then other headers name it. With diff.noprefix they are equal.
func gitHeaderPath(names string) (name string, prefixed bool) {
	half := len(names) / 2
	if half == 0 || names[half] != ' ' {
		return "", true
	}
	from, to := unquote(names[:half]), unquote(names[half+1:])
	_, name = withoutSides(from, to, true)
	return name, from != to
}

// unquote undoes git's quoting. Spaces around a name are part of it.
func unquote(field string) string {
	if name, err := strconv.Unquote(field); err == nil && field[0] == '"' {
		return name
	}
	return field
}

// headerPath reads the name after --- or +++, and drops a time stamp.
func headerPath(field string) string {
	if quoted, err := strconv.QuotedPrefix(field); err == nil && field[0] == '"' {
		return unquote(quoted)
	}
	name, _, tabbed := strings.Cut(field, "\t")
	if !tabbed {
		name = strings.TrimSpace(name)
	}
	return name
}

// withoutSides strips a/ and b/, unless they are real directories by the look of it.
func withoutSides(from, to string, isGit bool) (string, string) {
	strip := func(name, side string) (string, bool) {
		if isGit && len(name) > 2 && name[1] == '/' && strings.ContainsAny(name[:1], "ciwo") { // diff.mnemonicPrefix
			side = name[:2]
		}
		rest, ok := strings.CutPrefix(name, side)
		return rest, ok || name == devNull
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
		end = r.hunkEnd(r.at)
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
	if !h.chunk.Numbered || h.oldCount != 0 || h.newCount != 0 || end-2 >= r.at && r.namesOneFile(end-2) {
		return 0, false
	}
	// git format-patch signs with this line and its version.
	signature := next+1 < len(r.lines) && r.lines[next] == "-- " && r.lines[next+1] != "" && !r.inBody(next+1) && !r.startsPart(next+1)
	return end - r.at, signature || r.hunkEnd(next) == next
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
	return i >= len(r.lines) || strings.HasPrefix(r.lines[i], "@@") || strings.HasPrefix(r.lines[i], "diff ") ||
		isFileHeader(r.lines, i) && i+2 < len(r.lines) && strings.HasPrefix(r.lines[i+2], "@@")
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
