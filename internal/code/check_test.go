package code

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/testkit"
)

func TestAChangeIsToldOnlyTheErrorsThatItBrought(t *testing.T) {
	t.Parallel()
	for _, manner := range []string{"pull", "push", "versioned"} {
		t.Run(manner, func(t *testing.T) {
			t.Parallel()
			f := open(t, texts{"a.x": "BAD old\n", "b.x": "BAD other\n"}, Options{Languages: fakeLanguage(t, manner)})
			f.expect(f.write(texts{"a.x": "moved\nBAD old\n"}))
			f.expect(f.write(texts{"a.x": "moved\nBAD old\nBAD new\n"}), "a.x:3")
			f.writeOutside(texts{"a.x": "BAD outside\n"})
			f.expect(f.write(texts{"a.x": "BAD outside\nfine\n"}))
			f.expect(f.write(texts{"c.x": "\ufeffBAD created\r\n"}), "c.x:1")
			f.expect(f.write(texts{"b.x": gone}))
			f.expect(f.present(), "a.x:1", "c.x:1")
		})
	}
}

// impatient returns a service that stops waiting before its server answers.
func impatient(t *testing.T) *fixture {
	f := open(t, nil, Options{Languages: fakeLanguage(t, "pull"), Timing: Timing{Wait: time.Millisecond}})
	if report := f.write(texts{"a.x": "AWAIT gate\nBAD one\n"}); !report.Pending || report.Complete {
		t.Fatalf("an unknown answer is not pending: %+v", report)
	}
	return f
}

func (f *fixture) openGate() {
	f.writeOutside(texts{"gate": ""})
	for _, c := range f.overdue {
		testkit.Eventually(f.t, "the late answer", c.isDone)
	}
	f.Timing.Wait = ample
}

func TestALateAnswerComesOnceWithALaterCall(t *testing.T) {
	t.Parallel()
	f := impatient(t)
	f.write(texts{"b.x": "BAD two\n"})
	f.openGate()
	report := f.Brought(t.Context(), nil)
	f.expect(report, "a.x:2", "b.x:1")
	if !report.Late || f.HasLate() {
		t.Fatalf("it is not delivered as late, and once: %+v", report)
	}
}

func TestAnotherCheckDoesNotAnswerForOneThatIsPending(t *testing.T) {
	t.Parallel()
	f := impatient(t)
	f.Timing.Wait = ample
	if report := f.write(texts{"a.json": "[]"}); report.Complete || !report.Pending {
		t.Fatalf("got %+v", report)
	}
}

func TestALateAnswerIsNeverStale(t *testing.T) {
	t.Parallel()
	f := impatient(t)
	f.openGate()
	f.writeOutside(texts{"a.x": "mended\n\nBAD elsewhere\n"})
	report := f.Brought(t.Context(), nil)
	f.expect(report, "a.x:3")
	if !report.Late {
		t.Fatal("it is not marked as late")
	}
}

func TestABadServerCostsOneNote(t *testing.T) {
	for _, c := range []struct {
		manner, text, note string
		patience           time.Duration
	}{
		{"pull", "CRASH", `exited with code 3, saying "panic: as asked"`, 0},
		{"nonsense", "", "does not speak the protocol", 0},
		{"pull", "AWAIT never", "gave no answer", 300 * time.Millisecond},
		{"push", "AWAIT never", "gave no answer", 300 * time.Millisecond},
	} {
		t.Run(c.manner+" "+c.text, func(t *testing.T) {
			timing := Timing{Patience: c.patience, Backoff: time.Hour}
			f := open(t, nil, Options{Languages: fakeLanguage(t, c.manner), Timing: timing})
			first := f.write(texts{"a.x": c.text + "\n"})
			second := f.write(texts{"a.x": "BAD\n"})
			if first.Complete || second.Complete || len(first.Notes) != 1 || len(second.Notes) != 0 {
				t.Fatalf("got %+v, then %+v", first, second)
			}
			testkit.Contains(t, first.Notes[0], c.note)
			if _, err := f.Present(t.Context(), f.directory(".")); !fault.Is(err, fault.Unavailable) {
				t.Fatalf("what is unknown is called %v", err)
			}
		})
	}
}

func (f *fixture) server(rel string) *process {
	p, err := f.projectOf(rel)
	testkit.Must(f.t, err)
	var server *process
	testkit.Must(f.t, p.with(f.t.Context(), func(s *session) error {
		server = s.server
		return nil
	}))
	return server
}

func TestAServerIsRestartedAtOnceAndThenWithBackoff(t *testing.T) {
	t.Parallel()
	f := open(t, nil, Options{Languages: fakeLanguage(t, "pull"), Timing: Timing{Backoff: time.Hour}})
	kill := func() {
		server := f.server("a.x")
		server.Stop()
		<-server.Done()
	}
	kill()
	f.expect(f.write(texts{"a.x": "BAD\n"}), "a.x:1")
	kill()
	if report := f.write(texts{"a.x": "fine\n"}); report.Complete || len(report.Notes) != 1 {
		t.Fatalf("it was restarted at once again: %+v", report)
	}
	p, _ := f.projectOf("a.x")
	p.retryAt = time.Time{}
	f.expect(f.write(texts{"a.x": "\nBAD\n"}), "a.x:2")
}

func TestAnIdleServerIsStoppedAndStartsAgain(t *testing.T) {
	t.Parallel()
	f := open(t, nil, Options{Languages: fakeLanguage(t, "pull"), Timing: Timing{Idle: 20 * time.Millisecond}})
	testkit.Eventually(t, "the server to end", f.server("a.x").hasExited)
	f.expect(f.write(texts{"a.x": "BAD\n"}), "a.x:1")
}

func TestEachRootHasItsServerUpToALimit(t *testing.T) {
	t.Parallel()
	f := open(t, nil, Options{Languages: fakeLanguage(t, "pull")})
	var servers []*process
	for n := range maxServers + 1 {
		f.writeOutside(texts{fmt.Sprint("p", n, "/x.mod"): "", fmt.Sprint("p", n, "/sub/a.x"): ""})
		servers = append(servers, f.server(fmt.Sprint("p", n, "/sub/a.x")))
	}
	testkit.Eventually(t, "the oldest server to end", servers[0].hasExited)
	if slices.ContainsFunc(servers[1:], (*process).hasExited) || f.server("p1/b.x") != servers[1] {
		t.Fatal("the others did not each keep their server")
	}
}

func TestCancellingEndsTheWaitForAServer(t *testing.T) {
	t.Parallel()
	f := open(t, texts{"a.x": "AWAIT never\n"}, Options{Languages: fakeLanguage(t, "pull")})
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := f.Present(ctx, f.directory(".")); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
}

func TestARenameThatWouldChangeMoreIsRefused(t *testing.T) {
	t.Parallel()
	f := open(t, texts{"a.x": "def one(): two\n"}, Options{Languages: fakeLanguage(t, "pull")})
	if _, err := f.Rename(t.Context(), f.query("one", "", 0), "three"); !fault.Is(err, fault.Conflict) {
		t.Fatal(err)
	}
}

func TestImportersComeFirstWhenNotAllCanBeChecked(t *testing.T) {
	t.Parallel()
	files := texts{"lib.x": "def common(): one\n", "z.x": "import lib\ncommon()\n"}
	for n := range maxOpen + 1 {
		files[fmt.Sprint("a", n, ".x")] = "common()\n"
	}
	f := open(t, files, Options{Languages: fakeLanguage(t, "pull")})
	report := f.write(texts{"lib.x": "def common(more): one\n"})
	p, _ := f.projectOf("lib.x")
	if report.Complete || p.session.open["z.x"] == nil {
		t.Fatalf("the importer was not checked, or the limit not told: %+v", report)
	}
}

func TestAnEndlessNameIsRefused(t *testing.T) {
	t.Parallel()
	f := open(t, texts{"a.go": "package a\n\nvar a int\n"}, Options{Mode: Syntax})
	long := strings.Repeat("a", longestName+1)
	_, outlined := f.Outline(t.Context(), "a.go", long)
	_, defined := f.Definition(t.Context(), f.query(long, "", 0))
	_, renamed := f.Rename(t.Context(), f.query("a", "", 0), long)
	for _, err := range []error{outlined, defined, renamed} {
		testkit.Contains(t, fmt.Sprint(err), "longer than 1024 bytes")
	}
}

func TestSyntaxIsCheckedWithoutAServer(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "python3", "node", "bash")
	f := open(t, nil, Options{Mode: Syntax})
	for _, c := range []struct {
		name, good, bad string
		line            int
	}{
		{"a.go", "package a\n\nfunc f() {}\n", "package a\n\nfunc f( {}\n", 3},
		{"a.json", "\ufeff{\r\n\"a\": 1}\r\n", "{\n\"a\": 1,}\n", 2},
		{"b.json", "[]", "[] // not here", 1},
		{"tsconfig.json", "{// yes\n\"a\": 1,}\n", "{// yes\n\"a\" 1}\n", 2},
		{"a.ipynb", `{"nbformat": 4, "cells": []}`, `{"nbformat": 4, "cells": {}}`, 1},
		{"a.toml", "a = 1\r\nb = 2\r\n", "a = 1\nb = \"\n", 2},
		{"a.yaml", "a: &x !Ref 1\r\nb: *x\r\n---\r\nc: ${{ d }}\r\n", "a: 1\nb: \"c\n", 2},
		{"a.py", "\ufeffdef f():\r\n    print('é')\r\n", "import os\ndef f()\n    pass\n", 2},
		{"b.py", "a = 1\rb = 2\n", "a = 1\rb = 2\ndef f()\n    pass\n", 2},
		{"a.js", "import a from 'a'\nawait a\n", "let a\nlet b = ;\n", 2},
		{"a.cjs", "return\n", "\nimport a from 'a'\n", 2},
		{"a.sh", "shopt -s extglob\nls !(a)\n", "true\nfi\n", 2},
		{"script", "#!/bin/sh\ntrue\n", "#!/bin/sh\ntrue\ndone\n", 3},
	} {
		f.expect(f.write(texts{c.name: c.good}))
		f.expect(f.write(texts{c.name: c.bad}), fmt.Sprint(c.name, ":", c.line))
	}
	f.expect(f.write(texts{"a.go": "// It is as broken as it was.\npackage a\n\nfunc f( {}\n"}))
	f.writeOutside(texts{"odd.json": "// It had comments.\n[]"})
	f.expect(f.write(texts{"odd.json": "// It has comments.\n[1]"}))
}

func TestAnEarlyParseDoesNotAnswerForOtherContents(t *testing.T) {
	t.Parallel()
	f := open(t, texts{"a.json": "{}"}, Options{Mode: Syntax})
	file := func(text string) workspace.Node { return workspace.Node{Kind: workspace.File, Data: []byte(text)} }
	changes := []workspace.Change{{Path: "a.json", Before: file("{}"), After: file("[]")}}
	f.Expect(changes)
	f.writeOutside(texts{"a.json": "[\n}"})
	f.expect(f.Brought(t.Context(), changes), "a.json:2")
}

func TestWhatCannotBeCheckedIsNotCalledClean(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "node")
	f := open(t, nil, Options{Mode: Syntax})
	for name, text := range (texts{
		"a.ts": "let = ;", "a.js": "const a = <b/>", "chart.yaml": "{{ if a }}\nb: [", "notes": "plain",
		"huge.toml": strings.Repeat("# x\n", 1<<18) + "=",
	}) {
		if report := f.write(texts{name: text}); report.Complete || len(report.Diagnostics) > 0 {
			t.Errorf("%s: %+v", name, report)
		}
	}
}

func TestSubtractTellsTwinsApartByTheirLines(t *testing.T) {
	t.Parallel()
	at := func(line int, message, source string) Diagnostic {
		return Diagnostic{Line: line, Message: message, source: source}
	}
	before := []Diagnostic{at(1, "undefined: x", "f(x)"), at(2, "see a.go:7", "g()")}
	now := []Diagnostic{at(1, "undefined: x", "h(x)"), at(5, "undefined: x", "f(x)"), at(6, "see a.go:9", "g(1)")}
	if got := subtract(now, before); !slices.Equal(got, now[:1]) {
		t.Fatalf("got %+v", got)
	}
}
