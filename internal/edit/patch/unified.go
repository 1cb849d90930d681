package patch

import (
	"slices"
	"strconv"
	"strings"
	"time"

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
	var all series
	for !r.done() {
		line := r.lines[r.at]
		switch {
		case startsCommit(line):
			all.endDiff()
			r.skipMessage()
		case strings.HasPrefix(line, "diff --git ") || isFileHeader(r.lines, r.at):
			file, err := r.unifiedFile()
			if err != nil {
				return nil, err
			}
			if len(all.files) == maxFiles {
				return nil, tooMany(maxFiles, "files")
			}
			all.add(file)
		case strings.HasPrefix(line, "@@"), strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "Binary files "):
			return nil, r.fail("it is not part of a text file's diff")
		default:
			r.at++
		}
	}
	all.endDiff()
	if len(all.files) == 0 {
		return nil, notAPatch()
	}
	return all.files, nil
}

func (r *reader) unifiedFile() (File, error) {
	start := r.at
	file := File{Action: Update}
	names, isGit := strings.CutPrefix(r.lines[r.at], "diff --git ")
	file.FromGit = isGit
	prefixed := true
	if isGit {
		file.Path, prefixed = gitHeaderPath(names)
		if err := r.gitHeaders(&file); err != nil {
			return file, err
		}
	}
	hasHeader := isFileHeader(r.lines, r.at)
	var oldAbsent, newAbsent bool
	if hasHeader {
		oldAbsent, newAbsent = hasEpoch(r.lines[r.at]), hasEpoch(r.lines[r.at+1])
		from, to := headerPath(r.lines[r.at][4:]), headerPath(r.lines[r.at+1][4:])
		if prefixed {
			from, to = withoutSides(from, to, isGit)
		}
		switch {
		case from == devNull:
			file.Action = Add
			file.Path = to
		case to == devNull:
			file.Action = Delete
			file.Path = from
		case file.From == "":
			file.Path = to
			if !isGit && from != to {
				file.OldName = from
			}
		}
		r.at += 2
	}
	for r.startsWith("@@") {
		chunk, err := r.hunk()
		if err != nil {
			return file, err
		}
		file.Chunks = append(file.Chunks, chunk)
	}
	switch {
	case file.Action != Update || oldAbsent == newAbsent:
	case oldAbsent && file.only(match.Add):
		file.Action = Add
	case newAbsent && file.only(match.Remove):
		file.Action = Delete
	}
	hasPath := file.Path != "" && file.Path != devNull
	hasChange := len(file.Chunks) > 0 || file.Action != Update || file.Executable != nil || file.binary != nil
	if !hasPath || !hasChange {
		r.at = start
		return file, r.fail("no path or no change follows").
			WithHint("Give --- a/PATH, +++ b/PATH, then chunks that start with @@.")
	}
	if file.Action == Delete && len(file.Chunks) == 0 && isGit && !hasHeader {
		file.Chunks = []match.Chunk{{}} // git says that the file is empty: hold it to that
	}
	return file, nil
}

// hasEpoch reports whether a header has the time stamp with which diff -N marks a file
// that is absent.
func hasEpoch(header string) bool {
	_, stamp, _ := strings.Cut(header, "\t")
	return slices.ContainsFunc([]string{time.DateTime + " -0700", time.DateTime, time.ANSIC}, func(layout string) bool {
		at, err := time.Parse(layout, stamp)
		return err == nil && at.Unix() == 0
	})
}

// only reports whether the file has one chunk, which does one thing to all its lines.
func (f *File) only(op match.Op) bool {
	isOther := func(l match.Line) bool { return l.Op != op }
	return len(f.Chunks) == 1 && !slices.ContainsFunc(f.Chunks[0].Lines, isOther)
}

func (r *reader) gitHeaders(file *File) (err error) {
	for r.at++; !r.done(); r.at++ {
		line := r.lines[r.at]
		first, rest, _ := strings.Cut(line, " ")
		second, value, _ := strings.Cut(rest, " ")
		mode := line[strings.LastIndexByte(line, ' ')+1:]
		switch key := first + " " + second; {
		case key == "new file":
			file.Action = Add
			file.Executable = new(mode == "100755")
		case key == "new mode":
			file.Executable = new(mode == "100755")
		case key == "deleted file":
			file.Action = Delete
		case key == "rename from":
			file.Action = Move
			file.From = unquote(value)
		case key == "copy from":
			file.Action = Add
			file.From = unquote(value)
		case key == "rename to", key == "copy to":
			file.Path = unquote(value)
		case key == "Binary files":
			return r.fail("the diff leaves out a binary file's contents").WithHint(binaryHint)
		case key == "GIT binary":
			file.binary, err = r.binaryPatch(file.index)
			return err
		case first == "index":
			file.index = second
		case key != "old mode" && key != "similarity index" && key != "dissimilarity index":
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
		mnemonic := len(name) > 2 && name[1] == '/' && strings.ContainsAny(name[:1], "ciwo") // diff.mnemonicPrefix
		if isGit && mnemonic {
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
