// Package jsonl reads JSON Lines, as people and models send them.
package jsonl

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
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
		data, tooLong, err := r.readLine()
		data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte(textfile.BOM)))
		line := Line{Number: r.number, Data: data, TooLong: tooLong}
		if len(data) > 0 || tooLong {
			return line, nil
		}
		if err != nil {
			return line, err
		}
	}
}

// readLine returns the next line with its ending, or the two ends of one that is too long.
func (r *Reader) readLine() (data []byte, tooLong bool, err error) {
	var pieces [][]byte // joined once, which takes less memory than growing
	size := 0
	err = bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) {
		var piece []byte
		piece, err = r.lines.ReadSlice('\n')
		pieces = append(pieces, bytes.Clone(piece))
		size += len(piece)
		tooLong = passesLimit(size, piece)
		if tooLong {
			end := bytes.Join(pieces[max(1, len(pieces)-2):], nil)
			pieces = [][]byte{pieces[0][:keptEnd], end[max(0, len(end)-keptEnd):]}
		}
	}
	if len(pieces) == 1 {
		return pieces[0], tooLong, err
	}
	return bytes.Join(pieces, nil), tooLong, err
}

// passesLimit reports whether a line is too long, given its size so far and the
// piece that was read last. The line's ending does not count.
func passesLimit(size int, piece []byte) bool {
	text := bytes.TrimSuffix(bytes.TrimSuffix(piece, []byte("\n")), []byte("\r"))
	if len(text) == 0 {
		// The previous piece may have ended with the CR of this ending.
		return size > jsontext.MaxCall+len("\r\n")
	}
	ending := len(piece) - len(text)
	return size-ending > jsontext.MaxCall
}

// TooLarge is the error for a call over jsontext.MaxCall.
func TooLarge() *fault.Error { return fault.From(args.TooLarge()) }

// TooManyValues is the error for a call over jsontext.MaxValues.
func TooManyValues() *fault.Error { return fault.From(args.TooManyValues()) }

// TooDeep is the error for arguments nested beyond jsontext.MaxDepth.
func TooDeep() *fault.Error { return fault.From(args.TooDeep()) }

// envelopeDepth is more than any format wraps around a call's arguments.
const envelopeDepth = 8

// IsTooDeep reports whether a message is nested deeper than any call may be. The
// message need not be valid JSON: this explains why a decoder refused it.
func IsTooDeep(message []byte) bool {
	depth := 0
	inString := false
	for i := 0; i < len(message) && depth <= jsontext.MaxDepth+envelopeDepth; i++ {
		switch c := message[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > jsontext.MaxDepth+envelopeDepth
}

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
