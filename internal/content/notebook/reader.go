package notebook

import (
	"bytes"
	"encoding/json"
	"fmt"
)

const jsonSpace = " \t\r\n"

// reader walks JSON, and says where each value lies.
type reader struct {
	data    []byte
	start   int
	decoder *json.Decoder
}

func newReader(data []byte, at Span) *reader {
	return &reader{data: data, start: at.Start, decoder: json.NewDecoder(bytes.NewReader(at.of(data)))}
}

// offset returns where the last token or value ends.
func (r *reader) offset() int { return r.start + int(r.decoder.InputOffset()) }

// next returns where the next value starts.
func (r *reader) next() int {
	return len(r.data) - len(bytes.TrimLeft(r.data[r.offset():], jsonSpace+",:"))
}

// unread stands for a value that need not be decoded.
type unread struct{}

func (unread) UnmarshalJSON([]byte) error { return nil }

// skip passes a value.
func (r *reader) skip() (Span, error) {
	start := r.next()
	if err := r.decoder.Decode(&unread{}); err != nil {
		return Span{}, r.invalid(err)
	}
	return Span{start, r.offset()}, nil
}

// object calls member for each key. member must pass the value.
func (r *reader) object(member func(key string) error) error {
	if err := r.expect('{'); err != nil {
		return err
	}
	for r.decoder.More() {
		token, err := r.decoder.Token()
		if err != nil {
			return r.invalid(err)
		}
		key, _ := token.(string)
		if err := member(key); err != nil {
			return err
		}
	}
	return r.expect('}')
}

// list calls element for each element, which it must pass.
func (r *reader) list(element func() error) (Span, error) {
	start := r.next()
	if err := r.expect('['); err != nil {
		return Span{}, err
	}
	for r.decoder.More() {
		if err := element(); err != nil {
			return Span{}, err
		}
	}
	err := r.expect(']')
	return Span{start, r.offset()}, err
}

func (r *reader) expect(delimiter json.Delim) error {
	token, err := r.decoder.Token()
	if err != nil {
		return r.invalid(err)
	}
	if token != delimiter {
		return fmt.Errorf("a %s is expected before byte %d", delimiter, r.offset())
	}
	return nil
}

func (r *reader) invalid(err error) error {
	return fmt.Errorf("the JSON is not valid after byte %d: %w", r.offset(), err)
}
