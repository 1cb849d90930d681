package code

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/code/lsp"
	"example.com/loomtools/internal/content/textfile"
)

// Location is a line of source. Its path is absolute if it lies outside the workspace.
type Location struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

// Answer is what was found about a symbol.
type Answer struct {
	// Symbol is its qualified name.
	Symbol    string
	Locations []Location
	// About is a definition's signature and doc comment.
	About string
	Notes []string
}

// definition is a place that a server has named, which may be hidden or outside the workspace.
type definition struct {
	file     string
	position lsp.Position
}

func definitionsOf(locations lsp.Locations) (found []definition) {
	for _, l := range locations {
		found = append(found, definition{lsp.Path(l.URI), l.Range.Start})
	}
	return found
}

// at runs work on the server of a file.
func (s *Service) at(ctx context.Context, rel string, work func(*session) error) error {
	p, err := s.projectOf(rel)
	if err != nil {
		return err
	}
	return p.with(ctx, work)
}

func (s *Service) definitions(ctx context.Context, of spot) (found []definition, err error) {
	err = s.at(ctx, of.path, func(session *session) error {
		found, err = session.definitions(ctx, of)
		return err
	})
	return found, err
}

// definitions gives none for a spot that is no name, such as a word in a comment.
func (s *session) definitions(ctx context.Context, of spot) ([]definition, error) {
	if err := s.needs("definitionProvider", "find definitions"); err != nil {
		return nil, err
	}
	var locations lsp.Locations
	err := s.ask(ctx, "textDocument/definition", of, nil, &locations)
	if _, refused := errors.AsType[*lsp.Refusal](err); refused {
		return nil, nil
	}
	return definitionsOf(locations), err
}

func (s *session) needs(capability, job string) error {
	if s.can(capability) {
		return nil
	}
	return fault.New(fault.Unavailable, "%s cannot %s", s.program, job)
}

// Definition finds where a symbol is defined. Without a server it goes by the name alone.
func (s *Service) Definition(ctx context.Context, q Query) (*Answer, error) {
	t, err := s.locate(ctx, q)
	if err != nil {
		return nil, err
	}
	answer := &Answer{Symbol: t.label}
	var found []definition
	err = s.at(ctx, t.path, func(session *session) (err error) {
		found, err = session.definitions(ctx, t.spot)
		if err == nil {
			answer.About, err = session.hover(ctx, t.spot)
		}
		return err
	})
	if fault.Is(err, fault.Unavailable) {
		answer.Notes = append(answer.Notes, sentence(err)+" This was found by its name alone.")
	} else if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		found = []definition{{s.ws.At(t.path).Abs, t.position}}
	}
	answer.Locations = s.locations(found, true)
	if len(answer.Locations) == 0 {
		return nil, fault.New(fault.NotFound, "The definition of %s cannot be shown", t.label)
	}
	if answer.About == "" {
		answer.About = s.excerpt(t.spot)
	}
	for i, l := range answer.Locations {
		if l.Text == "" {
			answer.Locations[i].Text, _, _ = strings.Cut(answer.About, "\n")
		}
	}
	return answer, nil
}

// hover returns a symbol's signature and doc comment, without the markup around them.
func (s *session) hover(ctx context.Context, at spot) (string, error) {
	var answer struct{ Contents lsp.Markup }
	if s.can("hoverProvider") {
		err := s.ask(ctx, "textDocument/hover", at, nil, &answer)
		if _, refused := errors.AsType[*lsp.Refusal](err); err != nil && !refused {
			return "", err
		}
	}
	var kept strings.Builder
	for line := range strings.Lines(string(answer.Contents)) {
		if trimmed := strings.TrimSpace(line); trimmed != "" && trimmed != "---" && !strings.HasPrefix(trimmed, "```") {
			kept.WriteString(line)
		}
	}
	return strings.TrimSpace(kept.String()), nil
}

// excerpt stands in for a hover: the comment above a declaration, its first line, and a docstring below.
func (s *Service) excerpt(at spot) string {
	const most = 20
	content, _ := readSource(s.ws, at.path) // then there is nothing to show
	text := indexed(at.path, content)
	startsWith := func(n int, prefixes ...string) bool {
		line := strings.TrimSpace(text.Line(n))
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) })
	}
	first := at.position.Line
	for at.position.Line-first < most && startsWith(first-1, "//", "#", "/*", "*", "@") {
		first--
	}
	lines := []string{}
	for n := first; n <= at.position.Line; n++ {
		lines = append(lines, text.Line(n))
	}
	joined := func() string { return strings.Join(lines[at.position.Line-first:], "\n") }
	for n := at.position.Line + 1; n < at.position.Line+most; n++ {
		inSignature := strings.Count(joined(), "(") > strings.Count(joined(), ")")
		quotes := strings.Count(joined(), `"""`)
		if !inSignature && quotes != 1 && (quotes > 0 || !startsWith(n, `"""`)) {
			break
		}
		lines = append(lines, text.Line(n))
	}
	return textfile.Lossy([]byte(strings.Join(lines, "\n")))
}

// locations gives each place its line of source, and drops the hidden ones. A file outside
// the workspace is at most named: it is not read on a server's word.
func (s *Service) locations(found []definition, outsideToo bool) []Location {
	const longestLine = 300
	slices.SortFunc(found, func(a, b definition) int {
		return cmp.Or(strings.Compare(a.file, b.file), a.position.Compare(b.position))
	})
	locations := []Location{}
	var text *lsp.Text
	for i, d := range found {
		resolved, err := s.ws.Resolve(d.file)
		if fault.Is(err, fault.Outside) && outsideToo {
			locations = append(locations, Location{Path: d.file, Line: d.position.Line + 1})
		}
		if err != nil || d.file == "" {
			continue
		}
		if i == 0 || d.file != found[i-1].file || text == nil {
			content, _ := readSource(s.ws, resolved.Rel) // then its lines are empty
			text = indexed(resolved.Rel, content)
		}
		line := words.Shorten(strings.TrimSpace(text.Line(d.position.Line)), longestLine)
		number := text.LineNumber(d.position)
		if text.Content == "" { // it could not be read
			number = max(d.position.Line, 0) + 1
		}
		shown := resolved.Rel
		if filepath.IsAbs(shown) { // the tools take a private cache's file by the path that commands see
			shown = resolved.Abs
		}
		locations = append(locations, Location{shown, number, textfile.Lossy([]byte(line))})
	}
	slices.SortStableFunc(locations, func(a, b Location) int { // a link can have brought a file twice
		return cmp.Or(strings.Compare(s.abs(a.Path), s.abs(b.Path)), cmp.Compare(a.Line, b.Line))
	})
	return slices.Compact(locations)
}

// References finds the declaration of a symbol and all its uses.
func (s *Service) References(ctx context.Context, q Query) (*Answer, error) {
	t, err := s.locate(ctx, q)
	if err != nil {
		return nil, err
	}
	var found []definition
	var owner *project
	err = s.at(ctx, t.path, func(session *session) error {
		owner = session.project
		if err := cmp.Or(session.needs("referencesProvider", "find references"), session.prepare(ctx, t)); err != nil {
			return err
		}
		var locations lsp.Locations
		withDeclaration := lsp.Object{"context": lsp.Object{"includeDeclaration": true}}
		err := session.ask(ctx, "textDocument/references", t.spot, withDeclaration, &locations)
		if err != nil {
			return session.project.explain(err)
		}
		found = definitionsOf(locations)
		answered := make(map[string]bool)
		for _, d := range found {
			rel, _ := visible(s.ws, d.file) // no other is looked at
			answered[rel] = true
		}
		uses, err := session.usesLeftOut(ctx, t, func(rel string) bool { return answered[rel] })
		for _, use := range uses {
			found = append(found, definition{s.ws.At(use.path).Abs, use.position})
		}
		return session.project.explain(err)
	})
	if fault.Is(err, fault.Unavailable) {
		return nil, fault.From(err).WithHint("Use grep.")
	}
	if err != nil {
		return nil, err
	}
	answer := &Answer{Symbol: t.label}
	uses, err := owner.usesElsewhere(ctx, t)
	if err != nil {
		answer.Notes = append(answer.Notes, "Uses in other projects may be missing. "+sentence(err))
	}
	for _, use := range uses {
		found = append(found, definition{s.ws.At(use.path).Abs, use.position})
	}
	answer.Locations = s.locations(found, false)
	return answer, ctx.Err()
}

// prepare opens the files that may use a target. A server that is still finding the project's
// files, or that indexes only what it is shown, would otherwise miss some.
func (s *session) prepare(ctx context.Context, t target) error {
	const most = 2000
	text, err := s.show(t.path)
	if err != nil {
		return err
	}
	if !standsAt(text, t.position, t.name) {
		return errChanged
	}
	if s.style == wholeProject {
		return nil
	}
	files, err := s.mentioning(ctx, t.name)
	if err != nil {
		return err
	}
	if len(files) > most {
		return fault.New(fault.TooLarge, "%s is in %d files, which is more than %s is shown at once", t.name, len(files), s.program)
	}
	for _, rel := range files {
		if _, err := s.show(rel); err == nil && s.isClangd() { // clangd answers once it has parsed the file
			if _, _, err := s.symbols(ctx, rel); err != nil {
				return err
			}
		}
	}
	return nil
}

// usesLeftOut finds the uses of a target in the files of which an answer said nothing. pyright
// searches only what its settings include, which often leaves out the tests.
func (s *session) usesLeftOut(ctx context.Context, t target, isAnswered func(rel string) bool) ([]spot, error) {
	const mostAsked = 1000
	if !strings.Contains(s.program, "pyright") {
		return nil, nil
	}
	mentioning, err := s.mentioning(ctx, t.name)
	if err != nil {
		return nil, err
	}
	var files []string
	asked := 0
	for _, rel := range slices.DeleteFunc(mentioning, isAnswered) {
		text, err := s.textOf(rel)
		if err != nil {
			continue
		}
		if count := len(occurrences(text.Content, t.name)); asked+count <= mostAsked {
			asked += count
			files = append(files, rel)
		}
	}
	return s.usesIn(ctx, files, t.name, definition{s.ws.At(t.path).Abs, t.position})
}

var errChanged = fault.New(fault.Conflict, "The files changed while the server was working").WithHint("Try again.")

// usesElsewhere finds the uses of a target in the projects that depend on this one. Their
// servers do not have its file as their own, so each is asked what the name means wherever it stands.
func (p *project) usesElsewhere(ctx context.Context, t target) (uses []spot, err error) {
	others, whole := p.dependentProjects(ctx)
	declaration := definition{p.service.ws.At(t.path).Abs, t.position}
	for _, other := range others {
		files, err := other.mentioning(ctx, t.name)
		if err == nil && len(files) > 0 {
			var found []spot
			err = other.with(ctx, func(s *session) (err error) {
				found, err = s.usesIn(ctx, files, t.name, declaration)
				return err
			})
			uses = append(uses, found...)
		}
		if err != nil {
			return uses, err
		}
	}
	if !whole {
		return uses, fault.New(fault.TooLarge, "Too many other projects may use this one")
	}
	return uses, nil
}

func (s *session) usesIn(ctx context.Context, files []string, name string, declaration definition) (uses []spot, err error) {
	isDeclaration := func(d definition) bool {
		rel, ok := visible(s.ws, d.file) // it may have been reached through a link
		return ok && d.position == declaration.position && s.ws.At(rel).Abs == declaration.file
	}
	for _, rel := range files {
		s.closeOldest(maxOpen)
		text, err := s.show(rel)
		if err != nil {
			return nil, err
		}
		for _, offset := range occurrences(text.Content, name) {
			use := spot{rel, text.Position(offset)}
			definitions, err := s.definitions(ctx, use)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(definitions, isDeclaration) {
				uses = append(uses, use)
			}
		}
	}
	return uses, nil
}
