package modelapi_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/modelapi"
	"example.com/loomtools/tool"
)

func TestDefinitionsAreAsRecorded(t *testing.T) {
	tools, err := loomtools.Open(t.TempDir(), &loomtools.Options{Env: testkit.Env(t, "LOOM_SERVER_URL=http://example.invalid")})
	testkit.Must(t, err)
	defer tools.Close()
	for _, format := range modelapi.Formats() {
		data, err := format.Definitions(tools.Definitions())
		testkit.Must(t, err)
		if format == modelapi.Native && (len(data) > 11_000 || len(tools.Definitions()) != 14) {
			t.Errorf("%d tools take %d bytes", len(tools.Definitions()), len(data))
		}
		var indented bytes.Buffer
		testkit.Must(t, json.Indent(&indented, data, "", " "))
		testkit.Golden(t, "testdata/"+string(format)+".json", indented.String()+"\n")
	}
	var results strings.Builder
	for _, d := range tools.Definitions() {
		each, _ := tools.Lookup(d.Name)
		fmt.Fprintf(&results, "%s %s\n", d.Name, each.(interface{ OutputSchema() json.RawMessage }).OutputSchema())
	}
	testkit.Golden(t, "testdata/output-schemas.txt", results.String())
}

func TestResultsAreAsRecorded(t *testing.T) {
	var record strings.Builder
	for _, format := range modelapi.Formats() {
		for _, o := range []tool.Outcome{
			{ID: "c1", Name: "t", Result: map[string]int{"n": 1}, Text: "a < b"},
			{ID: "c2", Name: "t", Text: "An image.", Images: []tool.Image{{MIMEType: "image/png", Data: []byte("png")}}},
			{Name: "t", Err: &tool.Error{Kind: tool.Denied, Message: "No", Hint: "Ask."}, Text: "Error: No\nAsk."},
		} {
			data, err := format.Result(o)
			testkit.Must(t, err)
			fmt.Fprintf(&record, "%s %s\n", format, data)
		}
	}
	testkit.Golden(t, "testdata/results.txt", record.String())
}

func TestCalls(t *testing.T) {
	for format, data := range map[modelapi.Format]string{
		modelapi.Native:          `{"id":"c","name":"t","arguments":{"a":1}}`,
		modelapi.OpenAI:          `{"id":"c","type":"function","function":{"name":"t","arguments":"{\"a\":1}"}}`,
		modelapi.OpenAIResponses: `{"id":"item","call_id":"c","name":"t","arguments":"{\"a\":1}"}`,
		modelapi.Anthropic:       `{"type":"tool_use","id":"c","name":"t","input":{"a":1}}`,
		modelapi.Gemini:          `{"functionCall":{"id":"c","name":"t","args":{"a":1}},"thoughtSignature":"x"}`,
	} {
		if call := format.Call([]byte(data)); call.ID != "c" || call.Name != "t" || call.Err != nil || !bytes.Contains(call.Arguments, []byte(":1}")) {
			t.Errorf("%s: %+v", format, call)
		}
		if call := format.Call([]byte(data[:len(data)-2])); call.ID != "c" || tool.AsError(call.Err).Kind != tool.Serialization {
			t.Errorf("%s, cut off: %+v", format, call)
		}
		for _, bad := range []string{"", "42", "null", "{}", `{"name":7}`} {
			if call := format.Call([]byte(bad)); call.Err == nil || tool.AsError(call.Err).Kind != tool.Serialization {
				t.Errorf("%s, %s: %+v", format, bad, call)
			}
		}
	}
	if _, err := modelapi.Format("other").Definitions(nil); err == nil {
		t.Error("any format was accepted")
	}
}

func TestASchemaThatCannotBeStrictIsNotCalledStrict(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"object","properties":{"free":{"type":"object"}}}`: `"strict":false`,
		`{"type":"object","properties":{}}`:                         `"strict":true`,
	} {
		data, err := modelapi.OpenAIStrict.Definitions([]tool.Definition{{Name: "t", InputSchema: json.RawMessage(schema)}})
		testkit.Must(t, err)
		testkit.Contains(t, string(data), want)
	}
}
