// Package outline lists the declarations of a source file without a language server.
// Go is parsed. Other languages are read line by line, by their keywords and their
// indentation, which is right for most code that is formatted as usual.
package outline

import (
	"context"
	"path"
	"strings"
)

// Symbol is a declaration. Lines count from 1.
type Symbol struct {
	// Name is qualified by the declarations around it, as in Cat.Name.
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Line    int    `json:"line"`
	EndLine int    `json:"end_line"`
	// Depth counts the declarations that it stands inside.
	Depth int `json:"-"`
	// Offset is the byte at which its own name starts.
	Offset int `json:"-"`
}

// OwnName returns the name without its qualifiers.
func (s Symbol) OwnName() string { return s.Name[strings.LastIndexByte(s.Name, '.')+1:] }

// IsFunction reports whether what the symbol holds is a body, and not members.
func (s Symbol) IsFunction() bool {
	return s.Kind == "function" || s.Kind == "method" || s.Kind == "constructor"
}

// IsData reports whether the symbol is a variable, a field or the like.
func (s Symbol) IsData() bool {
	switch s.Kind {
	case "variable", "constant", "field", "property", "enum member", "type parameter":
		return true
	}
	return false
}

// Exact reports whether Of parses the file, so that a server could do no better.
func Exact(name string) bool { return path.Ext(name) == ".go" }

// MaxSize is the size of the largest file that is outlined. A tree of dense code takes
// a hundred times the memory of its text.
const MaxSize = 4 << 20

// Of returns the declarations of a file in their order, each before its members. It
// returns none for a file over MaxSize, and may return none once ctx is done.
func Of(ctx context.Context, name, text string) []Symbol {
	if len(text) > MaxSize {
		return nil
	}
	switch path.Ext(name) {
	case ".go":
		return parseGo(text)
	case ".md", ".markdown", ".mdx":
		return headings(text)
	}
	return scan(ctx, text)
}

// headings outlines Markdown.
func headings(text string) []Symbol {
	var symbols []Symbol
	var open []int // the headings whose sections have not ended
	fenced := false
	number := 0
	for line := range strings.Lines(text) {
		number++
		if strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~") {
			fenced = !fenced
		}
		title := strings.TrimLeft(line, "#")
		if depth := len(line) - len(title) - 1; depth >= 0 && !fenced && strings.HasPrefix(title, " ") {
			for len(open) > 0 && symbols[open[len(open)-1]].Depth >= depth {
				open = open[:len(open)-1]
			}
			open = append(open, len(symbols))
			symbols = append(symbols, Symbol{Name: strings.TrimSpace(title), Kind: "heading", Line: number, Depth: depth})
		}
		for _, i := range open {
			symbols[i].EndLine = number
		}
	}
	return symbols
}
