// Package textfile converts between a file's bytes and UTF-8 text in such a way
// that converting back gives the same bytes, damaged ones included.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

// SniffSize is how much of a file decides whether it is binary.
const SniffSize = 8192

// BOM is the byte order mark in UTF-8.
const BOM = "\ufeff"

// Codec is the encoding of one file.
type Codec struct {
	// Name is the WHATWG name of the encoding.
	Name string
	// BOM is the byte order mark that the file starts with, if any.
	BOM []byte

	order  binary.ByteOrder  // set for UTF-16
	legacy encoding.Encoding // set for what is neither UTF-8 nor UTF-16
	named  bool              // given by a BOM or the caller, not assumed
	shift  []byte            // for ISO-2022-JP: the escape in force where a page starts
}

// Detect chooses the codec from the start of a file and an optional label. A
// byte order mark beats the label, as it does in a browser.
func Detect(head []byte, label string) (Codec, error) {
	c := Codec{Name: "utf-8", named: label != ""}
	if c.named {
		enc, err := htmlindex.Get(label)
		if err != nil {
			// People write latin-1, utf_8 and shift-jis for labels that are spelled otherwise.
			enc, err = htmlindex.Get(strings.NewReplacer("-", "", "_", "").Replace(label))
		}
		c.Name, _ = htmlindex.Name(enc)
		if err != nil || c.Name == "replacement" {
			return c, fault.New(fault.Invalid, "Unknown encoding: %s", words.Shorten(label, 60)).
				WithHint("Use a WHATWG label, such as utf-8, utf-16le, windows-1252, shift_jis or gbk.")
		}
		c.legacy = enc
	}
	switch {
	case bytes.HasPrefix(head, []byte(BOM)):
		c.Name = "utf-8"
		c.BOM = []byte(BOM)
	case bytes.HasPrefix(head, []byte("\xff\xfe\x00\x00")): // UTF-32, which counts as binary
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		c.Name = "utf-16le"
		c.BOM = []byte("\xff\xfe")
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		c.Name = "utf-16be"
		c.BOM = []byte("\xfe\xff")
	}
	c.named = c.named || c.BOM != nil
	switch c.Name {
	case "utf-8":
		c.legacy = nil
	case "utf-16le":
		c.legacy = nil
		c.order = binary.LittleEndian
	case "utf-16be":
		c.legacy = nil
		c.order = binary.BigEndian
	}
	return c, nil
}

// IsUTF8 reports whether the file's bytes are its text.
func (c Codec) IsUTF8() bool { return c.order == nil && c.legacy == nil }

// IsBinary reports whether a file that starts with head is not text.
func (c Codec) IsBinary(head []byte) bool {
	return c.order == nil && bytes.IndexByte(head[:min(len(head), SniffSize)], 0) >= 0
}

// Bytes that stand for no character are carried through the text as sequences
// that valid UTF-8 never holds, so nothing that a caller sends can match them.
const (
	escapeByte = 0xf8 // followed by the raw byte, a nibble in each of two bytes
	escapeSize = 3
)

func appendEscaped(text, raw []byte) []byte {
	for _, b := range raw {
		text = append(text, escapeByte, 0x80|b>>4, 0x80|b&15)
	}
	return text
}

// Decode returns the text of a whole file, without its BOM. It may alias data.
func (c Codec) Decode(data []byte) ([]byte, error) {
	data = bytes.TrimPrefix(data, c.BOM)
	switch {
	case c.order != nil:
		return c.decodeUTF16(data), nil
	case c.legacy == nil:
		return data, nil
	}
	size, lossless := c.measure(data)
	if lossless {
		text, _, err := transform.Append(c.legacy.NewDecoder(), make([]byte, 0, size+slack), data)
		return text, err
	}
	if c.Name == "iso-2022-jp" {
		return nil, fault.New(fault.Invalid, "The file would not survive a rewrite as %s", c.Name).
			WithHint("Check the encoding, or convert the file with iconv first.")
	}
	return c.decodeByCharacter(data), nil
}

// slack lets a buffer take a small edit, or a transformer's last step, unmoved.
const slack = 4096

// measure returns the size of data as text, and whether that text encodes back to
// data. It keeps no copy of either.
func (c Codec) measure(data []byte) (size int, lossless bool) {
	again := &comparer{rest: data}
	encoder := transform.NewWriter(again, c.legacy.NewEncoder())
	n, err := io.Copy(encoder, transform.NewReader(bytes.NewReader(data), c.legacy.NewDecoder()))
	if err != nil || encoder.Close() != nil {
		return int(n), false
	}
	return int(n), !again.differs && len(again.rest) == 0
}

// comparer checks what is written to it against rest.
type comparer struct {
	rest    []byte
	differs bool
}

func (c *comparer) Write(p []byte) (int, error) {
	rest, ok := bytes.CutPrefix(c.rest, p)
	c.rest = rest
	c.differs = c.differs || !ok
	return len(p), nil
}

func (c Codec) decodeUTF16(data []byte) []byte {
	room := slack
	for i := 0; i+1 < len(data); i += 2 {
		if r := rune(c.order.Uint16(data[i:])); utf16.IsSurrogate(r) {
			room += 2
		} else {
			room += utf8.RuneLen(r)
		}
	}
	text := make([]byte, 0, room)
	for len(data) >= 2 {
		r := rune(c.order.Uint16(data))
		size := 2
		if utf16.IsSurrogate(r) && len(data) >= 4 {
			if pair := utf16.DecodeRune(r, rune(c.order.Uint16(data[2:]))); pair != utf8.RuneError {
				r = pair
				size = 4
			}
		}
		if utf16.IsSurrogate(r) {
			text = appendEscaped(text, data[:size])
		} else {
			text = utf8.AppendRune(text, r)
		}
		data = data[size:]
	}
	return appendEscaped(text, data)
}

// decodeByCharacter escapes each character that does not encode back to the
// bytes it came from.
func (c Codec) decodeByCharacter(data []byte) []byte {
	text := make([]byte, 0, len(data)+len(data)/2)
	decoder, encoder := c.legacy.NewDecoder(), c.legacy.NewEncoder()
	var char, again [16]byte
	for len(data) > 0 {
		if data[0] < utf8.RuneSelf {
			text = append(text, data[0])
			data = data[1:]
			continue
		}
		written, size := 0, 0
		for n := 1; size == 0 && n <= min(4, len(data)); n++ {
			written, size, _ = decoder.Transform(char[:], data[:n], false)
		}
		n, _, err := encoder.Transform(again[:], char[:written], true)
		switch {
		case size > 0 && err == nil && bytes.Equal(again[:n], data[:size]):
			text = append(text, char[:written]...)
		case size == 0 || bytes.ContainsRune(char[:written], utf8.RuneError):
			size = 1
			fallthrough
		default:
			text = appendEscaped(text, data[:size])
		}
		data = data[size:]
	}
	return text
}

// Encode is the inverse of Decode. It may alias text.
func (c Codec) Encode(text []byte) ([]byte, error) { return c.EncodeOver(nil, text) }

// EncodeOver is Encode, but may overwrite spare to save a copy of a large file.
// spare must not overlap text.
func (c Codec) EncodeOver(spare, text []byte) ([]byte, error) {
	if c.IsUTF8() && c.BOM == nil {
		return text, nil
	}
	size := len(text)
	if c.order != nil {
		size = utf16Size(text)
	}
	if c.legacy != nil && cap(spare) > 0 {
		size = 0 // the text's size is too high a guess to give up spare for
	}
	data := append(slices.Grow(spare[:0], len(c.BOM)+size), c.BOM...)
	if c.IsUTF8() {
		return append(data, text...), nil
	}
	for len(text) > 0 {
		if text[0] == escapeByte && len(text) >= escapeSize {
			data = append(data, text[1]<<4|text[2]&15)
			text = text[escapeSize:]
			continue
		}
		end := bytes.IndexByte(text[1:], escapeByte) + 1
		if end == 0 {
			end = len(text)
		}
		var err error
		if data, err = c.appendEncoded(data, text[:end]); err != nil {
			return nil, err
		}
		text = text[end:]
	}
	return data, nil
}

func utf16Size(text []byte) (size int) {
	for _, b := range text {
		if b >= 0xf0 {
			size += 4
		} else if utf8.RuneStart(b) {
			size += 2
		}
	}
	return size
}

func (c Codec) appendEncoded(data, text []byte) ([]byte, error) {
	if c.order != nil {
		var units [2]uint16
		for len(text) > 0 {
			r, size := utf8.DecodeRune(text)
			for _, unit := range utf16.AppendRune(units[:0], r) {
				data = append(data, 0, 0)
				c.order.PutUint16(data[len(data)-2:], unit)
			}
			text = text[size:]
		}
		return data, nil
	}
	encoder := c.legacy.NewEncoder()
	data, _, err := transform.Append(encoder, data, text)
	if err == nil {
		return data, nil
	}
	culprit := "a character"
	for _, r := range string(text) {
		if _, err := encoder.String(string(r)); err != nil {
			culprit = fmt.Sprintf("%q (%U)", r, r)
			break
		}
	}
	return nil, fault.New(fault.Invalid, "The encoding %s has no form for %s", c.Name, culprit).
		WithHint("Write it another way, for example as an escape sequence.")
}

// CheckAddition refuses text that could leave two encodings in one file, since
// the file's own is not known.
func (c Codec) CheckAddition(file []byte, addition string) error {
	if !c.named && looksLikeUTF16(file) {
		return fault.New(fault.Invalid, "The file looks like UTF-16 without a BOM").
			WithHint("Give edit_file encoding=utf-16le or utf-16be.")
	}
	if c.named || IsASCII(addition) || utf8.Valid(file) {
		return nil
	}
	return fault.New(fault.Invalid, "The file is not UTF-8, and the new text is not ASCII").
		WithHint("Give the file's encoding to edit_file or write_file, such as encoding=windows-1252, shift_jis or gbk.")
}

// looksLikeUTF16 reports whether every other one of the first four bytes is NUL.
func looksLikeUTF16(file []byte) bool {
	if len(file) < 4 {
		return false
	}
	bigEndian := file[0] == 0 && file[1] != 0 && file[2] == 0 && file[3] != 0
	littleEndian := file[0] != 0 && file[1] == 0 && file[2] != 0 && file[3] == 0
	return bigEndian || littleEndian
}

// IsASCII reports whether s holds only ASCII.
func IsASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// Lossy returns data as a string, with U+FFFD for each invalid byte.
func Lossy(data []byte) string {
	if utf8.Valid(data) {
		return string(data)
	}
	return string(bytes.Runes(data))
}

// Readable returns a whole file as UTF-8 for display, and false if it is binary.
// A UTF-8 file keeps its BOM, as it does in git's diffs.
func Readable(data []byte) ([]byte, bool) {
	c, _ := Detect(data, "") // only a label can be refused
	if c.IsBinary(data) {
		return nil, false
	}
	if c.IsUTF8() {
		return data, true
	}
	text, err := c.Decode(data)
	return text, err == nil
}

// Replace returns the bytes that put content in place of the file old, keeping
// its encoding, its BOM and its line endings if they are all CRLF.
func Replace(old []byte, content, label string) ([]byte, error) {
	c, err := Detect(old, label)
	if err != nil {
		return nil, err
	}
	if label != "" {
		// Here the label says what to write, so it beats the old file's BOM.
		hadBOM := c.BOM != nil
		eitherOrder := c.order != nil && strings.EqualFold(strings.ReplaceAll(label, "-", ""), "utf16")
		if asked, _ := Detect(nil, label); asked.Name != c.Name && !eitherOrder {
			c = asked
		}
		// A file that becomes UTF-16 needs a BOM, or it would be read as binary.
		wasPlainText := utf8.Valid(old) && bytes.IndexByte(old, 0) < 0
		if c.order != nil && (hadBOM || wasPlainText) {
			c.BOM, _ = c.appendEncoded(nil, []byte(BOM))
		}
	}
	if c.BOM != nil {
		content = strings.TrimPrefix(content, BOM)
	}
	if text, isText := Readable(old); isText || c.order != nil {
		if err := c.CheckAddition(old, content); err != nil {
			return nil, err
		}
		if !isText {
			text = c.decodeUTF16(old)
		}
		crlf := bytes.Count(text, []byte("\r\n"))
		allCRLF := crlf > 0 && crlf == bytes.Count(text, []byte("\n"))
		if allCRLF && !strings.Contains(content, "\r") {
			content = strings.ReplaceAll(content, "\n", "\r\n")
		}
	}
	return c.Encode([]byte(content))
}
