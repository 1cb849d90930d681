// Package patch reads the two patch formats that models write, the unified diff
// and the "*** Begin Patch" envelope, into one form. It does no I/O.
package patch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/internal/edit/match"
)

// Action is what a patch does to a file.
type Action string

// The actions. A copy is an Add with a From.
const (
	Add    Action = "add"
	Update Action = "update"
	Delete Action = "delete"
	Move   Action = "move"
)

// File is the part of a patch that concerns one file.
type File struct {
	Action Action
	Path   string
	// From is the source of a move or a copy.
	From   string
	Chunks []match.Chunk
	// Executable is set when the patch states a mode.
	Executable *bool
	// Symlink means that the contents are the target of a link.
	Symlink bool
	// FromGit means that git wrote the headers, so the paths may be from a repository's top.
	FromGit bool
	// OldName is set if the header --- has another name than Path, and nothing says that
	// the file moves. Either may be the file that is meant.
	OldName string

	index  string // git's names for the contents, as OLD..NEW
	binary *binaryChange
}

// Yields reports whether git's index line names these contents as the result. Only a
// program gets that right.
func (f *File) Yields(data []byte) bool {
	_, after, _ := strings.Cut(f.index, "..")
	return after != "" && isObject(data, after)
}

// Source returns the path of the file that the change starts from.
func (f *File) Source() string { return cmp.Or(f.From, f.Path) }

// ChangesContents reports whether there is more to the change than a name or a mode.
func (f *File) ChangesContents() bool { return len(f.Chunks) > 0 || f.binary != nil }

// These bound the memory of a patch, in which a line or a file costs far more than its bytes.
const (
	maxLines = 1_000_000
	maxFiles = 50_000
)

// Parse reads a patch in either format.
func Parse(text string) ([]File, error) {
	if strings.Count(text, "\n") > maxLines {
		return nil, tooMany(maxLines, "lines")
	}
	lines := strings.Split(strings.TrimPrefix(text, textfile.BOM), "\n")
	for i, line := range lines {
		line = strings.TrimSuffix(line, "\r")
		envelope := strings.HasSuffix(strings.TrimSpace(line), beginMarker) || isFileMarker(line)
		unified := strings.HasPrefix(line, "diff --git ") || isFileHeader(lines, i) || startsCommit(line)
		if !envelope && !unified {
			continue
		}
		// If even the headers end in CRLF, the CRs are not part of any file.
		if line != lines[i] {
			for j := range lines {
				lines[j] = strings.TrimSuffix(lines[j], "\r")
			}
		}
		r := &reader{lines: lines, at: i, fenced: slices.ContainsFunc(lines[:i], isFence)}
		if envelope {
			return r.envelope()
		}
		return r.unified()
	}
	return nil, notAPatch()
}

func tooMany(most int, things string) error {
	return fault.New(fault.TooLarge, "The patch has more than %d %s", most, things).
		WithHint("Send it in parts, or apply it with git apply, through bash.")
}

func notAPatch() error {
	return fault.New(fault.Invalid, "The patch is neither a unified diff nor an envelope").
		WithHint("Start with --- a/PATH and +++ b/PATH, or with %s and %s PATH.", beginMarker, updateMarker)
}

// reader is a position in the lines of a patch.
type reader struct {
	lines  []string
	at     int
	fenced bool // a code fence opens before the patch
}

func isFence(line string) bool { return strings.HasPrefix(line, "```") }

func (r *reader) done() bool { return r.at >= len(r.lines) }

// startsWith reports whether there is a current line, and it has the prefix.
func (r *reader) startsWith(prefix string) bool {
	return !r.done() && strings.HasPrefix(r.lines[r.at], prefix)
}

func (r *reader) fail(format string, args ...any) *fault.Error {
	problem := fmt.Sprintf(format, args...)
	if r.done() {
		return fault.New(fault.Invalid, "The patch is cut off: %s", problem)
	}
	return fault.New(fault.Invalid, "Line %d of the patch: %s: %q", r.at+1, problem, words.Shorten(r.lines[r.at], 120))
}

// bodyLine reads a line of a chunk. An empty line is blank context.
func bodyLine(line string) (match.Line, bool) {
	text, crlf := strings.CutSuffix(line, "\r")
	if text == "" {
		return match.Line{Op: match.Keep, CRLF: crlf}, true
	}
	op := match.Op(text[0])
	known := op == match.Keep || op == match.Remove || op == match.Add
	return match.Line{Op: op, Text: text[1:], CRLF: crlf}, known
}

// withoutPadding drops the empty lines that separate a chunk from what follows.
func withoutPadding(lines []string) []string {
	for len(lines) > 0 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}

// padding counts the empty lines that a chunk's lines end with.
func padding(lines []string) int { return len(lines) - len(withoutPadding(lines)) }

const prefixHint = "Start each line of a chunk with a space (context), - (remove) or + (add)."

// Apply returns the bytes of the file after its chunks, and the most forgiving
// rung that they needed.
func (f *File) Apply(ctx context.Context, data []byte) ([]byte, match.Rung, error) {
	if f.binary != nil {
		data, err := f.binary.apply(data)
		return data, match.Exact, err
	}
	if len(f.Chunks) == 0 {
		return data, match.Exact, nil
	}
	codec, _ := textfile.Detect(data, "") // only a label can be refused
	if codec.IsUTF8() && quotesBOM(f.Chunks[0]) {
		codec.BOM = nil
	}
	if err := codec.CheckAddition(data, f.firstNonASCIIAddition()); err != nil {
		return nil, 0, err
	}
	before, err := codec.Decode(data)
	if err != nil {
		return nil, 0, err
	}
	text, rung, err := match.ApplyChunks(ctx, before, f.Chunks)
	if err != nil {
		return nil, 0, err
	}
	if f.Action == Delete && len(text) > 0 {
		return nil, 0, fault.New(fault.Invalid, "the file holds more than the patch removes").
			WithHint("Read it again before you delete it.")
	}
	if codec.IsUTF8() {
		before = nil // it is the caller's data
	}
	data, err = codec.EncodeOver(before, text)
	return data, rung, err
}

// quotesBOM reports whether a chunk has a BOM as part of a line, as git shows it.
func quotesBOM(chunk match.Chunk) bool {
	return slices.ContainsFunc(chunk.Lines, func(l match.Line) bool {
		return l.Op != match.Add && strings.HasPrefix(l.Text, textfile.BOM)
	})
}

func (f *File) firstNonASCIIAddition() string {
	for _, chunk := range f.Chunks {
		for _, l := range chunk.Lines {
			if l.Op == match.Add && !textfile.IsASCII(l.Text) {
				return l.Text
			}
		}
	}
	return ""
}
