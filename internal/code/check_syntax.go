package code

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/code/lsp"
	"example.com/loomtools/internal/code/syntax"
)

// syntaxChecker checks files one by one, without a server.
type syntaxChecker struct {
	service *Service
	// failing holds the interpreters whose failure has been mentioned.
	failing sync.Map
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
		now, err := x.diagnose(ctx, checker, rel, text)
		var before []Diagnostic
		if len(now) > 0 && was.existed {
			before, _ = x.diagnose(ctx, checker, rel, was.text) // then all count as new
		}
		switch {
		case err == nil:
			o.checked = true
			o.diagnostics = append(o.diagnostics, subtract(now, before)...)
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
	var found []Diagnostic
	for _, e := range errs {
		source := strings.TrimSpace(lines.Line(e.Line - 1))
		found = append(found, Diagnostic{rel, e.Line, e.Column, Error, words.Shorten(e.Message, 500), source})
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
