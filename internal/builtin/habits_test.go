package builtin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/modelapi"
	"example.com/loomtools/tool"
)

// repaired returns a toolset whose tools do nothing but tell the arguments that they would get.
func repaired(t *testing.T) *loomtools.Toolset {
	tools := open(t, nil, &loomtools.Options{Env: []string{"LOOM_SERVER_URL=http://example.invalid"}})
	tools.Use(func(next tool.Handler) tool.Handler {
		return func(ctx context.Context, req *tool.Request) (*tool.Result, error) {
			if req.Call.Err != nil {
				return next(ctx, req)
			}
			return &tool.Result{Value: req.Arguments, Text: string(req.Arguments)}, nil
		}
	})
	return tools
}

func TestHabits(t *testing.T) {
	tools := repaired(t)
	for _, c := range []struct{ name, given, want string }{
		{"bash", `{"command":["if","a b","$x","it's",""]}`, `"command":"'if' 'a b' '$x' 'it'\\''s' ''"`},
		{"bash", `{"command":["A=b"]}`, `"command":"'A=b'"`},
		{"bash", `{"command":"[\"ls\", \"-l\"]"}`, `"command":"ls -l"`},
		{"bash", `{"command":"[ \"a\" ]"}`, `"command":"[ \"a\" ]"`},
		{"bash", `{"command":"c","timeout":999}`, "\"timeout_secs\":300}\n[timeout was taken as seconds"},
		{"bash", `{"command":"c","timeout":1000}`, "\"timeout_secs\":1}\n[timeout was taken as milliseconds"},
		{"bash", `{"command":"c","timeout":"0.5"}`, `"timeout_secs":1}`},
		{"bash", `{"cmd":"c","yield_time_ms":250,"max_output_tokens":100}`, `"timeout_secs":60,"max_output_chars":400}`},
		{"bash", `{"cmd":"c","yield_time_ms":90000,"login":false,"shell":"/bin/bash"}`, `"timeout_secs":90}`},
		{"bash", `{"cmd":"c","sandbox_permissions":"require_escalated","justification":"j","prefix_rule":["c"]}`,
			"{\"command\":\"c\",\"timeout_secs\":60}\n[sandbox_permissions was ignored"},
		{"read_file", `{"path":"a","view_range":"[2, 5]"}`, `"offset":2,"limit":4,`},
		{"read_file", `{"path":"a","view_range":[2,-1]}`, `"offset":2,"max_bytes"`},
		{"read_file", `{"absolute_path":"a","start_line":3,"end_line":3}`, `"offset":3,"limit":1,`},
		{"list_files", `{"root":"d","depth":2,"max_results":5}`, `{"path":"d","recursive":true,"max_depth":2,"limit":5}`},
		{"Read", `{"file_path":"a.pdf","pages":"10-20"}`, `"page":10}`},
		{"Read", `{"file_path":"a.pdf","pages":3}`, `"page":3}`},
		{"read_file", `{"target_file":"a","should_read_entire_file":false,"start_line_one_indexed":2,
			"end_line_one_indexed_inclusive":4,"explanation":"e"}`, `"offset":2,"limit":3,`},
		{"read_file", `{"target_file":"a","should_read_entire_file":true,"start_line_one_indexed":2,
			"end_line_one_indexed_inclusive":4}`, `{"path":"a","max_bytes"`},
		{"grep_search", `{"query":"q","include_pattern":"*.go","case_sensitive":false,"explanation":"e"}`,
			`{"pattern":"q","glob":"*.go","ignore_case":true,`},
		{"grep_files", `{"pattern":"q","case_sensitive":true,"-o":true}`, "\"ignore_case\":false,\"limit\":100}\n[-o was ignored"},
		{"list_dir", `{"relative_workspace_path":"d","explanation":"e"}`, `{"path":"d",`},
		{"find", `{"pattern":"*.go"}`, `{"pattern":"*.go",`},
		{"edit_file", `{"path":"a","edits":[{"oldText":"a","newText":"b"}],"dryRun":true}`, `"dry_run":true`},
		{"execute_bash", `{"command":"c","is_input":"false","security_risk":"LOW"}`, `{"command":"c",`},
		{"run_terminal_cmd", `{"command":"c","require_user_approval":false}`, `{"command":"c",`},
		{"write_file", `{"path":"a","file_text":""}`, `{"path":"a","content":""}`},
		{"edit_file", `{"path":"a","edits":"[{\"old_str\":\"a\n\tb\",\n\"new_str\":\"\\\"\r\"}]"}`, `[{"old_str":"a\n\tb","new_str":"\"\r"}]`},
		{"oracle", `{"query":"q","model":"dear","temperature":0}`, "{\"query\":\"q\",\"temperature\":0}\n[model was ignored"},
		{"web_search_google", `{"query":"q","allowed_domains":["a.example","b.example"]}`, `"q site:a.example OR site:b.example"`},
		{"WebFetch", `{"url":"u","prompt":"p"}`, "{\"url\":\"u\"}\n[prompt was ignored"},
	} {
		outcome := tools.Execute(t.Context(), tool.Call{Name: c.name, Arguments: json.RawMessage(c.given)})
		if !outcome.OK() || !strings.Contains(outcome.Text, c.want) {
			t.Errorf("%s %s: want %s, got %s", c.name, c.given, c.want, outcome.Text)
		}
	}
}

func TestHabitsThatWouldBeGuessesAreRefused(t *testing.T) {
	tools := repaired(t)
	for _, c := range []struct{ name, given, says string }{
		{"bash", `{"command":"c","timeout":5,"timeout_secs":9}`, "different values"},
		{"bash", `{"command":"c","timeout":-1}`, "at least 0"},
		{"bash", `{"command":["ls",1]}`, "command must be a string"},
		{"bash", `{"command":"c","env":{"a;b":"c"}}`, "not the name of a variable"},
		{"bash", `{"command":"c","shell":"pwsh"}`, "cannot be chosen"},
		{"bash", `{"command":"c","user":"root"}`, "another user"},
		{"bash", `{"command":"c","other":1}`, "background, tty."}, // and none that is unlisted
		{"bash", `{"command":"y","is_input":"true"}`, "action=input"},
		{"bash", `{"command":"c","require_user_approval":true}`, "can only be false"},
		{"read_file", `{"path":"a","pages":"1-2,7"}`, "one range"},
		{"read_file", `{"path":"a","view_range":[5,2]}`, "before it starts"},
		{"read_file", `{"path":"a","view_range":[1]}`, "two line numbers"},
		{"edit_file", `{"path":"a","old_str":"a","new_str":"b","expected_replacements":2}`, "can only be 1"},
	} {
		outcome := tools.Execute(t.Context(), tool.Call{Name: c.name, Arguments: json.RawMessage(c.given)})
		if outcome.OK() || !strings.Contains(outcome.Text, c.says) {
			t.Errorf("%s %s: want %s, got %s", c.name, c.given, c.says, outcome.Text)
		}
	}
}

func TestMaxOutputTokensCutsOnlyTheText(t *testing.T) {
	result, text := testkit.OK[struct{ Stdout string }](t, open(t, nil, nil), "bash", args{"cmd": "seq 5000", "max_output_tokens": 200})
	if len(text) > 820 || !strings.Contains(text, "job action=output") || strings.Count(result.Stdout, "\n") != 5000 {
		t.Errorf("%d bytes of stdout, and the text:\n%s", len(result.Stdout), text)
	}
}

func TestAPlaceholderDoesNotReplaceAFile(t *testing.T) {
	var old strings.Builder
	for n := range 20 {
		fmt.Fprintf(&old, "step(%d);\n", n)
	}
	old.WriteString("// ... the other cases are in b.js\n")
	write := func(line string, overwrite bool) tool.Outcome {
		s := filesNew(t)
		s.write("f", old.String())
		s.ok("read_file", filesArgs{"path": "f"})
		return s.call("write_file", filesArgs{"path": "f", "content": "first();\n" + line + "\n", "overwrite": overwrite})
	}
	for _, line := range []string{
		"// ... rest unchanged ...", "  # ... existing code ...", "/* rest of the file remains the same */",
		"<!-- … previous content … -->", "{/* Other components... */}", "// Rest of the code", "[remaining lines omitted]",
		"-- (omitted for brevity)", "... rest of file ...",
	} {
		if outcome := write(line, false); outcome.OK() || !strings.Contains(outcome.Text, "lacks 21 lines") {
			t.Errorf("%s: %s", line, outcome.Text)
		}
	}
	for _, line := range []string{
		"// ... the other cases are in b.js", "  ...rest,", "[...existing],", "# Loading...", "...",
		"// Leave the input unchanged.", `print("rest unchanged...")`,
	} {
		if outcome := write(line, false); !outcome.OK() {
			t.Errorf("%s: %s", line, outcome.Text)
		}
	}
	if outcome := write("// ... rest unchanged ...", true); !outcome.OK() {
		t.Error(outcome.Text)
	}
	if outcome := write(old.String()+"// ... rest unchanged ...", false); !outcome.OK() {
		t.Errorf("nothing is lost, but: %s", outcome.Text)
	}
}

func TestTheOraclesReplies(t *testing.T) {
	chat := func(message, more string) testkit.Reply {
		return testkit.Reply{Status: 200, Body: `{"choices":[{"message":` + message + `}]` + more + `}`}
	}
	good := chat(`{"content":"42"}`, "")
	long := strings.Repeat("some words ", 4000)
	for _, c := range []struct {
		name     string
		args     args
		replies  []testkit.Reply
		want     string
		requests int
	}{
		{"in parts", nil, []testkit.Reply{chat(`{"content":[{"type":"thinking","thinking":[],"text":"hm"},{"type":"text","text":"4"},{"type":"text","text":"2"}]}`, "")}, "^42$", 1},
		{"a refusal", nil, []testkit.Reply{chat(`{"content":null,"refusal":"I will not"}`, "")}, "refused: I will not", 1},
		{"Gemini's error", nil, []testkit.Reply{{Status: 400, Body: `[{"error":{"code":400,"message":"API key not valid"}}]`}}, "API key not valid", 1},
		{"no quota", nil, []testkit.Reply{{Status: 429, Body: `{"error":{"code":"insufficient_quota","message":"Pay"}}`}, good}, "insufficient_quota Pay", 1},
		{"a rate limit", nil, []testkit.Reply{{Status: 429, Body: `{"error":{"code":"rate_limit_exceeded"}}`}, good}, "^42$", 2},
		{"a cut prompt", args{"query": long}, []testkit.Reply{chat(`{"content":"42"}`, `,"usage":{"prompt_tokens":4096}`)}, "counted only 4096 tokens", 1},
		{"a whole prompt", args{"query": long}, []testkit.Reply{chat(`{"content":"42"}`, `,"usage":{"prompt_tokens":8100}`)}, "^42$", 1},
		{"tuning refused", args{"query": "q", "max_tokens": 9}, []testkit.Reply{{Status: 400}, good}, "(?s)^42.*asked without them", 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			model := testkit.NewMock(t, c.replies...)
			tools := open(t, nil, &loomtools.Options{Env: []string{"ORACLE_URL=" + model.URL, "ORACLE_MODEL=m"}})
			if c.args == nil {
				c.args = args{"query": "q"}
			}
			outcome := testkit.Call(t.Context(), tools, "oracle", c.args)
			if !regexp.MustCompile(c.want).MatchString(outcome.Text) || len(model.Requests()) != c.requests {
				t.Errorf("%d requests gave %q", len(model.Requests()), outcome.Text)
			}
		})
	}
}

func TestLoomsArgumentsReachTheOracleButNotItsModel(t *testing.T) {
	model := testkit.NewMock(t, testkit.Reply{Status: 200, Body: `{"choices":[{"message":{"content":"42"}}]}`})
	tools := open(t, nil, &loomtools.Options{Env: []string{"ORACLE_URL=" + model.URL, "ORACLE_MODEL=m"}})
	testkit.OK[any](t, tools, "oracle", args{"query": "q", "model": "dear", "max_tokens": 50, "temperature": 0, "system_prompt": "Be terse."})
	testkit.Contains(t, model.Requests()[0].Text, `"model":"m"`, `"max_tokens":50,"temperature":0`, "Be terse.")
}

func TestADeletionSentTwiceDeletesOnce(t *testing.T) {
	for name, arguments := range map[string]filesArgs{
		"edit_file":   filesEdit("f", "    n = 1\n", ""),
		"apply_patch": filesPatch("*** Update File: f\n-    n = 1\n"),
	} {
		s := filesNew(t)
		s.write("f", "    n = 1\n  n = 1\n")
		s.ok(name, arguments)
		testkit.Contains(t, s.refused(tool.InvalidArguments, name, arguments), "applied already")
		s.holds("f", "  n = 1\n")
	}
}

func TestGrepTakesClaudeCodesArguments(t *testing.T) {
	tools := open(t, map[string]string{"a.go": "one\nTWO\nthree\ntwo\n", "a.py": "two\n", "b.go": "two.\n", "Makefile": "two\n"}, nil)
	for _, c := range []struct {
		args args
		want string
	}{
		{args{"output_mode": "content", "type": "go", "head_limit": 1, "-n": true, "-i": true, "-A": 1}, "a.go\n2:TWO\n3-three\n["},
		{args{"output_mode": "content", "type": "go", "glob": "a.*", "-C": 1, "-A": 0}, "a.go\n3-three\n4:two\n"},
		{args{"output_mode": "count", "include": "*.py"}, "a.py: 1\n"},
		{args{"output_mode": "files_with_matches", "type": "make"}, "Makefile: 1\n"},
		{args{"output_mode": "files_with_matches", "offset": 1, "head_limit": 1}, "a.go: 1\n[Showing 1 of 4 files. Continue with offset=2."},
		{args{"pattern": "o.", "literal_text": true}, "b.go\n1:two.\n"},
		{args{"pattern": "one.TWO", "output_mode": "content", "multiline": true}, "a.go\n1:one\n2:TWO\n"},
	} {
		if c.args["pattern"] == nil {
			c.args["pattern"] = "two"
		}
		_, text := testkit.OK[any](t, tools, "Grep", c.args)
		startsAsCut := strings.Contains(c.want, "[") && strings.HasPrefix(text, c.want)
		if text != c.want && !startsAsCut {
			t.Errorf("%v: got %q, want %q", c.args, text, c.want)
		}
	}
	testkit.Contains(t, testkit.Fails(t, tools, tool.InvalidArguments, "grep", args{"pattern": "a", "type": "cobol"}), "Use glob")
	testkit.Fails(t, tools, tool.TooLarge, "grep", args{"pattern": "a", "offset": 90_000, "-C": 5})
}

// TestRecordedCalls checks the arguments of the calls in a file of JSON Lines, and runs none.
func TestRecordedCalls(t *testing.T) {
	name := os.Getenv("LOOMTOOLS_CALLS")
	if name == "" {
		t.Skip("LOOMTOOLS_CALLS names no file of calls")
	}
	data, err := os.ReadFile(name)
	testkit.Must(t, err)
	tools := repaired(t)
	accepted, all := 0, 0
	for line := range bytes.Lines(data) {
		all++
		if outcome := tools.Execute(t.Context(), modelapi.Native.Call(line)); outcome.OK() {
			accepted++
		} else {
			t.Logf("line %d: %s", all, outcome.Err.Message)
		}
	}
	t.Logf("%d of %d calls are accepted", accepted, all)
	if all == 0 || accepted*100 < all*99 {
		t.Error("that is less than 99%")
	}
}
