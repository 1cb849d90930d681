package code

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/code/lsp"
)

// Diagnostic is a problem in a file. Lines and columns count from 1, the columns in characters.
type Diagnostic struct {
	Path     string `json:"path"`
	Line     int    `json:"line"`
	Column   int    `json:"column"`
	Severity string `json:"severity"`
	Message  string `json:"message"`

	// source is the line that it is on, by which it is recognised after an edit has moved it.
	source string
}

// The severities.
const (
	Error   = "error"
	Warning = "warning"
)

// findings holds diagnostics by path. A file that was checked and is clean has an empty entry.
type findings map[string][]Diagnostic

// style is a way to get diagnostics that are known to be about the present text. None
// of them waits on a timer.
type style int

const (
	// push waits for what a server publishes for the version that it was sent.
	push style = iota
	// pull asks about one file at a time.
	pull
	// wholeProject has gopls publish all that it knows, and then answer.
	wholeProject
	// tsserver goes past typescript-language-server, which publishes late and in parts.
	tsserver
)

const (
	goplsCommand    = "gopls.diagnose_files"
	tsserverCommand = "typescript.tsserverRequest"
)

func styleOf(offers map[string]json.RawMessage) style {
	var provider struct{ Commands []string }
	_ = json.Unmarshal(offers["executeCommandProvider"], &provider) // then it has no commands
	switch {
	case slices.Contains(provider.Commands, goplsCommand):
		return wholeProject
	case slices.Contains(provider.Commands, tsserverCommand):
		return tsserver
	case len(offers["diagnosticProvider"]) > 0 && string(offers["diagnosticProvider"]) != "null":
		return pull
	}
	return push
}

// diagnose returns the diagnostics of files. One that cannot be read has no entry. In
// the wholeProject style the errors of every other file come too.
func (s *session) diagnose(ctx context.Context, files []string) (findings, error) {
	files = slices.DeleteFunc(slices.Clone(files), func(rel string) bool {
		_, err := s.show(rel)
		return err != nil
	})
	if s.style == wholeProject {
		return s.diagnoseProject(ctx, files)
	}
	found := make(findings)
	err := s.diagnoseEach(ctx, files, found)
	if err == nil && strings.Contains(s.program, "pyright") {
		err = s.confirm(ctx, found)
	}
	return found, err
}

func (s *session) diagnoseEach(ctx context.Context, files []string, found findings) error {
	for _, rel := range files {
		raw, err := s.diagnoseFile(ctx, rel)
		if err != nil {
			return err
		}
		found[rel] = s.convert(rel, s.open[rel].text, raw)
	}
	return nil
}

// confirm has pyright parse the files with diagnostics anew, and asks again. An error that it
// meets in one file while checking another is kept for the first one's next check, even if
// the cause is gone by then. Only a change of that file's text drops it.
func (s *session) confirm(ctx context.Context, found findings) error {
	var suspects []string
	for rel, diagnostics := range found {
		if len(diagnostics) > 0 {
			text := s.open[rel].text.Content
			s.send(rel, text+"\n")
			s.send(rel, text)
			suspects = append(suspects, rel)
		}
	}
	return s.diagnoseEach(ctx, suspects, found)
}

func (s *session) diagnoseFile(ctx context.Context, rel string) ([]lsp.Diagnostic, error) {
	if s.style == tsserver {
		return s.askTSServer(ctx, rel)
	}
	if s.style == push {
		file := s.ws.At(rel).Abs
		if d := s.open[rel]; d.epoch != s.epoch { // what it depends on may have changed
			s.send(rel, d.text.Content)
		}
		err := s.await(ctx, func() bool { return !s.inbox.owes(file) || s.inbox.takesPulls() })
		if err != nil || !s.inbox.takesPulls() {
			s.publishes = s.publishes || err == nil
			return s.inbox.latest()[file], err
		}
		s.style = pull // pyright and ty say so only after they have started
	}
	var report struct{ Items *[]lsp.Diagnostic }
	params := lsp.Object{"textDocument": lsp.Object{"uri": s.uri(rel)}}
	if err := s.conn.Call(ctx, "textDocument/diagnostic", params, &report); err != nil {
		return nil, err
	}
	if report.Items == nil {
		return nil, &lsp.Refusal{Message: "its answer held no diagnostics"}
	}
	return *report.Items, nil
}

// awaitUnversioned lets a server that does not say which version it means finish with one text
// before it gets the next.
func (s *session) awaitUnversioned(ctx context.Context) error {
	if s.style != push || !s.publishes {
		return nil
	}
	for rel := range s.open {
		file := s.ws.At(rel).Abs
		settled := func() bool { return !s.inbox.owes(file) || s.inbox.isVersioned() || s.inbox.takesPulls() }
		if err := s.await(ctx, settled); err != nil {
			return err
		}
	}
	return nil
}

// noteUnchecked names those of files that exist, and that the server's last answer did not cover.
func (s *session) noteUnchecked(files []string) string {
	var unchecked []string
	for _, rel := range files {
		if _, exists := visible(s.ws, rel); exists && !s.known.asked[rel] {
			unchecked = append(unchecked, rel)
		}
	}
	if len(unchecked) == 0 {
		return ""
	}
	why := "too large or not text"
	if s.style == wholeProject {
		why = "outside the build"
	}
	return s.program + " did not check what is " + why + ": " + words.List(unchecked, 5) + "."
}

// convert keeps the errors and warnings.
func (s *session) convert(rel string, text *lsp.Text, raw []lsp.Diagnostic) (found []Diagnostic) {
	const longestMessage = 2000
	for _, d := range raw {
		if d.Severity > lsp.SeverityWarning {
			continue
		}
		severity := Error
		if d.Severity == lsp.SeverityWarning {
			severity = Warning
		}
		found = append(found, Diagnostic{
			Path:     rel,
			Line:     text.LineNumber(d.Range.Start),
			Column:   text.Column(d.Range.Start),
			Severity: severity,
			Message:  s.withoutHidden(words.Shorten(d.Message, longestMessage)),
			source:   strings.Clone(words.Head(strings.TrimSpace(text.Line(d.Range.Start.Line)), longestMessage)),
		})
	}
	return found
}

var absolutePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/[^\s:'"]+`) })

// withoutHidden takes the names of hidden files out of a server's message. It can see
// that one is there, and complains that it cannot read it.
func (s *session) withoutHidden(message string) string {
	return absolutePath().ReplaceAllStringFunc(message, func(file string) string {
		if name, inRoots := s.ws.Name(file); inRoots && s.ws.Covers(name) {
			return "(a hidden file)"
		}
		return file
	})
}

func (d Diagnostic) isWarning() bool { return d.Severity == Warning }

// sorted puts errors first, and drops what two projects have both found.
func sorted(all []Diagnostic) []Diagnostic {
	slices.SortFunc(all, func(a, b Diagnostic) int {
		return cmp.Or(
			strings.Compare(a.Severity, b.Severity),
			strings.Compare(a.Path, b.Path),
			cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.Column, b.Column),
			strings.Compare(a.Message, b.Message))
	})
	return slices.Compact(all)
}
