// Package jsonl reads JSON Lines, as people and models send them.
package jsonl

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/content/textfile"
)

const keptEnd = 4 << 10 // of each end of a line that is too long

// Line is a line that is not blank.
type Line struct {
	Number int
	// Data belongs to the caller. If TooLong, it holds only the line's two ends.
	Data    []byte
	TooLong bool
}

// Reader reads lines of any length in bounded memory. It accepts a BOM, CRLF and
// UTF-16.
type Reader struct {
	source io.Reader
	lines  *bufio.Reader
	number int
}

// NewReader reads nothing until Next is called.
func NewReader(r io.Reader) *Reader { return &Reader{source: r} }

// Next returns the next line, or io.EOF.
func (r *Reader) Next() (Line, error) {
	if r.lines == nil {
		r.lines = bufio.NewReaderSize(textfile.NewReader(r.source), 64<<10)
	}
	for {
		r.number++
		line := Line{Number: r.number}
		var pieces [][]byte // joined once, which takes less memory than growing
		size, err := 0, bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) {
			var piece []byte
			piece, err = r.lines.ReadSlice('\n')
			pieces, size = append(pieces, bytes.Clone(piece)), size+len(piece)
			ending := len(piece) - len(bytes.TrimSuffix(bytes.TrimSuffix(piece, []byte("\n")), []byte("\r")))
			if line.TooLong = size > jsontext.MaxCall+len("\r\n") || size-ending > jsontext.MaxCall && len(piece) > ending; line.TooLong {
				end := bytes.Join(pieces[max(1, len(pieces)-2):], nil)
				pieces = [][]byte{pieces[0][:keptEnd], end[max(0, len(end)-keptEnd):]}
			}
		}
		if line.Data = pieces[0]; len(pieces) > 1 {
			line.Data = bytes.Join(pieces, nil)
		}
		if line.Data = bytes.TrimSpace(bytes.TrimPrefix(line.Data, []byte(textfile.BOM))); len(line.Data) > 0 || line.TooLong {
			return line, nil
		}
		if err != nil {
			return line, err
		}
	}
}

// TooLarge is the error for a call over jsontext.MaxCall.
func TooLarge() *fault.Error { return fault.From(args.TooLarge()) }

// TooDeep is the error for arguments nested beyond jsontext.MaxDepth.
func TooDeep() *fault.Error { return fault.From(args.TooDeep()) }

// IsTooDeep reports whether a decoder gave up on the nesting.
func IsTooDeep(err error) bool { return strings.Contains(err.Error(), "depth") }

var scalarField = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(id|call_id|name|method)"\s*:\s*("[^"\\]*"|-?\d+)`)
})

// Salvage finds a short field of a line that cannot be parsed, so that the error
// can be addressed to its sender. It returns its JSON, or nil.
func Salvage(data []byte, key string) json.RawMessage {
	const searched = 512
	head, _, _ := bytes.Cut(data[:min(len(data), searched)], []byte(`"arguments"`))
	tail := bytes.TrimSuffix(data[max(0, len(data)-searched):], []byte("}"))
	for _, part := range [][]byte{head, tail[bytes.LastIndexByte(tail, '}')+1:]} {
		for _, found := range scalarField().FindAllSubmatch(part, -1) {
			if string(found[1]) == key && json.Valid(found[2]) {
				return found[2]
			}
		}
	}
	return nil
}
