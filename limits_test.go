package loomtools_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

const mebibyte = 1 << 20

// limit is a row of the table of limits in docs/tools.md.
type limit struct {
	what string
	most int
	// try makes a call of the size n. Its text holds past only if n is too large.
	try  func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome
	past string
}

// sized writes a file that starts with head, and is filled up with a hole.
func sized(t *testing.T, tools *loomtools.Toolset, name, head string, size int) string {
	testkit.Write(t, tools.Root(), map[string]string{name: head})
	testkit.Must(t, os.Truncate(filepath.Join(tools.Root(), name), int64(size)))
	return name
}

func raw(t *testing.T, tools *loomtools.Toolset, name string, arguments ...string) tool.Outcome {
	return tools.Execute(t.Context(), tool.Call{Name: name, Arguments: json.RawMessage(strings.Join(arguments, ""))})
}

func command(t *testing.T, tools *loomtools.Toolset, arguments args) tool.Outcome {
	outcome := testkit.Call(t.Context(), tools, "bash", arguments)
	if !outcome.OK() {
		needSandbox(t, tools)
	}
	return outcome
}

// withResult puts whether a call's result is truncated in place of its text.
func withResult(t *testing.T, outcome tool.Outcome) tool.Outcome {
	var result struct{ Truncated bool }
	testkit.Must(t, outcome.Decode(&result))
	outcome.Text = fmt.Sprintf("%+v", result)
	return outcome
}

func readNotebook(t *testing.T, tools *loomtools.Toolset, cells string) tool.Outcome {
	testkit.Write(t, tools.Root(), map[string]string{"a.ipynb": `{"cells":[` + cells + `]}`})
	return testkit.Call(t.Context(), tools, "read_file", args{"path": "a.ipynb"})
}

var limits = []limit{
	{"depth of a call", 64, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		return raw(t, tools, "anything", `{"a":`, strings.Repeat("[", n-1), strings.Repeat("]", n-1), "}")
	}, "nested more than 64 deep"},
	{"values in a call", 1_000_000, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		return raw(t, tools, "anything", `{"a":[0`, strings.Repeat(",0", n-2), "]}")
	}, "more than 1000000 values"},
	{"a file to edit", 64 * mebibyte, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		path := sized(t, tools, "large", "old\n", n)
		return testkit.Call(t.Context(), tools, "edit_file", args{"path": path, "old_str": "old", "new_str": "new", "dry_run": true})
	}, "larger than 64 MiB"},
	{"lines of a patch", 1_000_000, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		patch := "*** Begin Patch\n*** Add File: new\n" + strings.Repeat("+\n", n-3) + "*** End Patch\n"
		return testkit.Call(t.Context(), tools, "apply_patch", args{"patch": patch, "dry_run": true})
	}, "more than 1000000 lines"},
	{"a patch's old and new files", 320, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		sized(t, tools, "large", "", mebibyte)
		var patch strings.Builder
		for i := range n - 1 {
			fmt.Fprintf(&patch, "diff --git a/large b/%d\nsimilarity index 100%%\ncopy from large\ncopy to %[1]d\n", i)
		}
		return testkit.Call(t.Context(), tools, "apply_patch", args{"patch": patch.String(), "dry_run": true})
	}, "larger than 320 MiB"},
	{"lines of an edit", 1_000_000, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		edit := args{"path": "a", "old_str": "one", "new_str": strings.Repeat("\n", n), "dry_run": true}
		return testkit.Call(t.Context(), tools, "edit_file", edit)
	}, "more than 1000000 lines"},
	{"contents by default", mebibyte, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		testkit.Write(t, tools.Root(), map[string]string{"large": strings.Repeat("x", n)})
		return withResult(t, testkit.Call(t.Context(), tools, "read_file", args{"path": "large"}))
	}, "Truncated:true"},
	{"control codes in contents", 4 * mebibyte, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		testkit.Write(t, tools.Root(), map[string]string{"large": "x" + strings.Repeat("\x01", n)})
		return withResult(t, testkit.Call(t.Context(), tools, "read_file", args{"path": "large", "max_bytes": 16 * mebibyte}))
	}, "Truncated:true"},
	{"an image's file", 32 * mebibyte, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		var file bytes.Buffer
		testkit.Must(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, 9, 9))))
		return testkit.Call(t.Context(), tools, "read_file", args{"path": sized(t, tools, "a.png", file.String(), n)})
	}, "an image over 32 MiB"},
	{"cells of a notebook", 100_000, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		return readNotebook(t, tools, strings.Repeat(`,{"source":""}`, n)[1:])
	}, "more than 100000 cells"},
	{"lines of a cell", 1_000_000, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		return readNotebook(t, tools, `{"source":[`+strings.Repeat(`,""`, n)[1:]+`]}`)
	}, "more than 1000000 lines"},
	{"lines of grep", 100_000, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		testkit.Write(t, tools.Root(), map[string]string{"large": strings.Repeat("x\n", n)})
		return withResult(t, testkit.Call(t.Context(), tools, "grep", args{"pattern": "x", "limit": 1 << 30}))
	}, "Truncated:true"},
	{"an expression", 64 << 10, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		return testkit.Call(t.Context(), tools, "grep", args{"pattern": strings.Repeat("x", n), "path": "a"})
	}, "longer than 64 KiB"},
	{"an expression's repetitions", 99, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		return testkit.Call(t.Context(), tools, "grep", args{"pattern": strings.Repeat(`\d{1000}`, n), "path": "a"})
	}, "repetitions"},
	{"a file to outline", 4 * mebibyte, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		const head = "package a\nfunc f() {}\n"
		testkit.Write(t, tools.Root(), map[string]string{"a.go": head + strings.Repeat(" ", n-len(head))})
		return testkit.Call(t.Context(), tools, "code", args{"action": "outline", "path": "a.go"})
	}, "too large to outline"},
	{"a glob", 4096, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		return testkit.Call(t.Context(), tools, "list_files", args{"pattern": strings.Repeat("?", n)})
	}, "longer than 4096 bytes"},
	{"a command", mebibyte, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		return command(t, tools, args{"command": strings.Repeat("#", n)})
	}, "longer than 1 MiB"},
	{"a command's stream", 256 << 10, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		return withResult(t, command(t, tools, args{"command": fmt.Sprint("yes | head -c ", n)}))
	}, "Truncated:true"},
	{"running jobs", 32, func(t *testing.T, tools *loomtools.Toolset, n int) (last tool.Outcome) {
		for range n {
			last = command(t, tools, args{"command": "sleep 60", "background": true})
		}
		return last
	}, "32 jobs are running"},
	{"finished jobs", 64, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		for i := range n {
			command(t, tools, args{"command": "true", "background": true})
			testkit.OK[args](t, tools, "job", args{"action": "wait", "id": strconv.Itoa(i + 1)})
		}
		return testkit.Call(t.Context(), tools, "job", args{"action": "output", "id": "1"})
	}, "No such job"},
	{"MiB of finished jobs' logs", 256, func(t *testing.T, tools *loomtools.Toolset, n int) tool.Outcome {
		for i, size := range []int{n - 4*60, 60, 60, 60, 60} {
			command(t, tools, args{"command": fmt.Sprint("head -c ", size*mebibyte, " /dev/zero"), "background": true})
			testkit.OK[args](t, tools, "job", args{"action": "wait", "id": strconv.Itoa(i + 1)})
		}
		return testkit.Call(t.Context(), tools, "job", args{"action": "output", "id": "1"})
	}, "No such job"},
	{"a URL", 64 << 10, func(t *testing.T, _ *loomtools.Toolset, n int) tool.Outcome {
		web := testkit.NewMock(t, testkit.Reply{Status: http.StatusOK, Body: "x"})
		tools := open(t, loomtools.Options{Sandbox: sandbox.Policy{AllowNet: []string{web.Host()}}})
		return testkit.Call(t.Context(), tools, "web_fetch", args{"url": web.URL + "/" + strings.Repeat("x", n-len(web.URL)-1)})
	}, "longer than 64 KiB"},
	{"a page", 10 * mebibyte, func(t *testing.T, _ *loomtools.Toolset, n int) tool.Outcome {
		web := testkit.NewMock(t, testkit.Reply{Status: http.StatusOK, Body: strings.Repeat("x", n)})
		tools := open(t, loomtools.Options{Sandbox: sandbox.Policy{AllowNet: []string{web.Host()}}})
		return testkit.Call(t.Context(), tools, "web_fetch", args{"url": web.URL})
	}, "larger than 10 MiB"},
}

func TestEachLimitHoldsAtItsEdge(t *testing.T) {
	type input struct {
		A any `json:"a"`
	}
	take := func(context.Context, *tool.Request, input) (string, error) { return "taken", nil }
	anything := tool.New("anything", "Takes anything.", take)
	for _, l := range limits {
		t.Run(l.what, func(t *testing.T) {
			for _, n := range []int{l.most, l.most + 1} {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				outcome := l.try(t, open(t, loomtools.Options{Tools: []tool.Tool{anything}}), n)
				runtime.ReadMemStats(&after)
				isPast := n > l.most
				if strings.Contains(outcome.Text, l.past) != isPast || !isPast && !outcome.OK() {
					t.Errorf("at %d: %.300s", n, outcome.Text)
				}
				// All that was allocated is more than was ever held.
				if allocated := (after.TotalAlloc - before.TotalAlloc) / mebibyte; allocated > 512 {
					t.Errorf("at %d it allocated %d MiB", n, allocated)
				}
			}
		})
	}
}
