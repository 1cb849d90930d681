package code_test

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/internal/code"
	"example.com/loomtools/internal/code/outline"
	"example.com/loomtools/internal/edit/diff"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

// count returns how many trials a variable asks for. docs/code.md has the full run.
func count(variable string, usual int) int {
	n, _ := strconv.Atoi(os.Getenv(variable))
	return cmp.Or(n, usual)
}

// realProject is somebody else's code, and the command that is the judge of it.
type realProject struct {
	name, extension string
	share           int // of the changes, in fifths
	copyTo          func(t *testing.T, root string)
	judge           []string
	// verdict finds the path and line of each error in the judge's output.
	verdict *regexp.Regexp
	// parameter is a required one, for the start of a list.
	parameter, comment string
	// stopsEarly means that the judge does not name every error.
	stopsEarly bool
}

var goProject = realProject{
	name: "go-yaml", extension: ".go", share: 2, parameter: "added int, ", comment: "// A remark.\n", stopsEarly: true,
	// Its other checks give warnings, not errors. Without -trimpath, each new copy is compiled anew.
	judge:   []string{"go", "vet", "-trimpath", "-atomic", "./..."},
	verdict: regexp.MustCompile(`(?m)^(?:vet: )?(?:\./)?(\S+\.go):(\d+):`),
	copyTo: func(t *testing.T, root string) {
		testkit.Installed(t, "bin/gopls")
		source := testkit.Installed(t, "go-yaml")
		testkit.Must(t, os.CopyFS(root, os.DirFS(source+"/")))
	},
}

var realProjects = []realProject{goProject, {
	name: "rxjs", extension: ".ts", share: 2, parameter: "added: symbol, ", comment: "// A remark.\n",
	judge:   []string{"tsc", "--noEmit", "--pretty", "false"},
	verdict: regexp.MustCompile(`(?m)^(\S+\.ts)\((\d+),\d+\): error`),
	copyTo: func(t *testing.T, root string) {
		source := testkit.Installed(t, "node_modules/rxjs/src/internal")
		testkit.Must(t, os.CopyFS(filepath.Join(root, "internal"), os.DirFS(source)))
		testkit.Must(t, os.Remove(filepath.Join(root, "internal/umd.ts"))) // it imports what was not copied
		options := `{"compilerOptions": {"strict": true, "target": "es2020", "module": "preserve", "skipLibCheck": true}}`
		testkit.Write(t, root, map[string]string{"tsconfig.json": options})
	},
}, {
	name: "packaging", extension: ".py", share: 1, parameter: "added, ", comment: "# A remark.\n",
	judge:   []string{"pyright"},
	verdict: regexp.MustCompile(`(?m)^\s*(\S+\.py):(\d+):\d+ - error`),
	copyTo: func(t *testing.T, root string) {
		source := testkit.Installed(t, "packaging/usr/lib/python3/dist-packages/packaging")
		testkit.Must(t, os.CopyFS(filepath.Join(root, "packaging"), os.DirFS(source)))
		testkit.Write(t, root, map[string]string{"pyrightconfig.json": "{}"})
	},
}}

// trial is one project under change.
type trial struct {
	realProject
	t        *testing.T
	tools    *loomtools.Toolset
	root     string
	random   *rand.Rand
	files    map[string]string // the sources as they are now
	verdicts map[[sha256.Size]byte]places
	tally    map[string]int
}

// places is a set of the lines that have errors.
type places map[place]bool

type place struct {
	path string
	line int
}

func (p places) byFile() map[string]int {
	counts := make(map[string]int)
	for at := range p {
		counts[at.path]++
	}
	return counts
}

func newTrial(t *testing.T, project realProject) *trial {
	r := &trial{
		realProject: project,
		t:           t,
		root:        testkit.Dir(t, nil),
		random:      rand.New(rand.NewPCG(uint64(count("LOOMTOOLS_SEED", 1)), 0)),
		files:       make(map[string]string),
		verdicts:    make(map[[sha256.Size]byte]places),
		tally:       make(map[string]int),
	}
	t.Cleanup(func() { t.Log(r.tally) })
	project.copyTo(t, r.root)
	testkit.Must(t, fs.WalkDir(os.DirFS(r.root), ".", func(rel string, _ fs.DirEntry, err error) error {
		if filepath.Ext(rel) == r.extension && !strings.Contains(rel, "testdata") {
			r.files[rel] = r.read(rel)
		}
		return err
	}))
	options := &loomtools.Options{Env: testkit.ServerEnv(t), StateDir: filepath.Join(t.TempDir(), "state")}
	var err error
	r.tools, err = loomtools.Open(r.root, options)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, r.tools.Close()) })
	if _, err := r.tools.Sandbox().Status(t.Context()); err != nil {
		testkit.Lacks(t, "there is no sandbox: %v", err)
	}
	return r
}

// hasTime fails a long run a little before its -timeout, while it can still give its counts.
func (r *trial) hasTime() bool {
	if deadline, ok := r.t.Deadline(); ok && time.Until(deadline) < 2*time.Minute {
		r.t.Error("the time ran out")
		return false
	}
	return true
}

func (r *trial) read(rel string) string {
	data, _ := os.ReadFile(filepath.Join(r.root, rel)) // a removed file is empty
	return string(data)
}

// judged returns the errors that the judge finds in the project as it is now.
func (r *trial) judged() places {
	var state bytes.Buffer
	for _, rel := range slices.Sorted(maps.Keys(r.files)) {
		state.WriteString(rel + "\x00" + r.read(rel) + "\x00")
	}
	key := sha256.Sum256(state.Bytes())
	if known, ok := r.verdicts[key]; ok {
		return known
	}
	judge := exec.Command("env", r.judge...)
	judge.Dir = r.root
	judge.Env = testkit.ServerEnv(r.t)
	output, err := judge.CombinedOutput()
	found := make(places)
	for _, match := range r.verdict.FindAllStringSubmatch(string(output), -1) {
		line, _ := strconv.Atoi(match[2]) // the pattern takes only digits
		found[place{strings.TrimPrefix(match[1], r.root+"/"), line}] = true
	}
	if (err != nil) != (len(found) > 0) {
		r.t.Fatalf("the judge cannot be understood: %v\n%s", err, output)
	}
	r.verdicts[key] = found
	return found
}

type diagnosed struct {
	Diagnostics []code.Diagnostic
	Pending     bool `json:"diagnostics_pending"`
}

func errorsOf(result diagnosed) places {
	found := make(places)
	for _, d := range result.Diagnostics {
		if d.Severity == code.Error {
			found[place{d.Path, d.Line}] = true
		}
	}
	return found
}

func (r *trial) present() places {
	for {
		result, _ := testkit.OK[diagnosed](r.t, r.tools, "code", testkit.Args{"action": "diagnostics"})
		if !result.Pending {
			return errorsOf(result)
		}
	}
}

// pick returns a declaration that another file mentions, if a few tries find one.
func (r *trial) pick() (rel string, symbol outline.Symbol) {
	paths := slices.Sorted(maps.Keys(r.files))
	for tries := 0; ; tries++ {
		rel = paths[r.random.IntN(len(paths))]
		symbols := outline.Of(r.t.Context(), rel, r.files[rel])
		if len(symbols) == 0 || strings.HasSuffix(rel, "_test.go") {
			continue
		}
		symbol = symbols[r.random.IntN(len(symbols))]
		word := regexp.MustCompile(`\b` + regexp.QuoteMeta(symbol.OwnName()) + `\b`)
		usedElsewhere := slices.ContainsFunc(paths, func(other string) bool {
			return other != rel && strings.Contains(r.files[other], symbol.OwnName()) && word.MatchString(r.files[other])
		})
		if usedElsewhere || tries > 20 {
			return rel, symbol
		}
	}
}

// mutate returns a file's text after a change that may break its users. "" removes the file.
func (r *trial) mutate() (rel, text, what string) {
	rel, symbol := r.pick()
	text = r.files[rel]
	lines := strings.SplitAfter(text, "\n")
	nameEnd := symbol.Offset + len(symbol.OwnName())
	parameters := nameEnd + strings.Index(text[nameEnd:], "(") + 1
	switch kind := r.random.IntN(10); {
	case kind == 0:
		return rel, r.comment + "\n" + text, "add a comment"
	case kind == 1 && r.extension != ".go": // go vet has no place for a package that is gone
		return rel, "", "remove the file"
	case kind < 4:
		return rel, strings.Join(slices.Delete(lines, symbol.Line-1, symbol.EndLine), ""), "remove " + symbol.Name
	case kind < 7 && symbol.IsFunction() && parameters > nameEnd:
		return rel, text[:parameters] + r.parameter + text[parameters:], "add a parameter to " + symbol.Name
	}
	return rel, text[:nameEnd] + "X" + text[nameEnd:], "misspell " + symbol.Name
}

// apply makes a change by a route. A tool that writes gives the errors that it reported.
func (r *trial) apply(route, rel, text string) (reported places) {
	before := r.files[rel]
	r.files[rel] = text
	var arguments testkit.Args
	switch route {
	case "outside":
		testkit.Must(r.t, os.RemoveAll(filepath.Join(r.root, rel)))
		if text != "" {
			testkit.Write(r.t, r.root, map[string]string{rel: text})
		}
		return nil
	case "bash":
		command := "rm " + rel
		if text != "" {
			command = "printf %s '" + strings.ReplaceAll(text, "'", `'\''`) + "' >" + rel
		}
		testkit.OK[any](r.t, r.tools, "bash", testkit.Args{"command": command})
		return nil
	case "edit_file":
		arguments = testkit.Args{"path": rel, "old_str": before, "new_str": text}
	case "apply_patch":
		patch := diff.Texts(rel, rel, []byte(before), []byte(text))
		if text == "" {
			patch = "*** Begin Patch\n*** Delete File: " + rel + "\n*** End Patch"
		} else if before == "" {
			patch = diff.Texts("", rel, nil, []byte(text))
		}
		arguments = testkit.Args{"patch": patch}
	}
	result, _ := testkit.OK[diagnosed](r.t, r.tools, route, arguments)
	if result.Pending {
		r.tally["answers that came with a later call"]++
		late := r.awaitLate()
		maps.Copy(late, errorsOf(result))
		return late
	}
	return errorsOf(result)
}

// awaitLate makes other calls until they have told what was pending. Only a tool that writes has
// all of it in its result, so it writes a note and takes that back.
func (r *trial) awaitLate() places {
	found := make(places)
	deadline := time.Now().Add(5 * time.Minute)
	for pending := true; pending; {
		if time.Now().After(deadline) {
			r.t.Fatal("the pending diagnostics never came")
		}
		time.Sleep(200 * time.Millisecond)
		written, _ := testkit.OK[diagnosed](r.t, r.tools, "write_file", testkit.Args{"path": "note.txt", "content": "waiting"})
		undone, _ := testkit.OK[diagnosed](r.t, r.tools, "undo", testkit.Args{})
		maps.Copy(found, errorsOf(written))
		maps.Copy(found, errorsOf(undone))
		pending = undone.Pending
	}
	return found
}

// change makes one change, and holds what loomtools says to what the judge says.
func (r *trial) change(route, rel, text, what string) {
	before := r.judged()
	reported := r.apply(route, rel, text)
	present := r.present()
	if r.read(rel) != text {
		r.t.Fatalf("%s in %s by %s was not made", what, rel, route)
	}
	after := r.judged()
	r.tally["changes"]++
	r.tally["changes by "+route]++
	fail := func(kind string, operands ...any) {
		r.tally[kind]++
		r.t.Errorf("%s: %s in %s by %s: %.600v", kind, what, rel, route, fmt.Sprint(operands...))
	}
	agree := maps.Equal(present, after)
	if r.stopsEarly {
		agree = (len(present) == 0) == (len(after) == 0)
		for file := range after.byFile() {
			agree = agree && present.byFile()[file] > 0
		}
	}
	if !agree {
		fail("stale or falsely clean", present, " against ", after)
	}
	if reported == nil {
		return
	}
	for at := range reported {
		if !present[at] {
			fail("reported, but not there", at)
		}
	}
	if what == "add a comment" && len(reported) > 0 {
		fail("old errors reported as new", reported)
	}
	if r.stopsEarly && len(before) > 0 {
		return // what it names now may have been broken before
	}
	broke := false
	for file, errors := range after.byFile() {
		if errors <= before.byFile()[file] {
			continue
		}
		broke = true
		if file == rel {
			continue
		}
		r.tally["broken callers"]++
		if reported.byFile()[file] > 0 {
			r.tally["broken callers found"]++
		} else {
			r.t.Logf("missed %s after: %s in %s", file, what, rel)
		}
	}
	if broke && len(reported) == 0 {
		fail("a falsely clean edit", after)
	}
}

// route picks a way to turn one text into another.
func (r *trial) route(before, after string, routes ...string) string {
	route := routes[r.random.IntN(len(routes))]
	if route == "edit_file" && (after == "" || before == after) {
		return "apply_patch"
	}
	return route
}

// round makes one or two changes, and takes them back.
func (r *trial) round(mayNest bool) {
	rel, text, what := r.mutate()
	original := r.files[rel]
	route := r.route(original, text, "edit_file", "edit_file", "apply_patch", "apply_patch", "bash", "outside")
	r.change(route, rel, text, what)
	routesBack := []string{"edit_file", "apply_patch", "bash", "outside"}
	if mayNest && r.random.IntN(4) == 0 {
		r.round(false)
	} else if route != "outside" {
		routesBack = append(routesBack, "undo", "undo", "undo", "undo")
	}
	r.change(r.route(text, original, routesBack...), rel, original, "take back: "+what)
}

func TestSeededChangesAndRenamesAgreeWithTheCompilers(t *testing.T) {
	t.Parallel()
	for _, project := range realProjects {
		t.Run(project.name, func(t *testing.T) {
			t.Parallel()
			r := newTrial(t, project)
			r.present()
			for r.tally["changes"] < count("LOOMTOOLS_CHANGES", 10)*project.share/5 && r.hasTime() {
				r.round(true)
			}
			if found, all := r.tally["broken callers found"], r.tally["broken callers"]; found*100 < all*95 {
				t.Errorf("the edits found only %d of %d broken callers", found, all)
			}
			if project.name == goProject.name { // in the same trial, since gopls takes long to read a project
				r.renameAndCompile()
			}
		})
	}
}

func (r *trial) renameAndCompile() {
	t := r.t
	for r.tally["renames"] < count("LOOMTOOLS_RENAMES", 2) && r.hasTime() {
		rel, symbol := r.pick()
		newName := fmt.Sprint(symbol.OwnName(), "N", r.tally["renames"])
		arguments := testkit.Args{"symbol": symbol.Name, "path": rel, "line": symbol.Line, "new_name": newName}
		outcome := testkit.Call(t.Context(), r.tools, "rename", arguments)
		if !outcome.OK() {
			if outcome.Err.Kind != tool.InvalidArguments || !strings.Contains(outcome.Text, "gopls will not") {
				t.Fatalf("%v: %s", arguments, outcome.Text)
			}
			r.tally["refused by gopls"]++
			continue
		}
		r.tally["renames"]++
		for file, before := range r.files {
			r.files[file] = r.read(file)
			if strings.ReplaceAll(r.files[file], newName, symbol.OwnName()) != before {
				t.Fatalf("%v changed more than the name in %s", arguments, file)
			}
		}
		if broken := r.judged(); len(broken) > 0 || !strings.Contains(r.files[rel], newName) {
			t.Fatalf("%v broke %v:\n%s", arguments, broken, outcome.Text)
		}
	}
}
