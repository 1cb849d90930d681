package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// codeProject is a real project, and the command that checks it without loomtools.
type codeProject struct {
	name, source, glob string
	// function finds the start of a function's declaration, up to its name.
	function string
	compiler string
}

// languageServers returns a directory with the servers, and projects to try them on.
func (b *bench) languageServers() string {
	return b.install("code", `GOBIN="$PWD/bin" go install golang.org/x/tools/gopls@v0.23.0
		GOMODCACHE="$PWD/modules" GOFLAGS=-modcacherw go mod download github.com/goccy/go-yaml@v1.19.2
		npm init -y
		npm install --ignore-scripts typescript@7 rxjs@7.8.1
		cd node_modules/rxjs/src/internal
		rm umd.ts
		echo '{"compilerOptions": {"strict": true, "target": "es2020", "module": "preserve"}}' >tsconfig.json`)
}

// addToPath lets what is started from now on find the servers in dir.
func addToPath(dir string) (restore func()) {
	path := os.Getenv("PATH")
	check(os.Setenv("PATH", dir+"/bin:"+dir+"/node_modules/.bin:"+path))
	return func() { check(os.Setenv("PATH", path)) }
}

// code times edits that come with diagnostics, in a different file each time.
func (b *bench) code() {
	dir := b.languageServers()
	defer addToPath(dir)()
	for _, project := range []codeProject{
		{"go-yaml (29,000 lines of Go)", "modules/github.com/goccy/go-yaml@v1.19.2", "*.go", `(?m)^func [A-Z]\w+`, "go vet ./..."},
		{"RxJS (20,000 lines of TypeScript)", "node_modules/rxjs/src/internal", "*.ts", `(?m)^export function \w+`, "tsc --noEmit"},
	} {
		root := must(os.MkdirTemp(b.scratch, "project"))
		check(os.CopyFS(root, os.DirFS(filepath.Join(dir, project.source))))
		b.warmEdits(project, root)
	}
	b.syntaxCheck()
}

// declaration is the first line of a function, which stands once in its file.
type declaration struct{ path, start, line string }

func (p codeProject) declarations(root string) (found []declaration) {
	function := regexp.MustCompile(p.function)
	files := sh(root, `find . -name "$1" ! -name '*_test.go' ! -path '*/testdata/*' | sort`, p.glob)
	for _, file := range strings.Fields(files) {
		text := string(must(os.ReadFile(filepath.Join(root, file))))
		if at := function.FindStringIndex(text); at != nil {
			line, _, _ := strings.Cut(text[at[0]:], "\n")
			if strings.Count(text, line) == 1 {
				found = append(found, declaration{file, text[at[0]:at[1]], line})
			}
		}
	}
	return found
}

func (b *bench) warmEdits(project codeProject, root string) {
	const rounds = 30
	c := b.start(b.binary, "run", "-w", root)
	defer c.close()
	// edit returns how many diagnostics it got. An answer that is pending is waited for, and timed.
	edit := func(path, old, changed string) (diagnostics int, took time.Duration) {
		var outcome struct {
			OK     bool
			Result struct {
				Diagnostics []object
				Pending     bool `json:"diagnostics_pending"`
			}
		}
		reply, took := c.exchange(object{"name": "edit_file", "arguments": object{"path": path, "old_str": old, "new_str": changed}})
		decode(reply, &outcome)
		if outcome.Result.Pending {
			late, waited := c.exchange(object{"name": "code", "arguments": object{"action": "diagnostics"}})
			decode(late, &outcome)
			took += waited
		}
		expect(outcome.OK && outcome.Result.Diagnostics != nil, "no diagnostics in %.500s", reply)
		return len(outcome.Result.Diagnostics), took
	}
	c.exchange(object{"name": "code", "arguments": object{"action": "diagnostics"}})
	declarations := project.declarations(root)
	var harmless, breaking, compiling []time.Duration
	for round := range rounds {
		d := declarations[round*7%len(declarations)]
		remarked := fmt.Sprintf("// Remark %d.\n%s", round, d.line)
		_, took := edit(d.path, d.line, remarked)
		harmless = append(harmless, took)

		misspelt := strings.Replace(d.line, d.start, fmt.Sprint(d.start, round), 1)
		if errors, took := edit(d.path, d.line, misspelt); errors > 0 {
			breaking = append(breaking, took)
		}
		edit(d.path, misspelt, d.line)
		if round%6 == 0 {
			compiler := exec.Command("sh", "-c", project.compiler)
			compiler.Dir = root
			compiling = append(compiling, timed(func() { _ = compiler.Run() })) // a project may have old errors
		}
	}
	limit := figure{250, "ms"}
	b.row("A warm edit with diagnostics, in "+project.name, median(harmless), limit, "limit", 1)
	b.row("One that breaks its callers", median(breaking), median(compiling), "`"+project.compiler+"`", 0)
}

func (b *bench) syntaxCheck() {
	editor := func(mode string) (*client, func() time.Duration) {
		c := b.ours(b.workspace(200, 0), "--diagnostics", mode)
		return c, editing(c, "edit_file", "a.go", "old_str", "new_str")
	}
	checking, checked := editor("syntax")
	defer checking.close()
	plain, unchecked := editor("off")
	defer plain.close()
	f := race(300, checked, unchecked)
	b.row("An edit to 200 lines of Go, with the syntax check alone", f[0], f[1], "`--diagnostics off`", 0)
}
