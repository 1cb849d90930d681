package main

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"
)

// soak compares the middle of a long run with its end. Every tool takes part, the
// slow ones less often.
func (b *bench) soak() {
	const rounds, mediumEvery, slowEvery = 20_000, 50, 500
	defer addToPath(b.languageServers())()
	r := b.startLongRun()
	defer r.web.Close()
	defer r.close()
	var middle usage
	for round := 1; round <= rounds; round++ {
		r.quickCalls()
		if round%mediumEvery == 0 {
			r.mediumCalls(round)
		}
		if round%slowEvery == 0 {
			r.slowCalls()
		}
		if round == rounds/2 {
			middle = r.usage()
		}
	}
	end := r.usage()
	b.row(fmt.Sprintf("Peak memory after %d,000 mixed calls", r.id/1000), end.memory, middle.memory, "halfway", 1.1)
	b.row("The same with the helpers", end.familyMemory, middle.familyMemory, "halfway", 1.1)
	b.row("Descriptors, with theirs", end.descriptors, middle.descriptors, "halfway", 1)
	b.row("Processes", end.processes, middle.processes, "halfway", 1)
}

// longRun is one MCP server, with a workspace that has work for every tool.
type longRun struct {
	*client
	bench         *bench
	root, outside string
	web           *httptest.Server
	edit          func() time.Duration
}

func (b *bench) startLongRun() *longRun {
	const enoughForTheIndex = 2500
	r := &longRun{bench: b, root: b.workspace(200, 200), outside: b.workspace(1, 0)}
	var picture bytes.Buffer
	check(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 300, 200))))
	files := map[string]string{
		"a.txt":        source(200),
		"a.png":        picture.String(),
		"a.pdf":        onePagePDF,
		"a.ipynb":      `{"cells":[{"cell_type":"code","source":["count = 1\n"],"outputs":[]}],"nbformat":4,"nbformat_minor":4}`,
		"shop/go.mod":  "module shop\n\ngo 1.22\n",
		"shop/cost.go": "package shop\n\nfunc Cost() int { return 1 }\n",
		"shop/sum.go":  "package shop\n\nvar Sum = Cost() + Cost()\n",
	}
	for n := range enoughForTheIndex {
		files[fmt.Sprintf("tree/%d/%d.txt", n%50, n)] = fmt.Sprintf("needle%d.\n", n)
	}
	for name, contents := range files {
		check(os.MkdirAll(filepath.Dir(filepath.Join(r.root, name)), 0o755))
		check(os.WriteFile(filepath.Join(r.root, name), []byte(contents), 0o644))
	}
	check(os.Remove(filepath.Join(r.root, "a.go"))) // which is no Go that a server would take
	r.web = httptest.NewServer(http.HandlerFunc(serveWebTools))
	r.client = b.startMCP("env", "LOOM_SERVER_URL="+r.web.URL,
		b.binary, "mcp", "-w", r.root, "--structured", "--allow-net", r.web.Listener.Addr().String())
	r.edit = editing(r.client, "edit_file", "a.txt", "old_str", "new_str")
	return r
}

// onePagePDF lacks its table of objects, which readers rebuild.
const onePagePDF = `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Count 1/Kids[3 0 R]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 37>> stream
BT /F 12 Tf 72 720 Td (printed) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
`

func serveWebTools(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		fmt.Fprint(w, "<html><title>A page</title><p>served")
		return
	}
	fmt.Fprint(w, `{"answer":"served","results":[{"title":"served","url":"https://example.com/"}]}`)
}

func (r *longRun) quickCalls() {
	r.call("read_file", object{"path": "a.txt"}, "value199")
	r.call("list_files", object{"path": "many"}, "file199")
	r.call("grep", object{"pattern": "value19[0-9]", "path": "a.txt"}, "value199")
	r.edit()
	r.call("bash", object{"command": "echo $RANDOM | tee out"}, "content")
}

func (r *longRun) mediumCalls(round int) {
	word := fmt.Sprint("word", round)
	r.call("write_file", object{"path": "tree/new.json", "content": "[" + word, "overwrite": true}, `"diagnostics":[{`)
	r.call("grep", object{"pattern": word}, "tree/new.json")
	r.call("list_files", object{"pattern": "**/*.json"}, "tree/new.json")
	r.call("apply_patch", object{"patch": "*** Begin Patch\n*** Delete File: tree/new.json\n*** End Patch"}, "delete")
	undone := r.resultOf("undo", object{})
	r.call("undo", object{"id": undone.ID}, "tree/new.json")

	r.call("edit_file", object{"path": "a.ipynb", "old_str": "count", "new_str": word}, "cell 1")
	r.call("read_file", object{"path": "a.ipynb"}, word)
	r.call("undo", object{}, "a.ipynb")

	job := r.resultOf("bash", object{"command": "cat", "background": true, "tty": round%100 == 0}).JobID
	r.call("job", object{"action": "input", "id": job, "text": word + "\n"}, "running")
	r.call("job", object{"action": "wait", "id": job, "pattern": word}, "running")
	r.call("job", object{"action": "stop", "id": job}, `"running":false`)
}

func (r *longRun) slowCalls() {
	r.call("code", object{"action": "outline", "path": "shop/cost.go"}, "Cost")
	r.call("code", object{"action": "references", "symbol": "Cost"}, "shop/sum.go")
	r.call("rename", object{"symbol": "Cost", "new_name": "Price"}, "shop/sum.go")
	r.call("edit_file", object{"path": "shop/sum.go", "old_str": "+ Price", "new_str": "+ Cost"}, "diagnostics")
	r.call("code", object{"action": "diagnostics", "path": "shop"}, "undefined: Cost")
	r.call("undo", object{"steps": 2}, "shop/cost.go")

	r.call("read_file", object{"path": "a.png"}, "300x200")
	r.call("read_file", object{"path": "a.pdf"}, "printed")
	r.call("web_fetch", object{"url": r.web.URL}, "served")
	r.call("web_search", object{"query": "anything"}, "served")
	r.call("oracle", object{"query": "anything", "files": []string{"a.txt"}}, "served")

	granted := filepath.Join(r.outside, "granted")
	r.bench.start(r.bench.binary, "allow", "-w", r.root, "dir", r.outside).close()
	r.call("bash", object{"command": "echo $RANDOM outside >" + granted}, `"exit_code":0`)
	r.call("read_file", object{"path": granted}, "outside")
	r.bench.start(r.bench.binary, "revoke", "-w", r.root, "dir", r.outside).close()
	// Under ~/.cache the write is not refused, but goes to the sandbox's private layer.
	r.call("bash", object{"command": "echo >" + granted}, `"exit_code"`)
	expect(bytes.Contains(must(os.ReadFile(granted)), []byte("outside")), "a command wrote in a revoked directory")
}

// identities are the fields of a result that later calls refer to.
type identities struct {
	ID    int
	JobID string `json:"job_id"`
}

func (r *longRun) resultOf(name string, arguments object) identities {
	reply, _ := r.request("tools/call", object{"name": name, "arguments": arguments})
	var message struct {
		Result struct{ StructuredContent identities }
	}
	decode(reply, &message)
	return message.Result.StructuredContent
}

// usage is what a server and its helpers hold. Of a language server, only the process counts.
type usage struct{ memory, familyMemory, descriptors, processes figure }

func (r *longRun) usage() usage {
	time.Sleep(time.Second) // so that what is ending has ended
	family := r.family()
	open := 0
	familyMemory := r.peak()
	for i, pid := range family {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) == "gopls\n" {
			continue // what it holds swings by a factor of two, and is held to a limit of its own
		}
		if i > 0 {
			familyMemory.value += mebibytes(pid, "RssAnon").value
		}
		descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)) // only root may see those of the sandbox's helpers
		open += len(descriptors)
	}
	return usage{r.peak(), familyMemory, figure{float64(open), "open"}, figure{float64(len(family)), "alive"}}
}
