package code

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/code/lsp"
	"example.com/loomtools/internal/code/outline"
)

// FileOutline is a map of one file.
type FileOutline struct {
	Symbols []outline.Symbol
	// Size is that of the file's text.
	Size int
	// Exact is false if the symbols were guessed from keywords and indentation.
	Exact bool
}

// Outline returns the declarations of a file, less its fields. With a symbol, it returns
// that one and all its members.
func (s *Service) Outline(ctx context.Context, rel, symbol string) (FileOutline, error) {
	const worthWaiting = 10 * time.Second
	if len(symbol) > longestName {
		return FileOutline{}, errLongSymbol
	}
	limited, cancel := context.WithTimeout(ctx, worthWaiting)
	defer cancel()
	symbols, text, exact, err := s.symbols(limited, rel)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return FileOutline{}, err
	}
	symbols = slices.DeleteFunc(symbols, func(s outline.Symbol) bool {
		if symbol == "" {
			return s.Depth > 0 && s.IsData()
		}
		return !strings.Contains("."+s.Name+".", "."+plainName(symbol)+".")
	})
	return FileOutline{symbols, len(text.Content), exact}, nil
}

// CanOutline reports whether a file is of a kind that has an outline.
func (s *Service) CanOutline(rel string) bool {
	return s.languageOf(rel) != nil || path.Ext(rel) == ".md" || slices.Contains(otherSources, path.Ext(rel))
}

// symbols asks a server where one would know better. Their offsets are in the text that it returns.
func (s *Service) symbols(ctx context.Context, rel string) (symbols []outline.Symbol, text *lsp.Text, exact bool, err error) {
	if p, _ := s.projectOf(rel); p != nil && !outline.Exact(rel) {
		err := p.with(ctx, func(session *session) (err error) {
			symbols, text, err = session.symbols(ctx, rel)
			return err
		})
		if err == nil {
			return symbols, text, true, nil
		}
	}
	content, err := readSource(s.ws, rel)
	if err != nil {
		return nil, nil, false, err
	}
	if len(content) > outline.MaxSize {
		refusal := fault.New(fault.TooLarge, "%s is too large to outline: it has more than %s", rel, words.Size(outline.MaxSize))
		return nil, nil, false, refusal.WithHint("Find what you need with grep, and give its path and line.")
	}
	return outline.Of(ctx, rel, content), indexed(rel, content), outline.Exact(rel), ctx.Err()
}

func (s *session) symbols(ctx context.Context, rel string) ([]outline.Symbol, *lsp.Text, error) {
	if !s.can("documentSymbolProvider") {
		return nil, nil, errors.ErrUnsupported
	}
	text, err := s.show(rel)
	if err != nil {
		return nil, nil, err
	}
	var nested []lsp.Symbol
	params := lsp.Object{"textDocument": lsp.Object{"uri": s.uri(rel)}}
	if err := s.conn.Call(ctx, "textDocument/documentSymbol", params, &nested); err != nil {
		return nil, nil, err
	}
	if nested == nil { // null, unlike an empty list, is no answer
		return nil, nil, errors.ErrUnsupported
	}
	return flatten(nil, text, nested, outline.Symbol{Depth: -1}), text, nil
}

// flatten appends symbols in their order, each before its members, and leaves out local
// variables and whatever has no name.
func flatten(flat []outline.Symbol, text *lsp.Text, nested []lsp.Symbol, parent outline.Symbol) []outline.Symbol {
	for i, s := range nested {
		if s.Location != nil {
			nested[i].Range = s.Location.Range
			nested[i].SelectionRange = s.Location.Range
		}
	}
	slices.SortStableFunc(nested, func(a, b lsp.Symbol) int { return a.Range.Start.Compare(b.Range.Start) })
	for _, s := range nested {
		symbol := outline.Symbol{Name: plainName(s.Name), Kind: s.KindName(), Depth: parent.Depth + 1}
		if strings.HasPrefix(s.Name, "impl") && symbol.Kind == "object" {
			symbol.Kind = "impl"
		}
		from := text.Offset(s.SelectionRange.Start)
		at := occurrences(text.Content[from:max(from, text.Offset(s.Range.End))], symbol.OwnName())
		isLocal := parent.IsFunction() && symbol.IsData()
		isAnonymous := strings.HasSuffix(s.Name, " callback") || strings.HasPrefix(s.Name, "<")
		if len(at) == 0 || isLocal || isAnonymous {
			continue
		}
		symbol.Offset = from + at[0]
		symbol.Line = text.LineNumber(text.Position(symbol.Offset))
		symbol.EndLine = max(symbol.Line, text.LineNumber(s.Range.End))
		if qualifier := cmp.Or(parent.Name, plainName(s.ContainerName)); qualifier != "" {
			symbol.Name = qualifier + "." + symbol.Name
		}
		flat = flatten(append(flat, symbol), text, s.Children, symbol)
	}
	return flat
}

// plainName turns the ways in which servers and models spell a name, such as (*Cat).Name,
// Cat::name(), "impl Show for Cat<T>" and "get name", into Cat.Name.
func plainName(spelled string) string {
	var kept strings.Builder
	depth := 0
	for _, r := range strings.TrimPrefix(strings.TrimSpace(spelled), "(") {
		switch {
		case strings.ContainsRune("(<[", r):
			depth++
		case strings.ContainsRune(")>]", r):
			depth = max(depth-1, 0)
		case depth == 0:
			kept.WriteRune(r)
		}
	}
	fields := strings.Fields(kept.String())
	if len(fields) == 0 {
		return ""
	}
	return strings.Join(identifiers(fields[len(fields)-1]), ".")
}
