package builtin

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/picture"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/tool"
)

const readFileDescription = `Read a text file, or see an image (PNG, JPEG, GIF, WebP). Paths in all tools are relative to the workspace root, and must stay inside it. A long file is cut, and a last line in [brackets] says how to go on.`

type readFileInput struct {
	Path        string `json:"path"`
	Offset      int    `json:"offset,omitempty" min:"0" jsonschema:"First line, from 1"`
	Limit       int    `json:"limit,omitempty" min:"0" jsonschema:"Most lines"`
	LineNumbers bool   `json:"line_numbers,omitempty"`
	ByteOffset  int64  `json:"byte_offset,omitempty" min:"0" jsonschema:"First byte, instead of offset"`
	MaxBytes    int    `json:"max_bytes,omitempty" min:"0" default:"1048576" max:"16777216"`
	Encoding    string `json:"encoding,omitempty" jsonschema:"If not UTF-8 or UTF-16, e.g. windows-1252, shift_jis"`
}

type readFileOutput struct {
	Path           string     `json:"path"`
	Contents       string     `json:"contents"`
	Truncated      bool       `json:"truncated"`
	Size           int64      `json:"size"`
	Encoding       string     `json:"encoding,omitempty"`
	NextOffset     int        `json:"next_offset,omitempty"`
	NextByteOffset int64      `json:"next_byte_offset,omitempty"`
	Binary         bool       `json:"binary"`
	Image          *imageInfo `json:"image,omitempty"`
	shown
}

type imageInfo struct {
	tool.Image
	Width  int `json:"width"`
	Height int `json:"height"`
}

// Images returns the picture for the model, if the file is one.
func (out *readFileOutput) Images() []tool.Image {
	if out.Image == nil {
		return nil
	}
	return []tool.Image{out.Image.Image}
}

func readFile(e *Engines) tool.Tool {
	return tool.New("read_file", readFileDescription, func(ctx context.Context, req *tool.Request, in readFileInput) (*readFileOutput, error) {
		if in.Offset > 1 && in.ByteOffset > 0 {
			return nil, fault.New(fault.Invalid, "Both offset and byte_offset are given").WithHint("Give only one.")
		}
		path, err := e.Workspace.Resolve(in.Path)
		if err != nil {
			return nil, err
		}
		f, size, err := e.Workspace.OpenFile(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		head := make([]byte, min(size, textfile.SniffSize))
		if _, err := f.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		codec, err := textfile.Detect(head, in.Encoding)
		if err != nil {
			return nil, err
		}
		out := &readFileOutput{Path: path.Abs, Size: size}
		if isImage := picture.Sniff(head); isImage || codec.IsBinary(head) {
			out.describeBinary(f, isImage)
			return out, nil
		}
		wanted := textfile.Range{Line: in.Offset, Byte: in.ByteOffset, MaxLines: in.Limit, MaxBytes: in.MaxBytes}
		whole, err := codec.ReadPage(ctx, f, size, wanted)
		if err != nil {
			return nil, err
		}
		out.Contents = whole.Text
		out.Truncated = whole.More
		out.Encoding = codec.Name
		if whole.More {
			out.NextOffset = whole.NextLine()
			out.NextByteOffset = whole.End()
		}
		part := out.describeText(whole, in, bodyRoom(req, 250))
		e.Seen.Show(path.Rel, part.Start, part.Raw)
		return out, nil
	}, tool.ReadOnly())
}

func (out *readFileOutput) describeBinary(f io.ReaderAt, isImage bool) {
	var p page
	defer func() { out.shown = p.shown() }()
	what := "a binary file"
	if isImage {
		img, err := picture.Load(f, out.Size)
		if err == nil {
			out.Image = &imageInfo{tool.Image{MIMEType: img.MIMEType, Data: img.Data}, img.Width, img.Height}
			p.note("An image of %dx%d pixels.", img.Original.X, img.Original.Y)
			if img.Width != img.Original.X || img.Height != img.Original.Y {
				p.note("It is shown scaled to %dx%d.", img.Width, img.Height)
			}
			return
		}
		what = err.Error() + ", so binary"
	}
	out.Binary = true
	p.note("This is %s (%s), and is not shown. Inspect it with a command such as file or xxd.",
		what, words.Size(out.Size))
}

// describeText returns the part of the page that the model is shown.
func (out *readFileOutput) describeText(whole *textfile.Page, in readFileInput, room int) *textfile.Page {
	var p page
	numberWidth := 0
	if in.LineNumbers && whole.Line > 0 {
		numberWidth = len(strconv.Itoa(whole.Line+min(len(whole.Text), room))) + 1
	}
	part := whole.Shrink(room, numberWidth)
	if numberWidth == 0 {
		p.body.WriteString(part.Text)
	} else {
		n := part.Line
		for line := range strings.Lines(part.Text) {
			p.printf("%d\t%s", n, line)
			n++
		}
	}
	characters := part.Raw
	if in.ByteOffset > 0 {
		characters = fromCharacterStart(characters) // an offset inside a character is no sign of another encoding
	}
	if out.Encoding == "utf-8" && !utf8.Valid(characters) {
		p.note("Bytes that are not UTF-8 are shown as \ufffd. Give encoding, such as windows-1252, to read them.")
	}
	switch {
	case part.More && part.NextLine() > 0:
		p.note("Lines %d-%d of a file of %s. Continue with offset=%d.",
			part.Line, part.NextLine()-1, words.Size(out.Size), part.NextLine())
	case part.More:
		p.note("Cut at byte %d of %d. Continue with byte_offset=%d.", part.End(), out.Size, part.End())
	case part.Text == "" && in.ByteOffset > 0:
		p.note("The file ends there.")
	case part.Text == "":
		p.note("The file is empty.")
	}
	out.shown = p.shown()
	return part
}

// fromCharacterStart drops the end of a UTF-8 character that began before text.
func fromCharacterStart(text []byte) []byte {
	for range utf8.UTFMax - 1 {
		if len(text) == 0 || utf8.RuneStart(text[0]) {
			break
		}
		text = text[1:]
	}
	return text
}
