package code

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/code/lsp"
)

// run implements checker.
func (p *project) run(ctx context.Context, c *check) outcome {
	var o outcome
	err := p.with(ctx, func(s *session) error {
		o = outcome{session: s, generation: s.generation}
		if c.superseded.Load() {
			return errSuperseded
		}
		return s.check(ctx, c, &o)
	})
	if err != nil {
		o.failure = p.explain(err)
		o.incomplete = true
	}
	return o
}

var errSuperseded = errors.New("a later check has taken over")

// explain names the server in an error that is its own answer.
func (p *project) explain(err error) error {
	if refusal, ok := errors.AsType[*lsp.Refusal](err); ok {
		return fault.New(fault.Unavailable, "The %s language server has no answer: %s", p.language.Name, refusal.Message)
	}
	return err
}

// sentence writes an error for a note.
func sentence(err error) string { return strings.TrimSuffix(fault.From(err).Message, ".") + "." }

// stillHolds implements checker.
func (p *project) stillHolds(ctx context.Context, o outcome) bool {
	if o.failure != nil && len(o.diagnostics) == 0 {
		return true
	}
	holds := false
	err := p.with(ctx, func(s *session) error {
		holds = s == o.session && s.generation == o.generation
		return nil
	})
	return err == nil && holds
}

// check looks at the written files first, so that their errors are in time even if those
// of their dependants are not.
func (s *session) check(ctx context.Context, c *check, o *outcome) error {
	written := c.base
	own := s.ownOnly(slices.Sorted(maps.Keys(written)))
	earlier := s.known.before(written)
	if !s.canRewind(written) {
		earlier = s.known // the last that is known must do
	}
	s.renewKnowledge()
	look := func(files []string) error {
		brought, err := s.brought(ctx, files, written, earlier)
		o.diagnostics = append(o.diagnostics, brought...)
		o.checked = err == nil
		if note := s.noteUnchecked(files); err == nil && note != "" {
			o.incomplete = true
			o.notes = append(o.notes, note)
		}
		c.offer(*o)
		return err
	}
	if err := look(own); err != nil || s.style == wholeProject {
		return err
	}
	dependants, err := s.dependants(ctx, written)
	if err != nil {
		return err
	}
	if len(dependants) > maxOpen {
		o.incomplete = true
		o.notes = append(o.notes, fmt.Sprintf("Only %d of %d files that may use the change were checked. %s",
			maxOpen, len(dependants), checkAllHint))
		dependants = dependants[:maxOpen]
	}
	if err := look(dependants); err != nil {
		return err
	}
	further, err := s.usersOfBroken(ctx, o.diagnostics, slices.Concat(own, dependants))
	further = further[:min(len(further), maxOpen-len(dependants))]
	if err != nil || len(further) == 0 {
		return err
	}
	return look(further)
}

// brought returns the diagnostics of files that they did not have before the writes.
func (s *session) brought(ctx context.Context, files []string, written base, earlier *knowledge) ([]Diagnostic, error) {
	now, err := s.diagnose(ctx, files)
	if err != nil {
		return nil, err
	}
	s.known.learn(files, now)
	before := make(findings)
	var unknown []string
	for rel, found := range now {
		was, isWritten := written[rel]
		isNewFile := isWritten && !was.existed
		switch {
		case len(found) == 0 || isNewFile:
		case earlier.covers(rel, found):
			before[rel] = earlier.found[rel]
		default:
			unknown = append(unknown, rel)
		}
	}
	if len(unknown) > 0 && s.canRewind(written) {
		if s.style != wholeProject {
			files = unknown
		}
		rewound, err := s.diagnoseRewound(ctx, files, written)
		if err != nil {
			return nil, err
		}
		for _, rel := range unknown {
			before[rel] = rewound[rel]
		}
	}
	var brought []Diagnostic
	for rel, found := range now {
		brought = append(brought, subtract(found, before[rel])...)
	}
	return brought, nil
}

// canRewind is false for a write to a manifest, which servers read only from the disk.
func (s *session) canRewind(written base) bool {
	for rel := range written {
		if !s.language.isSource(rel) && !s.language.isData(rel) {
			return false
		}
	}
	return true
}

// diagnoseRewound returns the diagnostics that files had before the writes.
func (s *session) diagnoseRewound(ctx context.Context, files []string, written base) (findings, error) {
	if err := s.awaitUnversioned(ctx); err != nil {
		return nil, err
	}
	written = maps.Clone(written)
	for rel, was := range maps.Clone(written) {
		for _, alias := range s.mirrors.aliases(rel) {
			written[alias] = was
		}
	}
	paths := slices.Sorted(maps.Keys(written))
	s.rewound = make(map[string]bool)
	var removed []string
	s.changeView(paths, func(rel string) {
		was := written[rel]
		text, err := readSource(s.ws, rel)
		switch {
		case err != nil && !was.existed:
			return
		case err != nil:
			removed = append(removed, moduleName(rel))
		case !was.existed:
			was.text = emptied(rel, text)
		}
		s.send(rel, was.text)
		s.rewound[rel] = true
	})
	found, err := s.diagnose(ctx, files)
	if err == nil {
		err = s.awaitUnversioned(ctx)
	}
	s.changeView(paths, s.refresh)
	s.rewound = nil
	if s.style != wholeProject {
		// These servers resolve imports on the disk, where a removed file stays removed.
		for rel := range found {
			found[rel] = slices.DeleteFunc(found[rel], func(d Diagnostic) bool { return mentionsAny(d.source, removed) })
		}
	}
	return found, err
}

// emptied returns the text that comes closest to a file's not being there.
func emptied(rel, text string) string {
	for line := range strings.Lines(text) {
		if strings.HasSuffix(rel, ".go") && strings.HasPrefix(line, "package ") {
			return line
		}
	}
	return ""
}
