package patch

import (
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/edit/match"
)

const (
	beginMarker  = "*** Begin Patch"
	endMarker    = "*** End Patch"
	addMarker    = "*** Add File:"
	updateMarker = "*** Update File:"
	deleteMarker = "*** Delete File:"
	moveMarker   = "*** Move to:"
	eofMarker    = "*** End of File"
)

func isFileMarker(line string) bool {
	return strings.HasPrefix(line, addMarker) ||
		strings.HasPrefix(line, updateMarker) ||
		strings.HasPrefix(line, deleteMarker)
}

// envelope reads one or more envelopes, so that a second is not dropped unseen.
func (r *reader) envelope() ([]File, error) {
	r.unindentEnd()
	var files []File
	open := true
	for !r.done() {
		line := strings.TrimSpace(r.lines[r.at])
		switch {
		case isFileMarker(line):
			file, err := r.envelopeFile(line)
			if err != nil {
				return nil, err
			}
			if len(files) == maxFiles {
				return nil, tooMany(maxFiles, "files")
			}
			files = append(files, file)
			open = true
			continue
		case strings.HasPrefix(line, endMarker):
			open = false
		case strings.HasSuffix(line, beginMarker):
			open = true
		case open && line != "":
			return nil, r.fail("expected %s, %s, %s or %s", addMarker, updateMarker, deleteMarker, endMarker)
		}
		r.at++
	}
	if open {
		return nil, r.fail("it has no %s", endMarker).WithHint("Send the whole patch, or several smaller ones.")
	}
	if len(files) == 0 {
		return nil, fault.New(fault.Invalid, "The patch names no file").
			WithHint("Add a section such as %s PATH.", updateMarker)
	}
	return files, nil
}

// unindentEnd takes " *** End Patch" as the end, and not as a line of context, if no
// more of the patch follows it.
func (r *reader) unindentEnd() {
	for i := len(r.lines) - 1; i > r.at; i-- {
		line := strings.TrimSpace(r.lines[i])
		if line == endMarker {
			r.lines[i] = endMarker
			return
		}
		if line != "" && (r.inBody(i) || strings.HasPrefix(line, "@@") || strings.HasPrefix(line, "***")) {
			return
		}
	}
}

func (r *reader) envelopeFile(header string) (File, error) {
	marker, path, _ := strings.Cut(header, ":")
	file := File{Path: strings.TrimSpace(path)}
	if file.Path == "" {
		return file, r.fail("a path is missing")
	}
	r.at++
	switch marker + ":" {
	case deleteMarker:
		file.Action = Delete
		if r.startsWith("-") {
			return file, r.fail("a file to delete has no lines").WithHint("Give %s PATH alone.", deleteMarker)
		}
		return file, nil
	case addMarker:
		return r.envelopeAdd(file)
	}
	return r.envelopeUpdate(file)
}

// envelopeAdd reads the lines of a new file.
func (r *reader) envelopeAdd(file File) (File, error) {
	start := r.at
	file.Action = Add
	chunk, err := r.envelopeLines()
	if err != nil {
		return file, fault.From(err).WithHint("Start each line of a new file with +.")
	}
	for i, l := range chunk.Lines {
		if l.Op != match.Add && r.lines[start+i] != "" {
			r.at = start + i
			return file, r.fail("each line of a new file starts with +")
		}
		chunk.Lines[i].Op = match.Add
	}
	chunk.Padding = 0
	file.Chunks = []match.Chunk{chunk}
	return file, nil
}

// envelopeUpdate reads what follows the header of a file to update or move.
func (r *reader) envelopeUpdate(file File) (File, error) {
	headerAt := r.at - 1
	file.Action = Update
	blankBeforeMove := r.at+1 < len(r.lines) && r.lines[r.at] == "" && strings.HasPrefix(r.lines[r.at+1], moveMarker)
	if blankBeforeMove {
		r.at++
	}
	if r.startsWith(moveMarker) {
		file.Action = Move
		file.From = file.Path
		file.Path = strings.TrimSpace(r.lines[r.at][len(moveMarker):])
		r.at++
	}
	var anchors []string
	for !r.done() && !r.startsWith("***") {
		var place match.Chunk
		if r.startsWith("@@") {
			line := r.lines[r.at]
			place = hunkHeader(line).chunk
			anchor := strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(line[2:]), "@@"))
			if !place.Numbered && anchor != "" {
				anchors = append(anchors, anchor)
			}
			r.at++
		}
		chunk, err := r.envelopeLines()
		if err != nil {
			return file, err
		}
		if len(chunk.Lines) > 0 {
			chunk.Anchors = anchors
			chunk.Numbered = place.Numbered
			chunk.After = place.After
			file.Chunks = append(file.Chunks, chunk)
			anchors = nil
		}
	}
	if len(file.Chunks) == 0 && file.Action == Update && !r.done() {
		r.at = headerAt
		return file, r.fail("no change follows").WithHint(prefixHint)
	}
	return file, nil
}

// envelopeLines reads the lines of one chunk.
func (r *reader) envelopeLines() (chunk match.Chunk, err error) {
	end := r.at
	for end < len(r.lines) && !strings.HasPrefix(r.lines[end], "@@") && !strings.HasPrefix(r.lines[end], "***") {
		end++
	}
	lines := r.lines[r.at:end]
	atEnd := end < len(r.lines) && strings.TrimSpace(r.lines[end]) == eofMarker
	if !atEnd || padding(lines) == len(lines) {
		lines = withoutPadding(lines)
	}
	chunk, err = r.chunk(len(lines))
	r.at = end
	if atEnd {
		chunk.AtEnd = true
		r.at++
	}
	return chunk, err
}

// chunk reads the next n lines as the body of a chunk.
func (r *reader) chunk(n int) (chunk match.Chunk, err error) {
	gap := padding(r.lines[r.at : r.at+n])
	chunk.Lines = make([]match.Line, 0, n)
	for end := r.at + n; r.at < end; r.at++ {
		line := r.lines[r.at]
		if strings.HasPrefix(line, `\ `) && len(chunk.Lines) > 0 { // "\ No newline at end of file"
			last := &chunk.Lines[len(chunk.Lines)-1]
			if last.CRLF { // with no LF after it, that CR is text
				last.Text += "\r"
				last.CRLF = false
			}
			chunk.AtEnd = true
			chunk.OldUnended = chunk.OldUnended || last.Op != match.Add
			chunk.NewUnended = chunk.NewUnended || last.Op != match.Remove
			continue
		}
		l, ok := bodyLine(line)
		if !ok {
			return chunk, r.fail("it has no prefix").WithHint(prefixHint)
		}
		chunk.Lines = append(chunk.Lines, l)
	}
	chunk.Padding = gap
	return chunk, nil
}
