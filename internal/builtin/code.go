package builtin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/internal/code"
	"example.com/loomtools/internal/code/outline"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

const codeDescription = `Understand code by name, more exactly than grep. outline: a file's declarations with their lines. definition: where symbol is defined, its signature and docs. references: the uses that a language server finds. diagnostics: the compile and type errors that it finds in path, or everywhere.`

type codeInput struct {
	Action string `json:"action" enum:"outline,definition,references,diagnostics"`
	Path   string `json:"path,omitempty"`
	Symbol string `json:"symbol,omitempty" jsonschema:"e.g. Cat.Name. Narrow it with the path, and line, of a declaration or use"`
	Line   int    `json:"line,omitempty" min:"0"`
}

func (codeInput) Habits() []args.Habit {
	return []args.Habit{habit.Rename(habit.Path)}
}

type codeOutput struct {
	Symbols   []outline.Symbol `json:"symbols,omitzero"`
	Locations []code.Location  `json:"locations,omitzero"`
	diagnosed
	shown
}

func codeTool(e *Engines) tool.Tool {
	return tool.New("code", codeDescription, e.code, tool.ReadOnly())
}

func (e *Engines) code(ctx context.Context, req *tool.Request, in codeInput) (*codeOutput, error) {
	scope, err := e.scope(in.Path)
	if err != nil {
		return nil, err
	}
	switch in.Action {
	case "outline":
		return e.outline(ctx, req, scope, in)
	case "diagnostics":
		return e.presentDiagnostics(ctx, req, scope)
	}
	if in.Symbol == "" {
		return nil, fault.New(fault.Invalid, "Missing argument: symbol").WithHint("Give a name, such as Cat.Name.")
	}
	find := e.Code.Definition
	if in.Action == "references" {
		find = e.Code.References
	}
	answer, err := find(ctx, code.Query{Symbol: in.Symbol, Scope: scope, Line: in.Line})
	if err != nil {
		return nil, err
	}
	return &codeOutput{Locations: answer.Locations, shown: describeAnswer(answer, req)}, nil
}

// scope resolves the file or directory that a call is about. With none, it is about every root.
func (e *Engines) scope(name string) (workspace.Path, error) {
	if name == "" {
		return code.Everywhere(), nil
	}
	scope, err := e.Workspace.Resolve(name)
	if err == nil && scope.Kind == workspace.Absent {
		err = e.Workspace.Explain(scope, syscall.ENOENT)
	}
	return scope, err
}

func describeAnswer(answer *code.Answer, req *tool.Request) shown {
	const longestAbout = 4000
	p := page{notes: answer.Notes}
	room := bodyRoom(req, 1500)
	if answer.About == "" {
		p.printf("%s to %s, its declaration included:\n", words.Count(len(answer.Locations), "reference"), answer.Symbol)
	}
	for i, l := range answer.Locations {
		line := fmt.Sprintf("%s:%d: %s\n", words.Name(l.Path), l.Line, l.Text)
		if p.body.Len()+len(line) > room && i > 0 {
			var files []string
			for _, left := range answer.Locations[i:] {
				files = append(files, words.Name(left.Path))
			}
			p.note("%d more, in %s. Find them there with grep.", len(files), words.List(slices.Compact(files), 20))
			break
		}
		p.body.WriteString(line)
	}
	p.body.WriteString(words.Shorten(answer.About, min(longestAbout, max(room-p.body.Len(), 0))))
	return p.within(req.MaxText)
}

func (e *Engines) presentDiagnostics(ctx context.Context, req *tool.Request, scope workspace.Path) (*codeOutput, error) {
	const mostLines = 200
	report, err := e.Code.Present(ctx, scope)
	if err != nil {
		return nil, err
	}
	p := page{notes: report.Notes}
	switch all := report.Diagnostics; {
	case len(all) > 0:
		p.printf("%s:\n", countDiagnostics(all, ""))
		if left := len(all) - p.addDiagnostics(all[:min(len(all), mostLines)], bodyRoom(req, 1500)); left > 0 {
			p.note("%d more, from %s on. Narrow it with path.", left, words.Name(all[len(all)-left].Path))
		}
	case report.Complete:
		p.printf("No errors or warnings.")
	default:
		p.printf("None were found, but the check was not complete.")
	}
	found := diagnosed{append([]code.Diagnostic{}, report.Diagnostics...), report.Pending}
	return &codeOutput{diagnosed: found, shown: p.within(req.MaxText)}, nil
}

func (e *Engines) outline(ctx context.Context, req *tool.Request, file workspace.Path, in codeInput) (*codeOutput, error) {
	if file.Kind == workspace.Dir {
		return nil, fault.New(fault.Invalid, "outline needs the path of a file").WithHint("list_files shows a directory.")
	}
	found, err := e.Code.Outline(ctx, file.Rel, in.Symbol)
	if err != nil {
		return nil, err
	}
	symbols := slices.DeleteFunc(found.Symbols, func(s outline.Symbol) bool { return s.Line < in.Line })
	const leastRoom, forNotes = 1500, 250
	room := min(bodyRoom(req, forNotes), max(leastRoom, found.Size*15/100-forNotes))
	p := describeOutline(symbols, room)
	switch {
	case len(symbols) == 0:
		p.note("No declarations were found. Use read_file or grep.")
	case !found.Exact:
		p.note("Read from keywords and indentation, so some may be missing.")
	}
	return &codeOutput{Symbols: append([]outline.Symbol{}, symbols...), shown: p.within(req.MaxText)}, nil
}

// describeOutline leaves out the deepest members until the rest fits, and then cuts it.
func describeOutline(symbols []outline.Symbol, room int) *page {
	p := &page{}
	if len(symbols) == 0 {
		return p
	}
	byDepth := func(a, b outline.Symbol) int { return a.Depth - b.Depth }
	shallowest := slices.MinFunc(symbols, byDepth).Depth
	deepest := slices.MaxFunc(symbols, byDepth).Depth
	depth := deepest
	next := p.addSymbols(symbols, depth, room)
	// One class alone would be no map of its file.
	for next > 0 && depth > shallowest && countUpTo(symbols, depth-1) > 3 {
		depth--
		p.body.Reset()
		next = p.addSymbols(symbols, depth, room)
	}
	if depth < deepest {
		p.note("Members are left out; symbol=NAME lists those of one.")
	}
	if next > 0 {
		p.note("Continue with line=%d.", next)
	}
	return p
}

func countUpTo(symbols []outline.Symbol, depth int) (count int) {
	for _, s := range symbols {
		if s.Depth <= depth {
			count++
		}
	}
	return count
}

// addSymbols returns the line of the first symbol that did not fit, or 0.
func (p *page) addSymbols(symbols []outline.Symbol, depth, room int) int {
	owners := make(map[string]bool)
	for _, s := range symbols {
		if s.Depth > depth {
			continue
		}
		lines := fmt.Sprint(s.Line)
		if s.EndLine > s.Line {
			lines += fmt.Sprint("-", s.EndLine)
		}
		name := s.Name
		if owner := strings.TrimSuffix(name, "."+s.OwnName()); s.Depth > 0 && owner != name && owners[owner] {
			name = s.OwnName()
		}
		owners[s.Name] = true
		line := fmt.Sprintf("%s%s %s %s\n", strings.Repeat(" ", s.Depth), lines, s.Kind, words.Shorten(name, 120))
		if p.body.Len()+len(line) > room && p.body.Len() > 0 {
			return s.Line
		}
		p.body.WriteString(line)
	}
	return 0
}
