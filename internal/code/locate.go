package code

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/code/lsp"
	"example.com/loomtools/internal/code/outline"
	"example.com/loomtools/internal/files/workspace"
)

// Query names a place in the code.
type Query struct {
	// Symbol is a name, with as many of its qualifiers as are wanted.
	Symbol string
	// Scope is a file or a directory in which it is declared or used.
	Scope workspace.Path
	// Line, unless 0, is a line of that file.
	Line int
}

// spot is where a name starts.
type spot struct {
	path     string
	position lsp.Position
}

// target is one thing that a query can mean.
type target struct {
	// spot is its declaration or, if that lies outside the workspace or has another name, a use.
	spot
	name string
	// label is its qualified name, where that is known.
	label string
	// kind is that of its symbol, if an outline has one.
	kind string
	// line is the spot's, as the tools show it.
	line int
}

// finder works out what a query means.
type finder struct {
	Query
	service *Service
	parts   []string // of the symbol
	name    string   // the last of them
	// others are declarations of the same name whose qualifiers do not fit.
	others []target
}

// longestName bounds a symbol with its qualifiers, in bytes.
const longestName = 1024

var errLongSymbol = fault.New(fault.Invalid, "symbol is longer than %d bytes", longestName).WithHint("Give a name, such as Cat.Name.")

// locate returns the one thing that a query means.
func (s *Service) locate(ctx context.Context, q Query) (target, error) {
	if len(q.Symbol) > longestName {
		return target{}, errLongSymbol
	}
	f := finder{Query: q, service: s, parts: strings.Split(plainName(q.Symbol), ".")}
	f.name = f.parts[len(f.parts)-1]
	if f.name == "" {
		return target{}, fault.New(fault.Invalid, "symbol must be a name, such as Cat.Name")
	}
	if q.Line > 0 && q.Scope.Kind != workspace.File {
		return target{}, fault.New(fault.Invalid, "line needs the path of a file")
	}
	searches := []func(context.Context) ([]target, error){f.declared, f.used}
	if q.Line > 0 {
		slices.Reverse(searches)
	}
	for _, search := range searches {
		targets, err := search(ctx)
		switch {
		case err != nil:
			return target{}, err
		case len(targets) == 1:
			return targets[0], nil
		case len(targets) > 1:
			return target{}, fault.New(fault.Invalid, "%s can mean %d things: %s", q.Symbol, len(targets), listed(targets)).
				WithHint("Give a qualified symbol, or its path and line.")
		}
	}
	return target{}, f.notFound()
}

func listed(targets []target) string {
	const most = 20
	var lines []string
	for _, t := range targets[:min(len(targets), most)] {
		lines = append(lines, fmt.Sprintf("%s at %s:%d", t.label, words.Shorten(t.path, 200), t.line))
	}
	if len(targets) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(targets)-most))
	}
	return words.OneLine(strings.Join(lines, "; "))
}

// describe names a scope in a sentence.
func describe(scope workspace.Path) string {
	switch scope.Rel {
	case everywhere:
		return "the workspace"
	case ".":
		return scope.Abs
	}
	return scope.Rel
}

func (f *finder) notFound() error {
	where := describe(f.Scope)
	if f.Line > 0 {
		where = fmt.Sprintf("line %d of %s", f.Line, where)
	}
	missing := fault.New(fault.NotFound, "There is no symbol %s in %s", words.Shorten(f.Symbol, 200), where)
	if len(f.others) > 0 {
		return missing.WithHint("These have that name: %s.", listed(f.others))
	}
	return missing.WithHint("Find it with grep, and give its path and line.")
}

// otherSources are languages that are outlined without a server.
var otherSources = strings.Fields(".java .kt .cs .rb .php .swift .scala .lua .dart .zig .pl .sh")

// files returns the files in the scope that have the name in them.
func (f *finder) files(ctx context.Context) ([]string, error) {
	const most = 5000
	if f.Scope.Kind == workspace.File {
		return []string{f.Scope.Rel}, nil
	}
	extensions := slices.Clone(otherSources)
	for _, language := range f.service.languages() {
		extensions = append(extensions, language.Extensions...)
	}
	files, err := f.service.mentioning(ctx, f.Scope.Rel, extensions, []string{f.name})
	if len(files) > most {
		return nil, fault.New(fault.TooLarge, "%s is in %d files", f.name, len(files)).WithHint("Narrow it with path.")
	}
	return files, err
}

// declared returns the declarations that fit the query.
func (f *finder) declared(ctx context.Context) ([]target, error) {
	files, err := f.files(ctx)
	if err != nil {
		return nil, err
	}
	var targets []target
	for _, rel := range files {
		symbols, text, _, err := f.service.symbols(ctx, rel)
		if ctx.Err() != nil || err != nil && f.Scope.Kind == workspace.File {
			return nil, errors.Join(ctx.Err(), err)
		}
		for _, symbol := range symbols {
			if symbol.OwnName() != f.name || symbol.Kind == "impl" {
				continue
			}
			t := target{spot{rel, text.Position(symbol.Offset)}, f.name, symbol.Name, symbol.Kind, symbol.Line}
			holdsLine := f.Line == 0 || symbol.Line <= f.Line && f.Line <= symbol.EndLine
			if holdsLine && f.fits(t) {
				targets = append(targets, t)
			} else {
				f.others = append(f.others, t)
			}
		}
	}
	return f.merged(ctx, targets), nil
}

// fits reports whether a declaration has the query's qualifiers. Those that are not in its
// label may be its file's or its directories' names, as in lib.Cat.Name.
func (f *finder) fits(t target) bool {
	label := strings.Split(t.label, ".")
	shared := min(len(label), len(f.parts))
	if !slices.Equal(label[len(label)-shared:], f.parts[len(f.parts)-shared:]) {
		return false
	}
	aboveRoot := path.Dir(f.service.abs(f.service.topOf(path.Dir(t.path))))
	places := identifiers(f.service.relative(aboveRoot, strings.TrimSuffix(t.path, path.Ext(t.path))))
	for _, part := range f.parts[:len(f.parts)-shared] {
		if !slices.Contains(places, part) {
			return false
		}
	}
	return true
}

// merged leaves one target for each thing that is declared several times, as overloads,
// prototypes and imports are. Only a server can tell.
func (f *finder) merged(ctx context.Context, targets []target) []target {
	const worthAsking = 200
	if len(targets) < 2 || len(targets) > worthAsking {
		return targets
	}
	var distinct []target
	seen := make(map[definition]bool)
	for _, t := range targets {
		var definitions []definition
		if !outline.Exact(t.path) {
			definitions, _ = f.service.definitions(ctx, t.spot) // then it stands for itself
		}
		own := definition{f.service.ws.At(t.path).Abs, t.position}
		isNew := !seen[own] && !slices.ContainsFunc(definitions, func(d definition) bool { return seen[d] })
		seen[own] = true
		for _, d := range definitions {
			seen[d] = true
		}
		if isNew {
			distinct = append(distinct, f.defined(ctx, t, definitions))
		}
	}
	return distinct
}

// used returns what the name means where the scope uses it.
func (f *finder) used(ctx context.Context) ([]target, error) {
	const mostAsked = 200
	files, err := f.files(ctx)
	if err != nil {
		return nil, err
	}
	var targets []target
	seen := make(map[definition]bool)
	asked := 0
	for _, rel := range files {
		content, _ := readSource(f.service.ws, rel) // declared tells why not
		text := indexed(rel, content)
		for _, offset := range occurrences(content, f.name) {
			position := text.Position(offset)
			use := target{spot: spot{rel, position}, name: f.name, label: f.name, line: text.LineNumber(position)}
			if f.Line > 0 && use.line != f.Line {
				continue
			}
			asked++
			if asked > mostAsked {
				return nil, fault.New(fault.Invalid, "%s is used in too many places to tell what it means", f.Symbol).
					WithHint("Give the path and line of one.")
			}
			definitions, err := f.service.definitions(ctx, use.spot)
			if fault.Is(err, fault.Unavailable) {
				return f.withoutServer(ctx)
			}
			if err != nil {
				return nil, err
			}
			if len(definitions) == 0 || seen[definitions[0]] {
				continue
			}
			t := f.defined(ctx, use, definitions)
			isDeclaration := definitions[0] == definition{f.service.ws.At(rel).Abs, use.position}
			if f.Line > 0 && isDeclaration && f.fits(t) { // as in Is = errors.Is, where nothing else could choose
				return []target{t}, nil
			}
			if f.fits(t) || f.isSpelledOut(content[:offset]) {
				seen[definitions[0]] = true
				targets = append(targets, t)
			}
		}
	}
	return targets, nil
}

// withoutServer takes a use to mean any declaration of its name, unless it is one itself.
func (f *finder) withoutServer(ctx context.Context) ([]target, error) {
	here, err := f.declared(ctx)
	if len(here) > 0 || err != nil {
		return here, err
	}
	wider := *f
	wider.Query = Query{Symbol: f.Symbol, Scope: Everywhere()}
	return wider.declared(ctx)
}

// isSpelledOut reports whether the text before a use ends with the query's last qualifier, as for fmt.Println.
func (f *finder) isSpelledOut(before string) bool {
	if len(f.parts) < 2 {
		return false
	}
	rest, qualified := strings.CutSuffix(strings.TrimRight(before, ".:->?"), f.parts[len(f.parts)-2])
	return qualified && len(rest)+len(f.parts[len(f.parts)-2]) < len(before) &&
		(rest == "" || !isNamePart(rune(rest[len(rest)-1])))
}

// defined moves a target to its definition, if that is in the workspace and has the same name.
func (f *finder) defined(ctx context.Context, t target, definitions []definition) target {
	if len(definitions) == 0 {
		return t
	}
	rel, ok := visible(f.service.ws, definitions[0].file)
	if !ok {
		return t
	}
	symbols, text, _, err := f.service.symbols(ctx, rel)
	if err != nil || !standsAt(text, definitions[0].position, f.name) {
		return t
	}
	t.spot = spot{rel, definitions[0].position}
	t.line = text.LineNumber(t.position)
	for _, symbol := range symbols {
		if symbol.Offset == text.Offset(t.position) {
			t.label = symbol.Name
			t.kind = symbol.Kind
		}
	}
	return t
}

// standsAt reports whether name is the word at a position. A private name's # may come first.
func standsAt(text *lsp.Text, position lsp.Position, name string) bool {
	rest := strings.TrimPrefix(text.Content[text.Offset(position):], "#")
	return slices.Contains(occurrences(words.Head(rest, len(name)+8), name), 0)
}
