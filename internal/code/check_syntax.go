package code

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/code/lsp"
	"example.com/loomtools/internal/code/syntax"
	"example.com/loomtools/internal/files/workspace"
)

// syntaxChecker checks files one by one, without a server.
type syntaxChecker struct {
	service *Service
	// failing holds the interpreters whose failure has been mentioned.
	failing sync.Map
	// expected is the latest write that Expect was told of.
	expected atomic.Pointer[expectation]
}

// rewrite is a file's text before and after a write.
type rewrite struct {
	rel  string
	was  former
	text string
}

// expectation is a check that began before its write was committed.
type expectation struct {
	rewrite
	brought func() ([]Diagnostic, error)
}

// Expect is told of a write that is about to be committed. It parses the usual kind, one
// small file, while that is being synced, which Brought then need not wait for.
func (s *Service) Expect(changes []workspace.Change) {
	const small = 256 << 10
	if s.Mode == Off || len(changes) != 1 || !syntax.MayCheck(changes[0].Path) {
		return
	}
	change := changes[0]
	isAtHand := func(n workspace.Node) bool { return n.Load == nil && len(n.Data) <= small }
	if change.After.Kind != workspace.File || !isAtHand(change.Before) || !isAtHand(change.After) {
		return
	}
	was, readable := formerOf(change)
	text, err := decode(change.Path, change.After.Data)
	checker, found := syntax.For(change.Path, was.text, text)
	if !readable || err != nil || !found || checker.Program != "" {
		return
	}
	next := &expectation{rewrite: rewrite{change.Path, was, text}}
	next.brought = sync.OnceValues(func() ([]Diagnostic, error) { return s.syntax.compare(s.ctx, checker, next.rewrite) })
	s.syntax.expected.Store(next)
	s.background.Go(func() { _, _ = next.brought() }) // Brought gets both
}

// brought returns the syntax errors that a file has now, and did not have before.
func (x *syntaxChecker) brought(ctx context.Context, checker syntax.Checker, r rewrite) ([]Diagnostic, error) {
	if expected := x.expected.Load(); expected != nil && expected.rewrite == r {
		return expected.brought()
	}
	return x.compare(ctx, checker, r)
}

func (x *syntaxChecker) compare(ctx context.Context, checker syntax.Checker, r rewrite) ([]Diagnostic, error) {
	now, err := x.diagnose(ctx, checker, r.rel, r.text)
	if len(now) == 0 || !r.was.existed {
		return now, err
	}
	before, _ := x.diagnose(ctx, checker, r.rel, r.was.text) // then all count as new
	return subtract(now, before), nil
}

// errUnchecked means that there is no way to check a file here.
var errUnchecked = errors.New("it has no checker")

// run implements checker.
func (x *syntaxChecker) run(ctx context.Context, c *check) outcome {
	o := outcome{texts: make(map[string]string)}
	for rel, was := range c.base {
		text, err := readSource(x.service.ws, rel)
		checker, found := syntax.For(rel, was.text, text)
		if err != nil || !found || c.superseded.Load() || x.serverDoesIt(rel, checker) {
			continue
		}
		o.texts[rel] = text
		brought, err := x.brought(ctx, checker, rewrite{rel, was, text})
		switch {
		case err == nil:
			o.checked = true
			o.diagnostics = append(o.diagnostics, brought...)
		case errors.Is(err, errUnchecked):
		default:
			o.incomplete = true
			if _, mentioned := x.failing.LoadOrStore(checker.Program, true); !mentioned {
				o.notes = append(o.notes, fmt.Sprintf("%s could not check the syntax: %s", checker.Program, sentence(err)))
			}
		}
		c.offer(o)
	}
	return o
}

// serverDoesIt spares the start of an interpreter where a running server would say the same.
func (x *syntaxChecker) serverDoesIt(rel string, checker syntax.Checker) bool {
	if checker.Program == "" {
		return false
	}
	p, err := x.service.projectOf(rel)
	return err == nil && p.running.Load()
}

func (x *syntaxChecker) diagnose(ctx context.Context, checker syntax.Checker, rel, text string) ([]Diagnostic, error) {
	s := x.service
	canRun := checker.Program == "" || s.OpenSandbox != nil && findProgram(checker.Program, s.searchPath()) != ""
	if !canRun || len(text) > checker.MaxSize {
		return nil, errUnchecked
	}
	errs, err := checker.Check(ctx, s.runProgram, text)
	if errors.Is(err, syntax.ErrDialect) {
		return nil, errUnchecked
	}
	if err != nil {
		return nil, fault.From(err)
	}
	if len(errs) == 0 {
		return nil, nil
	}
	lines := lsp.NewText(text)
	if checker.Program == "python3" || checker.Program == "node" {
		lines = lsp.NewTextWithCR(text)
	}
	var found []Diagnostic
	for _, e := range errs {
		source := strings.TrimSpace(lines.Line(e.Line - 1))
		start := lsp.Position{Line: e.Line - 1}
		column := e.Column + lines.Column(start) - 1
		found = append(found, Diagnostic{rel, lines.LineNumber(start), column, Error, words.Shorten(e.Message, 500), source})
	}
	return found, nil
}

// stillHolds implements checker.
func (x *syntaxChecker) stillHolds(_ context.Context, o outcome) bool {
	for rel, then := range o.texts {
		if now, err := readSource(x.service.ws, rel); err != nil || now != then {
			return false
		}
	}
	return true
}
