package code

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"example.com/loomtools/internal/code/outline"
)

// dependants picks the other files of the project that some writes may have broken. Servers
// that answer about one file at a time leave that choice to their client, and asking about
// every file of a large project takes seconds.
func (s *session) dependants(ctx context.Context, written base) ([]string, error) {
	const (
		fewFiles  = 50
		fewBytes  = 64 << 10
		mostNames = 500
	)
	reach := reach{names: make(map[string]bool), shapes: make(map[string]bool)}
	for rel, was := range written {
		if s.language.isData(rel) {
			reach.names[path.Base(rel)] = true
			continue
		}
		now, _ := readSource(s.ws, rel) // a removed file is empty
		reach.add(ctx, rel, was.text, now)
	}
	files, size, err := s.sources(ctx)
	if err != nil {
		return nil, err
	}
	isSmall := len(files) <= fewFiles && size <= fewBytes
	if !isSmall && !reach.everything && len(reach.names) <= mostNames {
		if err := s.spread(ctx, &reach); err != nil {
			return nil, err
		}
		files, err = s.mentioning(ctx, slices.Sorted(maps.Keys(reach.names))...)
	}
	files = slices.DeleteFunc(files, func(rel string) bool {
		_, isWritten := written[rel]
		return isWritten
	})
	if err != nil || len(files) <= maxOpen {
		return files, err
	}
	return s.importersFirst(ctx, files, written)
}

// importersFirst is for when not all files can be checked. Those that name a written file
// are the likeliest to be broken.
func (s *session) importersFirst(ctx context.Context, files []string, written base) ([]string, error) {
	var modules []string
	for rel := range written {
		modules = append(modules, moduleName(rel))
	}
	importers, err := s.mentioning(ctx, modules...)
	others := without(files, importers, strings.Clone)
	return append(without(files, others, strings.Clone), others...), err
}

// usersOfBroken returns the files, other than those checked, that name a declaration which
// has got an error. Its inferred type may have changed, and that breaks its own callers.
func (s *session) usersOfBroken(ctx context.Context, brought []Diagnostic, checked []string) ([]string, error) {
	names := make(map[string]bool)
	outlines := make(map[string][]outline.Symbol)
	for _, d := range brought {
		if _, known := outlines[d.Path]; !known {
			text, _ := readSource(s.ws, d.Path) // then it adds nothing
			outlines[d.Path] = outline.Of(ctx, d.Path, text)
		}
		if symbol, found := declarationAround(outlines[d.Path], d.Line, false); found {
			names[symbol.OwnName()] = true
		} else { // an import that fails spoils whatever the file builds on it
			names[moduleName(d.Path)] = true
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	files, err := s.mentioning(ctx, slices.Sorted(maps.Keys(names))...)
	return slices.DeleteFunc(files, func(rel string) bool { return slices.Contains(checked, rel) }), err
}

// sources returns the project's files, and the size of all those below its root.
func (p *project) sources(ctx context.Context) (files []string, size int64, err error) {
	pattern, err := anyOf("*", p.language.Extensions)
	if err != nil {
		return nil, 0, err
	}
	items, err := p.service.list(ctx, p.root, pattern)
	for _, item := range items {
		files = append(files, item.Path)
		size += item.Size
	}
	return p.ownOnly(files), size, err
}

// reach is the names through which a change can affect other files.
type reach struct {
	names map[string]bool
	// shapes are the types among them whose members have changed. A file can use one
	// without naming it, by calling a function that takes or returns it.
	shapes map[string]bool
	// everything means that names are passed on wholesale, as by export *.
	everything bool
}

// add takes in the change of one file, which is the lines that only one of its texts has.
func (r *reach) add(ctx context.Context, rel, before, after string) {
	same := func(line sourceLine) string { return line.text }
	oldLines, newLines := numbered(before), numbered(after)
	r.addLines(ctx, rel, before, without(oldLines, newLines, same))
	r.addLines(ctx, rel, after, without(newLines, oldLines, same))
	if after == "" {
		return // its users name what it declared, and all its other words would only crowd them out
	}
	remaining := make(map[string]bool)
	for _, word := range identifiers(after) {
		remaining[word] = true
	}
	for _, word := range identifiers(before) {
		if !remaining[word] && strings.Contains(before, "."+word) { // a member that was set in a body
			r.names[word] = true
		}
		remaining[word] = true
	}
}

type sourceLine struct {
	number int
	text   string
}

func numbered(text string) (lines []sourceLine) {
	for line := range strings.Lines(text) {
		lines = append(lines, sourceLine{len(lines) + 1, strings.TrimRight(line, " \t\r\n")})
	}
	return lines
}

func (r *reach) addLines(ctx context.Context, rel, text string, lines []sourceLine) {
	symbols := outline.Of(ctx, rel, text)
	for _, line := range lines {
		code := strings.TrimSpace(line.text)
		isComment := strings.HasPrefix(code, "//") || strings.HasPrefix(code, "# ") || strings.HasPrefix(code, "* ")
		isPrivateImport := strings.HasPrefix(code, "import ") && path.Ext(rel) != ".py" // Python passes its imports on
		if code == "" || isComment || isPrivateImport {
			continue
		}
		symbol, found := declarationAround(symbols, line.number, strings.HasPrefix(code, "@"))
		if !found || symbol.Line == line.number && strings.Contains(code, "default") {
			r.names[moduleName(rel)] = true
		}
		if !found {
			r.everything = r.everything || strings.Contains(code, "export *") || strings.Contains(code, "import *")
		}
		if !symbol.IsFunction() {
			r.addWords(code, !found)
		}
		if found {
			r.addSymbol(symbol, line.number)
		}
	}
}

// declarationAround returns the innermost declaration at a line that other files can see.
// A decorator belongs to the declaration after it.
func declarationAround(symbols []outline.Symbol, line int, isDecorator bool) (around outline.Symbol, found bool) {
	for _, symbol := range symbols {
		if around.IsFunction() {
			break
		}
		if symbol.Line > line {
			if isDecorator {
				return symbol, true
			}
			break
		}
		if line <= symbol.EndLine {
			around = symbol
			found = true
		}
	}
	return around, found
}

func (r *reach) addSymbol(symbol outline.Symbol, line int) {
	parts := strings.Split(symbol.Name, ".")
	own := symbol.OwnName()
	isImplicit := own == "constructor" || strings.HasPrefix(own, "__") // called by the class's name
	if !isImplicit || len(parts) == 1 {
		r.names[own] = true
	}
	if !symbol.IsFunction() {
		r.shapes[own] = true
	}
	if len(parts) > 1 && (isImplicit || symbol.Line == line) {
		owner := parts[len(parts)-2]
		r.names[owner] = true
		r.shapes[owner] = true
	}
}

// keywords would match every file.
var keywords = strings.Fields(`abstract any as async await bool boolean char class const declare def default define
	else enum except export extends extern false False finally float for from function if implements import in include
	int interface let mut namespace new None not null number of or pass private protected pub public readonly return
	self static str string struct this true True try type typedef undefined unsigned use var void`)

// addWords adds the name that a line declares, or all its names if it may list several, as an import does.
func (r *reach) addWords(code string, all bool) {
	for _, word := range identifiers(code) {
		if slices.Contains(keywords, word) {
			continue
		}
		r.names[word] = true
		if !all {
			return
		}
	}
}

// spread adds the declarations that are built on a changed shape: subclasses, aliases, the
// types that hold it, and the functions whose signatures name it.
func (s *session) spread(ctx context.Context, r *reach) error {
	shapes := slices.Sorted(maps.Keys(r.shapes))
	files, err := s.mentioning(ctx, shapes...)
	for _, rel := range files[:min(len(files), maxOpen)] {
		text, _ := readSource(s.ws, rel) // then it adds nothing
		symbols := outline.Of(ctx, rel, text)
		for _, line := range numbered(text) {
			if !mentionsAny(line.text, shapes) {
				continue
			}
			symbol, found := declarationAround(symbols, line.number, false)
			if found && !strings.HasPrefix(symbol.OwnName(), "__") && symbol.OwnName() != "constructor" {
				r.names[symbol.OwnName()] = true
			}
		}
	}
	return err
}

// moduleName returns the word by which other files import a file.
func moduleName(rel string) string {
	name, _, _ := strings.Cut(path.Base(rel), ".")
	if name == "" || slices.Contains([]string{"index", "__init__", "mod"}, name) {
		return path.Base(path.Dir(rel))
	}
	return name
}
