package builtin

import (
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/content/notebook"
	"example.com/loomtools/internal/content/pdf"
	"example.com/loomtools/internal/content/picture"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

const readFileDescription = `Read a text file, notebook or PDF, or see an image (PNG, JPEG, GIF, WebP). Paths in all tools are relative to the workspace root. Outside it, only what the user allows can be used. A long file is cut, and a last line in [brackets] says how to go on.`

type readFileInput struct {
	Path        string `json:"path"`
	Offset      *int   `json:"offset,omitempty" min:"0" jsonschema:"First line, from 1"`
	Limit       int    `json:"limit,omitempty" min:"0" jsonschema:"Most lines"`
	LineNumbers bool   `json:"line_numbers,omitempty"`
	ByteOffset  *int64 `json:"byte_offset,omitempty" min:"0" jsonschema:"First byte, instead of offset"`
	MaxBytes    int    `json:"max_bytes,omitempty" min:"0" default:"1048576" max:"16777216"`
	Encoding    string `json:"encoding,omitempty" jsonschema:"If not UTF-8 or UTF-16, e.g. windows-1252, shift_jis"`
	Page        int    `json:"page,omitempty" min:"0" jsonschema:"First PDF page or notebook cell"`
}

func (in readFileInput) line() int { return valueOr0(in.Offset) }

func (in readFileInput) firstByte() int64 { return valueOr0(in.ByteOffset) }

// asksForBytes tells byte_offset=0 from the zeros with which some models fill every argument.
func (in readFileInput) asksForBytes() bool {
	return in.firstByte() > 0 || in.ByteOffset != nil && in.Offset == nil && in.Page == 0
}

func valueOr0[N int | int64](n *N) N {
	if n == nil {
		return 0
	}
	return *n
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
	// These are for a notebook, whose pages are its cells, and for a PDF.
	Pages    int         `json:"pages,omitempty"`
	NextPage int         `json:"next_page,omitempty"`
	Pictures []imageInfo `json:"images,omitempty"`
	shown
}

type imageInfo struct {
	tool.Image
	Width  int `json:"width"`
	Height int `json:"height"`
}

func infoOf(img *picture.Picture) imageInfo {
	return imageInfo{tool.Image{MIMEType: img.MIMEType, Data: img.Data}, img.Width, img.Height}
}

// Images returns the pictures for the model.
func (out *readFileOutput) Images() (images []tool.Image) {
	if out.Image != nil {
		images = append(images, out.Image.Image)
	}
	for _, info := range out.Pictures {
		images = append(images, info.Image)
	}
	return images
}

func readFile(e *Engines) tool.Tool {
	return tool.New("read_file", readFileDescription, e.readFile, tool.ReadOnly())
}

func (e *Engines) readFile(ctx context.Context, req *tool.Request, in readFileInput) (*readFileOutput, error) {
	if in.line() > 1 && in.firstByte() > 0 {
		return nil, fault.New(fault.Invalid, "Both offset and byte_offset are given").WithHint("Give only one.")
	}
	if budget.TextOnly(ctx) {
		in.MaxBytes = min(in.MaxBytes, utf8.UTFMax*req.MaxText)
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
	r := &fileRead{Engines: e, readFileInput: in, req: req, path: path, file: f}
	r.out = &readFileOutput{Path: path.Abs, Size: size}
	r.noteRealName(path)
	if err := r.read(ctx); err != nil {
		return nil, err
	}
	r.out.shown = r.within(req.MaxText)
	return r.out, nil
}

// fileRead is one call, and the text that it has so far.
type fileRead struct {
	*Engines
	readFileInput
	page
	req   *tool.Request
	path  workspace.Path
	file  *os.File
	codec textfile.Codec
	out   *readFileOutput
}

// fileView is a way to show a file.
type fileView int

const (
	asText fileView = iota
	asCells
	asImage
	asPDF
	asBinary
)

// viewOf chooses how to show a file that starts with head.
func (r *fileRead) viewOf(head []byte) fileView {
	switch {
	case picture.Sniff(head):
		return asImage
	case pdf.Sniff(r.path.Rel, head) && !r.asksForBytes():
		return asPDF
	case r.codec.IsBinary(head):
		return asBinary
	case notebook.Named(r.path.Rel) && r.line() == 0 && !r.asksForBytes():
		return asCells
	}
	return asText
}

// memoryFor estimates what a view takes until its reply is written.
func (r *fileRead) memoryFor(view fileView) int64 {
	const (
		copies      = 4 // as read, as decoded, and twice as JSON
		largeImage  = 4 << 20
		scannedPage = 256 << 10
	)
	text := min(r.out.Size, int64(r.MaxBytes))
	switch view {
	case asText:
		return copies * text
	case asCells:
		return copies * max(text, min(r.out.Size, workspace.MaxFileSize))
	case asImage:
		return copies * min(r.out.Size, largeImage)
	case asPDF:
		return copies * mostScans * scannedPage
	default:
		return 0
	}
}

func (r *fileRead) read(ctx context.Context) (err error) {
	head := make([]byte, min(r.out.Size, textfile.SniffSize))
	if _, err := r.file.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	r.codec, err = textfile.Detect(head, r.Encoding)
	if err != nil {
		return err
	}
	view := r.viewOf(head)
	giveBack, err := budget.Results.Take(ctx, r.memoryFor(view))
	if err != nil {
		return err
	}
	defer giveBack()
	switch view {
	case asImage:
		return r.readImage(ctx)
	case asPDF:
		return r.readPDF(ctx)
	case asBinary:
		r.describeBinary("a binary file")
		return nil
	case asText, asCells:
	}
	text, err := r.readContents(ctx)
	if err != nil {
		return err
	}
	if view == asCells {
		if isNotebook, err := r.readNotebook(ctx); isNotebook || err != nil {
			return err
		}
	}
	if r.Page > 1 {
		r.note("page is ignored here: it is for a PDF, or for a notebook with no offset.")
	}
	part := r.describeText(text)
	r.Seen.Show(r.path.Rel, part.Start, part.Raw)
	return nil
}

// readContents fills in the result's text, as the file has it.
func (r *fileRead) readContents(ctx context.Context) (*textfile.Page, error) {
	wanted := textfile.Range{Line: r.line(), Byte: r.firstByte(), MaxLines: r.Limit, MaxBytes: r.MaxBytes}
	text, err := r.codec.ReadPage(ctx, r.file, r.out.Size, wanted)
	if err == nil && hasTooManyEscapes(text.Text) {
		wanted.MaxBytes = mostEscaped
		text, err = r.codec.ReadPage(ctx, r.file, r.out.Size, wanted)
	}
	if err != nil {
		return nil, err
	}
	r.out.Contents = text.Text
	r.out.Truncated = text.More
	r.out.Encoding = r.codec.Name
	if text.More {
		r.out.NextOffset = text.NextLine()
		r.out.NextByteOffset = text.End()
	}
	return text, nil
}

// mostEscaped is how many control codes a result may hold. JSON takes six bytes for each.
const mostEscaped = 4 << 20

func hasTooManyEscapes(text string) bool {
	if len(text) <= mostEscaped {
		return false
	}
	count := 0
	for i := range len(text) {
		if c := text[i]; c < ' ' && c != '\n' && c != '\r' && c != '\t' {
			count++
		}
	}
	return count > mostEscaped
}

func (r *fileRead) readImage(ctx context.Context) error {
	img, err := picture.Load(ctx, r.file, r.out.Size)
	if unusable, ok := errors.AsType[picture.Unusable](err); ok {
		r.describeBinary(string(unusable) + ", so binary")
		return nil
	}
	if err != nil {
		return err
	}
	r.out.Image = new(infoOf(img))
	r.note("An image of %dx%d pixels.", img.Original.X, img.Original.Y)
	if img.Width != img.Original.X || img.Height != img.Original.Y {
		r.note("It is shown scaled to %dx%d.", img.Width, img.Height)
	}
	return nil
}

// attach adds a picture from inside a document, and returns its number.
func (r *fileRead) attach(img *picture.Picture) int {
	r.out.Pictures = append(r.out.Pictures, infoOf(img))
	return len(r.out.Pictures)
}

func (r *fileRead) describeBinary(what string) {
	r.out.Binary = true
	size := words.Size(r.out.Size)
	r.note("This is %s (%s), and is not shown. Inspect it with a command such as file or xxd.", what, size)
}

// describeText returns the part of the text that the model is shown.
func (r *fileRead) describeText(whole *textfile.Page) *textfile.Page {
	room := bodyRoom(r.req, 250+r.notesSize())
	numberWidth := 0
	if r.LineNumbers && whole.Line > 0 {
		numberWidth = len(strconv.Itoa(whole.Line+min(len(whole.Text), room))) + 1
	}
	part := whole.Shrink(room, numberWidth)
	if numberWidth == 0 {
		r.body.WriteString(part.Text)
	} else {
		n := part.Line
		for line := range strings.Lines(part.Text) {
			r.printf("%d\t%s", n, line)
			n++
		}
	}
	characters := part.Raw
	if r.firstByte() > 0 {
		characters = afterPartialCharacter(characters) // which is no sign of another encoding
	}
	if r.out.Encoding == "utf-8" && !utf8.Valid(characters) {
		r.note("Bytes that are not UTF-8 are shown as \ufffd. Give encoding, such as windows-1252, to read them.")
	}
	size, next := r.out.Size, part.NextLine()
	wasCutUnasked := part.More && r.Limit == 0 && part.Start < 4 // past a BOM, the model is reading on
	if wasCutUnasked && r.req.MaxText >= 1000 && r.OffersCode() && r.Code.CanOutline(r.Path) {
		r.note("code action=outline gives a map of the whole file.")
	}
	switch {
	case part.More && next > 0:
		r.note("Lines %d-%d of a file of %s. Continue with offset=%d.", part.Line, next-1, words.Size(size), next)
	case part.More:
		r.note("Cut at byte %d of %d. Continue with byte_offset=%d.", part.End(), size, part.End())
	case part.Text == "" && r.firstByte() > 0:
		r.note("The file ends there.")
	case part.Text == "":
		r.note("The file is empty.")
	}
	return part
}

// afterPartialCharacter drops the end of a UTF-8 character that raw starts with.
func afterPartialCharacter(raw []byte) []byte {
	for n := 1; n < utf8.UTFMax && len(raw) > 0 && !utf8.RuneStart(raw[0]); n++ {
		raw = raw[1:]
	}
	return raw
}

func (p *page) notesSize() (size int) {
	for _, note := range p.notes {
		size += len(note) + len("\n[]")
	}
	return size
}
