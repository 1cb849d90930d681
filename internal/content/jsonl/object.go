package jsonl

import (
	"bytes"
	"encoding/json"
	"iter"
	"strings"
)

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
