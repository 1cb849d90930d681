package loomtools

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/edit/diff"
	"example.com/loomtools/internal/edit/gitpatch"
	"example.com/loomtools/internal/history"
	"example.com/loomtools/tool"
)

// CompareOptions select a net change, and how much of it to show.
type CompareOptions struct {
	DiffOptions
	// Offset is the Next of the page before.
	Offset int `json:"offset,omitempty"`
	// Ignored also reads the files that git ignores, which may hold secrets. Without it
	// they are only named.
	Ignored bool `json:"ignored,omitempty"`
	// CountsOnly leaves out diffs and pictures.
	CountsOnly bool `json:"counts_only,omitempty"`
}

// Comparison is a page of a net change, for a person to look at.
type Comparison struct {
	Files []ComparedFile `json:"files"`
	// Next is the Offset of the next page, or 0, and Left is how many files it and later ones have at most.
	Next int `json:"next,omitempty"`
	Left int `json:"left,omitempty"`
}

// ComparedFile is the change to one file.
type ComparedFile struct {
	ChangedFile
	Ignored bool `json:"ignored,omitempty"`
	// Added and Removed count the lines of Diff, which holds unified hunks.
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Diff    string `json:"diff,omitempty"`
	// Before and After are set for a PNG, JPEG, GIF or WebP picture.
	Before *tool.Image `json:"before,omitempty"`
	After  *tool.Image `json:"after,omitempty"`
	// Notes say what lines cannot: that it is binary, too large or a link, or changed its mode.
	Notes []string `json:"notes,omitempty"`
}

// Compare returns what a range of the history changed, file by file, in pages of up to
// 200 files. It leaves out build output and the insides of a repository.
func (t *Toolset) Compare(ctx context.Context, options CompareOptions) (*Comparison, error) {
	const mostFiles, mostBytes = 200, 16 << 20
	page := &Comparison{Files: []ComparedFile{}}
	err := t.withHistory(ctx, func(ctx context.Context) error {
		if err := options.check(); err != nil {
			return err
		}
		if options.Offset < 0 {
			return fault.New(fault.Invalid, "An offset cannot be negative")
		}
		all, err := t.engines.History.Compare(ctx, history.Range(options.DiffOptions))
		if err != nil {
			return err
		}
		read := 0
		for i := options.Offset; i < len(all) && ctx.Err() == nil; i++ {
			if len(page.Files) == mostFiles || read > mostBytes {
				page.Next, page.Left = i, len(all)-i
				break
			}
			file, size, differs := compareFile(all[i], options)
			read += size
			if differs {
				page.Files = append(page.Files, file)
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

// compareFile also returns how many bytes it has read.
func compareFile(c history.Compared, options CompareOptions) (file ComparedFile, read int, differs bool) {
	file = ComparedFile{ChangedFile: ChangedFile(c.File), Ignored: c.Ignored, Notes: describeKinds(c.Before, c.After)}
	if c.Ignored && !options.Ignored {
		return file, 0, true
	}
	before, err := readSide(c.Before)
	var after []byte
	if err == nil {
		after, err = readSide(c.After)
	}
	read = len(before) + len(after)
	switch {
	case err != nil:
		file.Notes = append(file.Notes, err.Error())
	case c.Before != nil && c.After != nil && bytes.Equal(before, after):
		return file, read, len(file.Notes) > 0
	default:
		file.compareContents(before, after)
	}
	if options.CountsOnly {
		file.Diff, file.Before, file.After = "", nil, nil
	}
	return file, read, true
}

func readSide(side *gitpatch.Side) ([]byte, error) {
	const largest = 8 << 20
	if side == nil {
		return nil, nil
	}
	const gone = "Its contents are no longer in the history."
	contents, err := side.Open()
	if err != nil {
		return nil, fault.New(fault.NotFound, gone)
	}
	defer contents.Close()
	data, err := io.ReadAll(io.LimitReader(contents, largest+1))
	switch {
	case err != nil:
		return nil, fault.New(fault.NotFound, gone)
	case len(data) > largest:
		return nil, fault.New(fault.TooLarge, "It is larger than %s, so it is not compared.", words.Size(largest))
	}
	return data, nil
}

func describeKinds(before, after *gitpatch.Side) (notes []string) {
	was, is := cmp.Or(before, &gitpatch.Side{}), cmp.Or(after, &gitpatch.Side{})
	switch {
	case was.Symlink && !is.Symlink:
		notes = append(notes, "It was a symbolic link.")
	case is.Symlink:
		notes = append(notes, "It is a symbolic link.")
	case is.Executable && !was.Executable:
		notes = append(notes, "It is now executable.")
	case was.Executable && !is.Executable && after != nil:
		notes = append(notes, "It is no longer executable.")
	}
	return notes
}

func (f *ComparedFile) compareContents(before, after []byte) {
	text := diff.Files("old", "new", before, after)
	start := strings.Index(text, "\n@@")
	if start < 0 {
		f.Before, f.After = asPicture(before), asPicture(after)
		if len(before)+len(after) > 0 {
			sizes := words.Size(int64(len(before))) + " before, " + words.Size(int64(len(after))) + " after."
			f.Notes = append(f.Notes, "No lines to compare: "+sizes)
		}
		return
	}
	hunks, isCut := strings.CutSuffix(text[start:], diff.Cut)
	if isCut {
		f.Notes = append(f.Notes, "The diff is cut at 1 MiB. `loomtools diff` prints all of it.")
	}
	f.Added = strings.Count(hunks, "\n+")
	f.Removed = strings.Count(hunks, "\n-")
	f.Diff = hunks[1:]
}

// asPicture takes no SVG, which can hold a script.
func asPicture(data []byte) *tool.Image {
	kind := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return nil
	}
	return &tool.Image{MIMEType: kind, Data: data}
}
