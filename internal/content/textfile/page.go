package textfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

// Range selects part of a file. Zero fields select its start, and no line limit.
type Range struct {
	Line     int   // the first line, from 1
	Byte     int64 // the first byte; used if Line is 0
	MaxLines int
	MaxBytes int
}

// Page is part of a file, as text.
type Page struct {
	Text string
	// Raw is what the file holds from Start on, and Text was decoded from.
	Raw   []byte
	Start int64
	// Line is the number of the first line, or 0 if counting was not worth it.
	Line int
	// More means that the file goes on.
	More bool

	codec Codec
}

// A byte offset beyond this is not translated into a line number.
const maxCounted = 16 << 20

// ReadPage reads part of a file of the given size, in memory that depends on
// the range alone.
func (c Codec) ReadPage(ctx context.Context, f io.ReaderAt, size int64, r Range) (*Page, error) {
	page := &Page{codec: c, Start: max(r.Byte, int64(len(c.BOM))), Line: 1}
	err := page.seek(ctx, f, size, r)
	if err != nil {
		return nil, err
	}
	if c.order != nil {
		page.Start &^= 1
	}
	if c.Name == "iso-2022-jp" {
		c.shift, err = lastEscape(ctx, f, page.Start)
		if err != nil {
			return nil, err
		}
		page.codec = c
	}

	// Reading a little more shows whether the cut falls inside a character.
	raw := make([]byte, min(int64(r.MaxBytes)+utf8.UTFMax, size-page.Start))
	n, err := f.ReadAt(raw, page.Start)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	raw = raw[:n]
	page.Raw = raw[:c.boundary(raw, r.MaxBytes)]
	if end, passed := c.afterLines(page.Raw, r.MaxLines); r.MaxLines > 0 && passed == r.MaxLines {
		page.Raw = page.Raw[:end]
	}
	page.More = len(page.Raw) < len(raw)
	page.Text = c.display(page.Raw)
	return page, nil
}

// seek moves the start of the page to the start of the range, and finds its line.
func (p *Page) seek(ctx context.Context, f io.ReaderAt, size int64, r Range) error {
	switch {
	case r.Byte > size:
		has := words.Count(size, "byte")
		return fault.New(fault.Invalid, "byte_offset %d is past the end: the file has %s", r.Byte, has)
	case r.Line > 1:
		start, passed, err := p.codec.skipLines(ctx, f, size, r.Line-1)
		if err != nil {
			return err
		}
		if passed < r.Line-1 || start == size {
			if start < size {
				passed++ // the last line has no ending
			}
			has := words.Count(passed, "line")
			return fault.New(fault.Invalid, "offset %d is past the end: the file has %s", r.Line, has)
		}
		p.Start = start
		p.Line = r.Line
	case r.Byte > maxCounted:
		p.Line = 0
	case r.Byte > 0:
		_, passed, err := p.codec.skipLines(ctx, f, r.Byte, maxCounted)
		if err != nil {
			return err
		}
		p.Line += passed
	}
	return nil
}

// lastEscape returns the escape sequence of ISO-2022-JP that is last on the line
// before the byte at end, if there is one.
func lastEscape(ctx context.Context, f io.ReaderAt, end int64) ([]byte, error) {
	const block, longest = 4096, 4
	buf := make([]byte, block+longest)
	for ; end > 0 && ctx.Err() == nil; end -= block {
		start := max(0, end-block)
		n, err := f.ReadAt(buf, start)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		i := bytes.LastIndexAny(buf[:min(n, int(end-start))], "\x1b\n")
		switch {
		case i < 0:
		case buf[i] == '\n':
			return nil, nil
		case bytes.HasPrefix(buf[i:n], []byte("\x1b$(")):
			return buf[i:min(i+longest, n)], nil
		default:
			return buf[i:min(i+3, n)], nil
		}
	}
	return nil, ctx.Err()
}

// End returns the offset of the byte after the page.
func (p *Page) End() int64 { return p.Start + int64(len(p.Raw)) }

// NextLine returns the number of the line after the page, or 0 if it is not
// known or the page ends inside a line.
func (p *Page) NextLine() int {
	end, lines := p.codec.afterLines(p.Raw, len(p.Raw))
	if p.Line == 0 || end != len(p.Raw) {
		return 0
	}
	return p.Line + lines
}

// Shrink returns the start of the page that has at most limit characters, where
// each line costs perLine more. It ends at a line's end if there is one.
func (p *Page) Shrink(limit, perLine int) *Page {
	if perLine == 0 && len(p.Text) <= limit {
		return p
	}
	end, used := 0, 0
	codec := p.codec
	for end < len(p.Raw) {
		size, found := p.codec.afterLines(p.Raw[end:], 1)
		if found == 0 {
			size = len(p.Raw) - end
		}
		used += perLine + utf8.RuneCountInString(codec.display(p.Raw[end:end+size]))
		if used > limit {
			break
		}
		end += size
		codec.shift = nil // an escape sequence lasts to the end of its line
	}
	if end == 0 {
		end = p.codec.boundary(p.Raw, limit-perLine)
	}
	if end == len(p.Raw) {
		return p
	}
	short := *p
	short.Raw = p.Raw[:end]
	short.More = true
	short.Text = p.codec.display(short.Raw)
	return &short
}

func (c Codec) decoder() *encoding.Decoder {
	switch c.Name {
	case "utf-16le":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case "utf-16be":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	d := c.legacy.NewDecoder()
	if c.shift != nil {
		d.Transformer = shifted{d.Transformer, c.shift}
		d.Reset()
	}
	return d
}

// shifted is a decoder that starts out as if it had read an escape sequence.
type shifted struct {
	transform.Transformer
	escape []byte
}

func (s shifted) Reset() {
	s.Transformer.Reset()
	_, _, _ = s.Transform(make([]byte, 16), s.escape, true) // a damaged one changes nothing
}

func (c Codec) display(raw []byte) string {
	if !c.IsUTF8() {
		raw, _ = c.decoder().Bytes(raw) // decoders replace what they cannot read
	}
	return Lossy(raw)
}

// NewReader returns what r holds as UTF-8, without a BOM. UTF-16 is recognised
// by its BOM, or by the NUL beside a first character that is ASCII.
func NewReader(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	head, _ := buffered.Peek(2) // an error comes back at the first Read
	label := ""
	switch {
	case len(head) < 2:
	case head[0] == BOM[0]:
		head, _ = buffered.Peek(len(BOM))
	case head[0] != 0 && head[1] == 0:
		label = "utf-16le"
	case head[0] == 0 && head[1] != 0:
		label = "utf-16be"
	}
	c, _ := Detect(head, label)
	_, _ = buffered.Discard(len(c.BOM)) // they were peeked
	if c.IsUTF8() {
		return buffered
	}
	return transform.NewReader(buffered, c.decoder())
}

// boundary returns the last place between characters at or before limit. It
// passes the limit only to hold one character, so that paging always advances.
func (c Codec) boundary(raw []byte, limit int) int {
	for limit = max(limit, 1); limit < len(raw); limit++ {
		var n int
		switch {
		case c.IsUTF8():
			n = len(words.Head(raw, limit))
		case c.order != nil:
			n = limit &^ 1
			splitsPair := n > 0 && c.order.Uint16(raw[n-2:])&0xfc00 == 0xd800
			if splitsPair {
				n -= 2
			}
		default:
			_, n, _ = c.decoder().Transform(make([]byte, 4*limit), raw[:limit], false)
		}
		if n > 0 {
			return n
		}
	}
	return len(raw)
}

// afterLines passes up to n line ends, and returns the offset after the last.
func (c Codec) afterLines(raw []byte, n int) (end, passed int) {
	if c.order != nil {
		for i := 0; i+1 < len(raw) && passed < n; i += 2 {
			if c.order.Uint16(raw[i:]) == '\n' {
				end = i + 2
				passed++
			}
		}
		return end, passed
	}
	if n > 64 {
		all := bytes.Count(raw, []byte("\n"))
		if all == 0 {
			return 0, 0
		}
		if all <= n {
			return bytes.LastIndexByte(raw, '\n') + 1, all
		}
	}
	for ; passed < n; passed++ {
		i := bytes.IndexByte(raw[end:], '\n')
		if i < 0 {
			break
		}
		end += i + 1
	}
	return end, passed
}

// skipLines passes up to n line ends among the first size bytes of f.
func (c Codec) skipLines(ctx context.Context, f io.ReaderAt, size int64, n int) (end int64, passed int, err error) {
	end = int64(len(c.BOM))
	buf := make([]byte, min(size, 256<<10))
	for at := end; at < size && passed < n; at += int64(len(buf)) {
		got, err := f.ReadAt(buf[:min(int64(len(buf)), size-at)], at)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, 0, err
		}
		if after, found := c.afterLines(buf[:got], n-passed); found > 0 {
			end = at + int64(after)
			passed += found
		}
		if err := ctx.Err(); err != nil {
			return 0, 0, err
		}
	}
	return end, passed, nil
}
