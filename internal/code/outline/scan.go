package outline

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// form is a way to begin a declaration. Its one group is the name.
type form struct {
	kind    string
	pattern *regexp.Regexp
	// topOnly keeps it from matching inside another declaration, and anywhere lets it
	// match inside a function, where most look-alikes are calls.
	topOnly, anywhere bool
	// needsBody keeps a call from passing for a declaration.
	needsBody bool
}

var forms = sync.OnceValue(func() []form {
	const (
		name      = `([\pL_$][\pL\pN_$]*)`
		modifiers = `^(?:(?:export|default|declare|abstract|async|static|public|private|protected|internal|final|` +
			`open|override|sealed|data|unsafe|const|extern|local|typedef|pub(?:\([\w ]+\))?)\s+)*`
		generics = `(?:<[^(){}]*>)?`
	)
	keyword := func(kind, words string) form {
		return form{kind: kind, pattern: regexp.MustCompile(modifiers + `(?:` + words + `)\s+` + name), anywhere: true}
	}
	function := keyword("function", `def(?:\s+self\.)?|fn|func|fun|sub|function\s?\*?`)
	return []form{
		function,
		keyword("class", `class|record|object`),
		keyword("interface", `interface|trait|protocol`),
		keyword("enum", `enum(?:\s+class)?`),
		keyword("module", `mod|module|namespace`),
		{kind: "struct", pattern: regexp.MustCompile(modifiers + `(?:struct|union)\s+` + name + generics + `\s*(?:[{(;:]|$)`)},
		{kind: "impl", pattern: regexp.MustCompile(modifiers + `impl` + generics + `\s+(?:.*\sfor\s+)?` + name)},
		{kind: "type", pattern: regexp.MustCompile(modifiers + `type\s+` + name + `\s*[=<\[]`)},
		{kind: "function", pattern: regexp.MustCompile(modifiers + `(?:(?:let|var|readonly)\s+)?` + name +
			`\s*=\s*(?:async\s*)?(?:function\b|(?:\(.*\)|\w+)[^=]*=>)`)},
		{kind: "function", needsBody: true, pattern: regexp.MustCompile(
			`^(?:[\w:<>,\[\]?]+[\s*&]+)*(?:\w+::)*[~#*]?` + name + generics + `\s*\(`)},
		{kind: "variable", topOnly: true, pattern: regexp.MustCompile(modifiers + `(?:const|let|var|val|static)\s+` + name)},
		{kind: "variable", topOnly: true, pattern: regexp.MustCompile(`^` + name + `\s*(?::[^=]+)?=[^=]`)},
	}
})

var statements = []string{"if", "else", "for", "foreach", "while", "switch", "catch", "return", "with", "match", "function"}

// longestLine is where a line stops being something that a person wrote.
const longestLine = 400

type scanner struct {
	lines   []string
	symbols []Symbol
	open    []openSymbol // innermost last
	closer  string       // what ends the comment or string that the scanner is in
}

type openSymbol struct{ index, indent int }

func scan(ctx context.Context, text string) []Symbol {
	s := scanner{lines: strings.Split(text, "\n")}
	offset := 0
	for i, line := range s.lines {
		if ctx.Err() != nil {
			return nil
		}
		s.read(i, offset)
		offset += len(line) + 1
	}
	return s.symbols
}

func (s *scanner) read(i, offset int) {
	line := s.lines[i]
	code := strings.TrimSpace(line)
	quoted := s.closer != ""
	s.followQuotes(code)
	if code == "" || isComment(code) {
		return
	}
	if !quoted {
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		s.closeAt(indent, code)
		if len(code) <= longestLine {
			s.declare(i, code, indent, offset+strings.Index(line, code))
		}
	}
	for _, o := range s.open {
		s.symbols[o.index].EndLine = i + 1
	}
}

func isComment(code string) bool {
	isPrivateName := len(code) > 1 && code[0] == '#' && strings.HasSuffix(code, "{")
	return !isPrivateName && code[0] == '#' || strings.HasPrefix(code, "//") || strings.HasPrefix(code, "/*") ||
		code == "*" || strings.HasPrefix(code, "* ") || strings.HasPrefix(code, "*/")
}

// followQuotes keeps track of comments and strings that span lines.
func (s *scanner) followQuotes(code string) {
	switch {
	case s.closer != "":
		if strings.Contains(code, s.closer) {
			s.closer = ""
		}
	case strings.HasPrefix(code, "/*") && !strings.Contains(code, "*/"):
		s.closer = "*/"
	case strings.Count(code, `"""`)%2 == 1:
		s.closer = `"""`
	case strings.Count(code, `'''`)%2 == 1:
		s.closer = `'''`
	}
}

// closeAt ends the declarations that a line at this indentation does not belong to.
func (s *scanner) closeAt(indent int, code string) {
	isLabel := strings.HasSuffix(code, ":") && !strings.ContainsAny(code, " (") && code != "try:" && code != "else:"
	continues := strings.ContainsRune("{})]>", rune(code[0])) || code == "end" || code == "where" || isLabel
	for len(s.open) > 0 {
		innermost := s.open[len(s.open)-1]
		if innermost.indent < indent || innermost.indent == indent && continues {
			return
		}
		s.open = s.open[:len(s.open)-1]
	}
}

func (s *scanner) declare(i int, code string, indent, offset int) {
	const deepest = 32
	if len(s.open) >= deepest {
		return
	}
	var parent Symbol
	if len(s.open) > 0 {
		parent = s.symbols[s.open[len(s.open)-1].index]
	}
	inBody := parent.IsFunction() || parent.IsData()
	for _, f := range forms() {
		if inBody && !f.anywhere || f.topOnly && indent > 0 || f.needsBody && !s.opensBody(i) {
			continue
		}
		at := f.pattern.FindStringSubmatchIndex(code)
		if at == nil || slices.Contains(statements, code[at[2]:at[3]]) {
			continue
		}
		symbol := Symbol{Name: code[at[2]:at[3]], Kind: f.kind, Line: i + 1, Depth: len(s.open), Offset: offset + at[2]}
		if parent.Name != "" {
			symbol.Name = parent.Name + "." + symbol.Name
		}
		if f.kind == "function" && parent.Name != "" && !inBody && parent.Kind != "module" {
			symbol.Kind = "method"
		}
		s.open = append(s.open, openSymbol{len(s.symbols), indent})
		s.symbols = append(s.symbols, symbol)
		return
	}
}

// opensBody reports whether the parentheses that open on a line are followed by a block.
func (s *scanner) opensBody(i int) bool {
	const longestSignature = 20
	depth := 0
	for j := i; j < min(len(s.lines), i+longestSignature); j++ {
		code := strings.TrimSpace(s.lines[j])
		depth += strings.Count(code, "(") - strings.Count(code, ")")
		if depth > 0 {
			continue
		}
		rest := code[strings.LastIndexByte(code, ')')+1:]
		isOneLiner := strings.Contains(code, ") {") && strings.HasSuffix(code, "}")
		braceFollows := j+1 < len(s.lines) && strings.TrimSpace(s.lines[j+1]) == "{"
		return strings.Contains(rest, "{") || isOneLiner || braceFollows && !strings.HasSuffix(code, ";")
	}
	return false
}
