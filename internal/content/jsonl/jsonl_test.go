package jsonl

import (
	"io"
	"reflect"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/jsontext"

	"golang.org/x/text/encoding/unicode"
)

func readAll(r io.Reader) (lines []Line) {
	for reader := NewReader(r); ; {
		line, err := reader.Next()
		if err != nil {
			return lines
		}
		lines = append(lines, line)
	}
}

func TestInputReadsTheSameHoweverItIsSaved(t *testing.T) {
	const text = "{\"é\":1}\r\n\r\n \t\r\n{}"
	want := []Line{{Number: 1, Data: []byte(`{"é":1}`)}, {Number: 4, Data: []byte("{}")}}
	forms := []string{text, "\ufeff" + text + "\n\n"}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, bom := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			wide, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
			forms = append(forms, wide)
		}
	}
	for _, form := range forms {
		if got := readAll(strings.NewReader(form)); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v", form, got)
		}
	}
}

func TestTheSizeLimitFromBothSides(t *testing.T) {
	const head, tail = `{"method":"m","params":{"name":"n","arguments":{"id":1,"x":"`, `"}},"id":7}`
	filler := strings.Repeat("x", jsontext.MaxCall-len(head)-len(tail))
	lines := readAll(io.MultiReader(strings.NewReader(head+filler+tail+"\r\n"), strings.NewReader(head+filler+"x"+tail+"\nnext\n")))
	if len(lines) != 3 || lines[0].TooLong || len(lines[0].Data) != jsontext.MaxCall || !lines[1].TooLong || len(lines[1].Data) > 2*keptEnd || string(lines[2].Data) != "next" {
		t.Fatalf("%d lines", len(lines))
	}
	if id, name := Salvage(lines[1].Data, "id"), Salvage(lines[1].Data, "name"); string(id) != "7" || string(name) != `"n"` {
		t.Errorf("id %s, name %s", id, name)
	}
}

func TestDepthIsReadFromTheMessage(t *testing.T) {
	deep := strings.Repeat("[", 2*jsontext.MaxDepth)
	for message, want := range map[string]bool{
		deep:                      true,
		`{"a":"\\","b":` + deep:   true,
		`{"a":"\"` + deep + `"`:   false,
		`{"max_depth":`:           false,
		strings.Repeat("[]", 500): false,
	} {
		if got := IsTooDeep([]byte(message)); got != want {
			t.Errorf("%.40s: got %v", message, got)
		}
	}
}
