package args_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
)

type sample struct {
	Path  string `json:"path" jsonschema:"A file"`
	Edits []struct {
		Old string `json:"old_str"`
		New string `json:"new_str"`
		All bool   `json:"replace_all,omitempty"`
	} `json:"edits,omitempty"`
	Command string   `json:"command,omitempty"`
	Timeout int      `json:"timeout_secs" min:"0" default:"60" max:"300"`
	Offset  *int64   `json:"offset,omitempty" min:"0"`
	Mode    string   `json:"mode,omitempty" enum:"a,b"`
	Files   []string `json:"files,omitempty"`
	Extra   any      `json:"extra,omitempty"`
}

func sampleSchema(t testing.TB) *args.Schema {
	s, err := args.For(reflect.TypeFor[sample](), habit.Common()...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTheSchemaShownIsPortable(t *testing.T) {
	shown := string(sampleSchema(t).Shown)
	if !strings.HasPrefix(shown, `{"type":"object","properties":{"path":{"type":"string","description":"A file"},"edits":{"type":"array","items":`) ||
		!strings.HasSuffix(shown, `"required":["path"]}`) || strings.Contains(shown, "null") || strings.Contains(shown, "maximum") {
		t.Error(shown)
	}
}

func TestSlipsAreRepaired(t *testing.T) {
	const edit = `{"path":"a","edits":[{"old_str":"x","new_str":""}],"timeout_secs":60}`
	for given, want := range map[string]string{
		`"{\"path\":\"a\"}"`: `{"path":"a","timeout_secs":60}`,
		`{"filePath":"a","mode":"","offset":null,"timeout_secs":0}`:                    `{"path":"a","timeout_secs":60}`,
		`{"path":"a","file_path":"a","offset":"","files":""}`:                          `{"path":"a","timeout_secs":60}`,
		`{"path":12,"offset":0,"timeout_secs":" 5 "}`:                                  `{"path":"12","timeout_secs":5,"offset":0}`,
		`{"path":"a","timeout_ms":1500,"offset":1e3}`:                                  `{"path":"a","timeout_secs":2,"offset":1000}`,
		`{"path":"a","timeout_secs":1e99}`:                                             `{"path":"a","timeout_secs":300}`,
		`{"path":"a","files":"b","cmd":"c","description":"d"}`:                         `{"path":"a","command":"c","timeout_secs":60,"files":["b"]}`,
		`{"path":"\ud83d\ude00\\ud800","files":"[\"b\"]"}`:                             `{"path":"\ud83d\ude00\\ud800","timeout_secs":60,"files":["b"]}`,
		`{"path":"a","old_string":"x","newText":""}`:                                   edit,
		`{"path":"a","edits":{"oldString":"x","new_str":""}}`:                          edit,
		`{"path":"a","edits":"[{\"old_str\":\"x\",\"new_str\":\"\"}]","old_str":null}`: edit,
		`{"path":"a","old_str":"x","new_str":"","replaceAll":"True"}`:                  `{"path":"a","edits":[{"old_str":"x","new_str":"","replace_all":true}],"timeout_secs":60}`,
	} {
		got, err := sampleSchema(t).Check(json.RawMessage(given))
		if err != nil || string(got.Arguments) != want || strings.Contains(want, "300") != (len(got.Notes) == 1) {
			t.Errorf("%s gave %s, %q, %v", given, got.Arguments, got.Notes, err)
		}
	}
}

func nested(depth int) string {
	return `{"path":"a","extra":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

func TestMistakesAreNamed(t *testing.T) {
	for given, want := range map[string]string{
		``:                                     "Missing argument: path",
		`{"path":null}`:                        "Missing argument: path",
		`[]`:                                   "must be a JSON object",
		`{"path":"a"`:                          "not valid JSON",
		`{"Path":"a"}`:                         "Did you mean path?",
		`{"path":"a","timeout":5}`:             "Did you mean timeout_secs?",
		`{"path":"a","file_path":"b"}`:         "different values",
		`{"path":"a","offset":-1}`:             "offset must be at least 0",
		`{"path":"a","timeout_ms":-1}`:         "at least 0",
		`{"path":"a","offset":1.5}`:            "offset must be a whole number",
		`{"path":"a","offset":1e30}`:           "offset must be a whole number",
		`{"path":"a","offset":"null"}`:         "offset must be a number",
		`{"path":true}`:                        "path must be a string",
		`{"path":"a","mode":"c"}`:              `one of ["a","b"]`,
		`{"path":"a","old_str":"x"}`:           "Missing argument: edits[0].new_str",
		`{"path":"a","edits":[null]}`:          "edits[0] must be a JSON object",
		`{"path":"a","edits":[],"old_str":""}`: "beside edits",
		`{"path":"\ud800"}`:                    "not valid Unicode",
		"{\"path\":\"\xff\"}":                  "not valid Unicode",
		nested(jsontext.MaxDepth + 1):          "nested",
	} {
		if _, err := sampleSchema(t).Check(json.RawMessage(given)); refusalText(err) == "" || !strings.Contains(refusalText(err), want) {
			t.Errorf("%.80s: want %q, got %v", given, want, err)
		}
	}
	if _, err := sampleSchema(t).Check(json.RawMessage(nested(jsontext.MaxDepth))); err != nil {
		t.Error(err)
	}
}

func TestAWrittenSchemaIsEnforcedInFull(t *testing.T) {
	s, err := args.Parse(json.RawMessage(`{"type":"object","properties":{"word":{"type":"string","pattern":"^a"},"n":{"type":"number"},"free":{"type":"object"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := s.Check(json.RawMessage(`{"word":"ab","n":"-0.5","free":{"k":null}}`)); err != nil || string(got.Arguments) != `{"free":{"k":null},"n":-0.5,"word":"ab"}` {
		t.Errorf("%s, %v", got.Arguments, err)
	}
	if _, err := s.Check(json.RawMessage(`{"word":"b"}`)); refusalText(err) == "" || !strings.Contains(refusalText(err), "word") {
		t.Error(err)
	}
	for _, bad := range []string{`{"type":"string"}`, `{"type":"object","properties":{"a":{"type":"text"}}}`, `{"type":"object","properties":{},"required":["a"]}`} {
		if _, err := args.Parse(json.RawMessage(bad)); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

type declaring struct {
	Path string `json:"path"`
}

func (declaring) Habits() []args.Habit { return []args.Habit{habit.Rename(habit.Of("path", "target"))} }

func TestDeclaredHabitsReplaceTheCommonOnes(t *testing.T) {
	s, err := args.For(reflect.TypeFor[declaring](), habit.Common()...)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := s.Check(json.RawMessage(`{"target":"a"}`)); err != nil || string(got.Arguments) != `{"path":"a"}` {
		t.Errorf("%s, %v", got.Arguments, err)
	}
	if _, err := s.Check(json.RawMessage(`{"file_path":"a"}`)); !strings.Contains(refusalText(err), "Unknown argument") {
		t.Error(err)
	}
}

// What passes must fit the struct, and must need no second repair.
func FuzzCheck(f *testing.F) {
	for _, seed := range []string{`{"path":"a","edits":"{\"oldText\":\"x\",\"newText\":1}","timeout_ms":"9"}`, `"{\"path\":1}"`, nested(3), `{"path":"a","files":[1,"2"],"offset":-0}`} {
		f.Add([]byte(seed))
	}
	s := sampleSchema(f)
	f.Fuzz(func(t *testing.T, raw []byte) {
		got, err := s.Check(raw)
		if err != nil {
			if refusalText(err) == "" {
				t.Fatal(err)
			}
			return
		}
		var decoded sample
		if err := json.Unmarshal(got.Arguments, &decoded); err != nil && !strings.Contains(string(got.Arguments), `"extra"`) {
			t.Fatalf("%s: %v", got.Arguments, err)
		}
		if again, err := s.Check(got.Arguments); err != nil || string(again.Arguments) != string(got.Arguments) {
			t.Fatalf("%s became %s, %v", got.Arguments, again.Arguments, err)
		}
	})
}

// refusalText is empty unless err refuses the arguments as invalid.
func refusalText(err error) string {
	refusal, ok := errors.AsType[*args.Refusal](err)
	if !ok || refusal.TooLarge {
		return ""
	}
	return refusal.Message + "\n" + refusal.Hint
}
