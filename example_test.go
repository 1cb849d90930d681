package loomtools_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"example.com/loomtools"
	"example.com/loomtools/modelapi"
	"example.com/loomtools/remote"
	"example.com/loomtools/search"
	"example.com/loomtools/tool"
	"example.com/loomtools/tool/tooltest"
)

// The docs quote these examples, and a test keeps the two the same.

// scratch gives the examples a workspace, and state of their own.
func scratch() (dir string, remove func()) {
	base, err := os.MkdirTemp("", "example")
	if err == nil {
		err = errors.Join(os.Setenv("XDG_STATE_HOME", base+"/state"), os.Mkdir(base+"/ws", 0o755),
			os.WriteFile(base+"/ws/notes.txt", []byte("one two three\n"), 0o644))
	}
	if err != nil {
		panic(err)
	}
	return base + "/ws", func() { os.RemoveAll(base) }
}

func Example() {
	dir, remove := scratch()
	defer remove()
	ctx := context.Background()

	tools, err := loomtools.Open(dir, nil)
	if err != nil {
		panic(err)
	}
	defer tools.Close()

	outcome := tools.Execute(ctx, tool.Call{Name: "grep", Arguments: []byte(`{"pattern":"two"}`)})
	fmt.Print(outcome.Text) // what the model reads; outcome.Result is for your program
	// Output:
	// notes.txt
	// 1:one two three
}

func Example_provider() {
	dir, remove := scratch()
	defer remove()
	ctx := context.Background()
	tools, _ := loomtools.Open(dir, nil)
	defer tools.Close()
	block := []byte(`{"type":"tool_use","id":"t1","name":"read_file","input":{"path":"notes.txt"}}`)

	format := modelapi.Anthropic
	definitions, _ := format.Definitions(tools.Definitions()) // the request's "tools"
	outcome := tools.Execute(ctx, format.Call(block))         // a tool_use block of the reply
	result, _ := format.Result(outcome)                       // the tool_result block to send back

	fmt.Println(json.Valid(definitions), string(result))
	// Output: true {"content":"one two three\n","is_error":false,"tool_use_id":"t1","type":"tool_result"}
}

func Example_customTool() {
	dir, remove := scratch()
	defer remove()
	ctx := context.Background()
	tools, _ := loomtools.Open(dir, nil)
	defer tools.Close()

	type input struct {
		Path string `json:"path" jsonschema:"The file to count in"`
	}
	type output struct {
		Words int `json:"words"`
	}
	countWords := tool.New("count_words", "Count the words in a file.",
		func(ctx context.Context, _ *tool.Request, in input) (output, error) {
			text, err := tools.ReadFile(ctx, in.Path) // under the workspace's path rules
			return output{len(strings.Fields(string(text)))}, err
		}, tool.ReadOnly())
	if err := tools.Register(countWords); err != nil {
		panic(err)
	}

	problems := tooltest.Check(ctx, countWords, tool.Context{Root: dir}, `{"path":"notes.txt"}`)

	fmt.Println(tools.Execute(ctx, tool.Call{Name: "count_words", Arguments: []byte(`{"path":"notes.txt"}`)}).Text, problems)
	// Output: words: 3 <nil>
}

func Example_approval() {
	dir, remove := scratch()
	defer remove()

	tools, err := loomtools.Open(dir, &loomtools.Options{
		Hide: []string{".env"},
		Approve: func(_ context.Context, call loomtools.Approval) error {
			isDeletion := func(f loomtools.ChangedFile) bool { return f.Action == "delete" }
			if call.Name == "bash" || slices.ContainsFunc(call.Files, isDeletion) {
				return errors.New("commands and deletions are not allowed")
			}
			return nil
		},
	})

	if err != nil {
		panic(err)
	}
	defer tools.Close()
	outcome := tools.Execute(context.Background(), tool.Call{Name: "apply_patch",
		Arguments: []byte(`{"patch":"*** Begin Patch\n*** Delete File: notes.txt\n*** End Patch"}`)})
	fmt.Println(errors.Is(outcome.Err, tool.Denied), outcome.Err)
	// Output: true The call was not approved: commands and deletions are not allowed
}

func Example_ask() {
	dir, remove := scratch()
	defer remove()
	outside, removeOutside := scratch()
	defer removeOutside()

	tools, err := loomtools.Open(dir, &loomtools.Options{
		Ask: func(_ context.Context, q loomtools.Question) (loomtools.Answer, error) {
			fmt.Println(q.Tool, "needs", q.Kind) // q.Text is the whole question
			if q.Kind == loomtools.GrantRead {
				return loomtools.Yes, nil
			}
			return loomtools.No, nil
		},
	})

	if err != nil {
		panic(err)
	}
	defer tools.Close()
	arguments := fmt.Appendf(nil, `{"path":%q}`, outside)
	fmt.Println(tools.Execute(context.Background(), tool.Call{Name: "list_files", Arguments: arguments}).OK())
	// Output:
	// list_files needs read
	// true
}

type wiki struct{}

func (wiki) Name() string { return "wiki" }

func (wiki) Search(_ context.Context, q search.Query) (*search.Response, error) {
	return &search.Response{Results: []search.Result{{Title: "About " + q.Text, URL: "https://wiki.example.com/1"}}}, nil
}

func Example_searchProvider() {
	dir, remove := scratch()
	defer remove()
	tools, _ := loomtools.Open(dir, nil)
	defer tools.Close()

	err := tools.Register(search.NewTool("search_wiki", "Search the team's wiki.", search.NewClient(wiki{})))

	fmt.Println(tools.Execute(context.Background(), tool.Call{Name: "search_wiki", Arguments: []byte(`{"query":"builds"}`)}).Text, err)
	// Output:
	// 1. About builds
	// https://wiki.example.com/1 <nil>
}

func Example_remote() {
	ctx := context.Background()
	tools, err := remote.Dial(ctx, "ssh://devbox/srv/project", &remote.Options{Flags: []string{"--hide=.env"}})
	if err != nil {
		panic(err)
	}
	defer tools.Close()
	fmt.Println(tools.Execute(ctx, tool.Call{Name: "list_files"}).Text)
}
