// Package jsontext writes JSON for people and models, and states the limits of a call.
package jsontext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
)

const (
	// MaxCall is the size of the largest call.
	MaxCall = 64 << 20
	// MaxDepth is how deep a call's arguments may be nested.
	MaxDepth = 64
	// MaxValues is how many values a call's lists and objects may hold in all. Decoded,
	// each takes far more memory than its text.
	MaxValues = 1_000_000
)

// HasTooManyValues reports whether JSON passes MaxValues. It need not be valid.
func HasTooManyValues(data []byte) bool {
	if len(data) <= 2*MaxValues {
		return false
	}
	count := 0
	inString := false
	for i := 0; i < len(data) && count <= MaxValues; i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == ',' || c == '[' || c == '{'):
			count++
		}
	}
	return count > MaxValues
}

// Marshal is json.Marshal that leaves <, > and & as they are. A panic in a
// MarshalJSON method is an error.
func Marshal(v any) (data []byte, err error) {
	defer func() {
		if p := recover(); p != nil {
			data, err = nil, fmt.Errorf("marshalling panicked: %v", p)
		}
	}()
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Reworded returns an error from decoding an object without the names of Go's types.
func Reworded(err error) error {
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !isMismatch:
		return err
	case mismatch.Field == "":
		return errors.New("it is not an object")
	}
	return fmt.Errorf("%q has the wrong type", mismatch.Field)
}

// Fields yields an object's names and values in their order, which a map loses.
// It yields nothing for anything else.
func Fields(object []byte) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		decoder := json.NewDecoder(bytes.NewReader(object))
		if start, _ := decoder.Token(); start != json.Delim('{') {
			return
		}
		for decoder.More() {
			var value json.RawMessage
			token, _ := decoder.Token()
			name, _ := token.(string)
			if decoder.Decode(&value) != nil || !yield(name, value) {
				return
			}
		}
	}
}

// Plain writes JSON as text for a model: a line for each field of an object, and
// strings without their quotes.
func Plain(data []byte) string {
	unquoted := func(raw []byte) (text string) {
		if json.Unmarshal(raw, &text) != nil {
			return string(raw)
		}
		return text
	}
	if !bytes.HasPrefix(data, []byte("{")) {
		return unquoted(data)
	}
	var lines []string
	for name, value := range Fields(data) {
		lines = append(lines, name+": "+unquoted(value))
	}
	return strings.Join(lines, "\n")
}
