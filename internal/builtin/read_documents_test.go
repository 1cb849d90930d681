package builtin_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

// document has the fields of read_file's result that concern notebooks and PDFs.
type document struct {
	Contents          string
	Truncated, Binary bool
	Pages             int
	NextPage          int `json:"next_page"`
	NextOffset        int `json:"next_offset"`
	Images            []struct{ Width, Height int }
}

func notebookOf(t *testing.T, cells ...args) string {
	data, err := json.MarshalIndent(args{"cells": cells, "nbformat": 4, "metadata": args{"language_info": args{"name": "python"}}}, "", " ")
	testkit.Must(t, err)
	return string(data)
}

func codeCell(source string, outputs ...args) args {
	return args{"cell_type": "code", "source": strings.SplitAfter(source, "\n"), "outputs": outputs}
}

func plotOutput(t *testing.T, width int) args {
	var file bytes.Buffer
	testkit.Must(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, width, 5))))
	return args{"output_type": "display_data", "data": args{"image/png": file.Bytes(), "text/plain": "<Figure>"}}
}

// followByteOffset reads the file from the first byte_offset that a text gives.
func followByteOffset(t *testing.T, tools testkit.Executor, path, text string) string {
	t.Helper()
	found := regexp.MustCompile(`byte_offset=(\d+)`).FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("no byte_offset in %.500s", text)
	}
	offset, _ := strconv.Atoi(found[1])
	_, raw := testkit.OK[document](t, tools, "read_file", args{"path": path, "byte_offset": offset})
	return raw
}

func TestANotebookReadsAsCells(t *testing.T) {
	failure := args{"output_type": "error", "traceback": []string{"\x1b[31mKeyError\x1b[0m: 'k'"}}
	long := args{"output_type": "stream", "name": "stdout", "text": "start\n" + strings.Repeat("epoch 1\nepoch 2\n", 900) + "end\n"}
	file := notebookOf(t, args{"cell_type": "markdown", "source": "# Title"},
		codeCell("plot(\"a\")\nshow()", plotOutput(t, 7), failure), codeCell("train()", long))
	tools := open(t, map[string]string{"n.ipynb": file, "bom.ipynb": "\ufeff" + file, "cut.ipynb": file[:200]}, nil)

	for _, path := range []string{"n.ipynb", "bom.ipynb"} {
		got, text := testkit.OK[document](t, tools, "read_file", args{"path": path})
		testkit.Contains(t, text, "[cell 1: markdown]\n# Title\n[cell 2: code]\nplot(\"a\")\nshow()\n", "image 1",
			"[error]\nKeyError: 'k'\n", "start\n", "end\n", "[new code cell]")
		if got.Contents != file || got.Pages != 3 || len(got.Images) != 1 || got.Images[0].Width != 7 || len(text) > 2000 {
			t.Errorf("%d pages, %v, %d characters", got.Pages, got.Images, len(text))
		}
		testkit.Contains(t, followByteOffset(t, tools, path, text)[:100], `"stdout"`)
	}
	for _, raw := range []args{{"offset": 1}, {"byte_offset": 0}} {
		raw["path"] = "n.ipynb"
		if _, text := testkit.OK[document](t, tools, "read_file", raw); text != file {
			t.Errorf("%v gave %.100s", raw, text)
		}
	}
	_, text := testkit.OK[document](t, tools, "read_file", args{"path": "cut.ipynb"})
	testkit.Contains(t, text, file[:200], "not a notebook")
	testkit.Contains(t, testkit.Fails(t, tools, tool.InvalidArguments, "read_file", args{"path": "n.ipynb", "page": 4}), "3 cells")
}

func TestALongNotebookIsReadInPages(t *testing.T) {
	var cells []args
	for n := range 30 {
		cells = append(cells, codeCell(fmt.Sprintf("source %d;%s", n, strings.Repeat("x", 2000)), plotOutput(t, n+1)))
	}
	tools := open(t, map[string]string{"n.ipynb": notebookOf(t, cells...)}, nil)
	got, all := testkit.OK[document](t, tools, "read_file", args{"path": "n.ipynb"})
	if len(got.Images) > 0 || !strings.Contains(all, "page=3 shows") {
		t.Errorf("%d images unasked", len(got.Images))
	}
	testkit.Fails(t, tools, tool.Conflict, "write_file", args{"path": "n.ipynb", "content": "{}"})
	for got.NextPage > 0 {
		page := got.NextPage
		var text string
		got, text = testkit.OK[document](t, tools, "read_file", args{"path": "n.ipynb", "page": page})
		if len(got.Images) == 0 || len(got.Images) > 8 || got.Images[0].Width != page {
			t.Errorf("page %d has %v", page, got.Images)
		}
		all += text
	}
	for n := range cells {
		if count := strings.Count(all, fmt.Sprintf("source %d;", n)); count != 1 {
			t.Errorf("cell %d was shown %d times", n+1, count)
		}
	}
	testkit.OK[args](t, tools, "write_file", args{"path": "n.ipynb", "content": "{}"})
}

func TestACellThatDoesNotFitGoesOnAsJSON(t *testing.T) {
	var source strings.Builder
	for n := range 5000 {
		fmt.Fprintf(&source, "é line %d\n", n)
	}
	tools := open(t, map[string]string{"n.ipynb": notebookOf(t, codeCell(source.String()), codeCell("last"))}, nil)
	got, text := testkit.OK[document](t, tools, "read_file", args{"path": "n.ipynb"})
	next := fmt.Sprintf(`é line %d\n`, strings.Count(text, "é line"))
	if rest := followByteOffset(t, tools, "n.ipynb", text); !strings.HasPrefix(rest, next) || got.NextPage != 2 {
		t.Errorf("the rest starts with %.30q, not %q; next page %d", rest, next, got.NextPage)
	}
}

func TestANotebookIsEditedAndSearchedAsItReads(t *testing.T) {
	plot := args{"output_type": "display_data", "data": args{"image/png": "iVBOR" + strings.Repeat("AB", 100_000)}}
	tools := open(t, map[string]string{"n.ipynb": notebookOf(t, codeCell("a", plot), codeCell("if x:\n  say(\"a\")"))}, nil)
	_, text := testkit.OK[args](t, tools, "edit_file", args{"path": "n.ipynb", "old_str": `say("a")`, "new_str": "say(\"b\")\n  stop()"})
	testkit.Contains(t, text, "line 2 of cell 2")
	_, text = testkit.OK[document](t, tools, "read_file", args{"path": "n.ipynb"})
	testkit.Contains(t, text, "if x:\n  say(\"b\")\n  stop()\n", "a damaged image")
	if _, text = testkit.OK[args](t, tools, "grep", args{"pattern": "iVBOR|stop", "context": 9}); len(text) > 2000 {
		t.Errorf("grep gave %d characters", len(text))
	}
}

func TestACellMakesANotebookOfANewOrEmptyFile(t *testing.T) {
	tools := open(t, map[string]string{"empty.ipynb": "", "blank.ipynb": "\r\n"}, nil)
	for _, path := range []string{"new.ipynb", "empty.ipynb", "blank.ipynb"} {
		cells := "[new markdown cell]\n# Title\n[new code cell]\nx = 1\n"
		testkit.OK[document](t, tools, "edit_file", args{"path": path, "old_str": "", "new_str": cells})
		_, text := testkit.OK[document](t, tools, "read_file", args{"path": path})
		testkit.Contains(t, text, "[cell 1: markdown]\n# Title\n[cell 2: code]\nx = 1\n", "which has 2 cells")
	}
}

func TestTheViewOfANotebookIsNotTakenForItsText(t *testing.T) {
	const view = "[cell 1: code]\nx = 2\n"
	for _, bom := range []string{"", "\ufeff"} {
		file := bom + notebookOf(t, codeCell("x = 1"))
		s := filesNew(t)
		s.write("n.ipynb", file)
		s.ok("read_file", filesArgs{"path": "n.ipynb"})
		testkit.Contains(t, s.call("write_file", filesArgs{"path": "n.ipynb", "content": view}).Text, "no longer be a notebook")
		testkit.Contains(t, s.call("edit_file", filesEdit("n.ipynb", "[cell 1: code]\nx = 1\n", view)).Text, "a cell's heading")
		s.holds("n.ipynb", file)

		s.ok("write_file", filesArgs{"path": "n.ipynb", "content": notebookOf(t, codeCell("x = 2"))})
		s.ok("write_file", filesArgs{"path": "n.ipynb", "content": view, "overwrite": true})
		s.ok("write_file", filesArgs{"path": "n.ipynb", "content": "it was no notebook before"})
	}
}

func TestALookAlikeNameIsSpelledOut(t *testing.T) {
	tools := open(t, map[string]string{"cafe\u0301/9.00\u202fAM.txt": "x", "plain name": "x"}, nil)
	const given, spelled = "caf\u00e9/9.00 AM.txt", `cafe\u0301/9.00\u202fAM.txt`
	for name, arguments := range map[string]args{
		"read_file":   {"path": given},
		"edit_file":   {"path": given, "old_str": "", "new_str": "y"},
		"write_file":  {"path": given, "content": "z", "overwrite": true},
		"grep":        {"path": given, "pattern": "."},
		"list_files":  {"path": "caf\u00e9"},
		"apply_patch": {"patch": "*** Begin Patch\n*** Update File: " + given + "\n@@\n+w\n*** End Patch"},
	} {
		_, text := testkit.OK[args](t, tools, name, arguments)
		if name == "list_files" {
			testkit.Contains(t, text, `"cafe\u0301"`)
			continue
		}
		testkit.Contains(t, text, spelled)
	}
	if _, text := testkit.OK[args](t, tools, "read_file", args{"path": "plain name"}); text != "x" {
		t.Errorf("got %q", text)
	}
}

func TestPassingTestsAreCountedAndCanBeRead(t *testing.T) {
	tools := open(t, nil, nil)
	const suite = `for n in $(seq 400); do echo "=== RUN   Test$n"; echo "--- PASS: Test$n (0.00s)"; done; echo PASS`
	got, text := shell(t, tools, suite)
	testkit.Contains(t, text, "PASS\n[Not listed: 400 passing tests", "id="+got.JobID)
	testkit.Contains(t, got.Stdout, "--- PASS: Test200 ")
	if _, log := testkit.OK[ran](t, tools, "job", args{"action": "output", "id": got.JobID, "offset": 0}); !strings.HasPrefix(log, got.Stdout) {
		t.Errorf("the log is %.200q", log)
	}
	got, _ = shell(t, tools, suite, "background", true)
	_, text = testkit.OK[ran](t, tools, "job", args{"action": "wait", "id": got.JobID})
	testkit.Contains(t, text, "400 passing tests")
}
