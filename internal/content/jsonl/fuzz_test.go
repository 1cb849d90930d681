package jsonl

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"testing"
	"testing/iotest"
)

// The lines do not depend on how the bytes arrive, and what is salvaged from one is JSON.
func FuzzReader(f *testing.F) {
	f.Add([]byte("\ufeff{\"id\":1,\"arguments\":{\"id\":2}}\r\n\n  [[\"\\\"\"\n{\"name\":\"x\""))
	f.Add([]byte("\xff\xfe{\x00}\x00\r\x00\n\x00"))
	f.Add([]byte("{\x00}\x00\n\x00"))
	readAll := func(source io.Reader) (lines []Line) {
		reader := NewReader(source)
		for line, err := reader.Next(); err == nil; line, err = reader.Next() {
			lines = append(lines, line)
		}
		return lines
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		lines := readAll(bytes.NewReader(stream))
		if dripped := readAll(iotest.OneByteReader(bytes.NewReader(stream))); !reflect.DeepEqual(lines, dripped) {
			t.Fatalf("at once %v, and byte by byte %v", lines, dripped)
		}
		for _, line := range lines {
			if len(line.Data) == 0 || bytes.Contains(line.Data, []byte("\n")) {
				t.Errorf("the line %q", line.Data)
			}
			if id := Salvage(line.Data, "id"); id != nil && !json.Valid(id) {
				t.Errorf("the id %q", id)
			}
			openings := bytes.Count(line.Data, []byte("[")) + bytes.Count(line.Data, []byte("{"))
			if IsTooDeep(line.Data) && openings <= 64 {
				t.Errorf("%q is not too deep", line.Data)
			}
		}
	})
}
