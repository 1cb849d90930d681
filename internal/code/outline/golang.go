package outline

import (
	"go/ast"
	"go/parser"
	"go/token"
)

type goFile struct {
	files   *token.FileSet
	symbols []Symbol
}

func parseGo(text string) []Symbol {
	g := goFile{files: token.NewFileSet()}
	file, _ := parser.ParseFile(g.files, "", text, parser.SkipObjectResolution) // a broken file gives what it can
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			g.addFunction(d)
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				g.addSpec(d.Tok, spec)
			}
		}
	}
	return g.symbols
}

func (g *goFile) add(qualifier string, name *ast.Ident, kind string, whole ast.Node, depth int) {
	if name.Name == "_" {
		return
	}
	start := g.files.PositionFor(name.Pos(), false) // whatever //line says
	end := g.files.PositionFor(whole.End(), false)
	g.symbols = append(g.symbols, Symbol{
		Name:    qualifier + name.Name,
		Kind:    kind,
		Line:    start.Line,
		EndLine: max(start.Line, end.Line),
		Depth:   depth,
		Offset:  start.Offset,
	})
}

func (g *goFile) addFunction(d *ast.FuncDecl) {
	if d.Recv == nil || len(d.Recv.List) == 0 {
		g.add("", d.Name, "function", d, 0)
		return
	}
	for node := range ast.Preorder(d.Recv.List[0].Type) {
		if receiver, ok := node.(*ast.Ident); ok {
			g.add(receiver.Name+".", d.Name, "method", d, 0)
			return
		}
	}
}

func (g *goFile) addSpec(keyword token.Token, spec ast.Spec) {
	switch s := spec.(type) {
	case *ast.ValueSpec:
		kind := "variable"
		if keyword == token.CONST {
			kind = "constant"
		}
		for _, name := range s.Names {
			g.add("", name, kind, s, 0)
		}
	case *ast.TypeSpec:
		switch t := s.Type.(type) {
		case *ast.StructType:
			g.add("", s.Name, "struct", s, 0)
			g.addMembers(s.Name, t.Fields, "field")
		case *ast.InterfaceType:
			g.add("", s.Name, "interface", s, 0)
			g.addMembers(s.Name, t.Methods, "method")
		default:
			g.add("", s.Name, "type", s, 0)
		}
	}
}

func (g *goFile) addMembers(owner *ast.Ident, members *ast.FieldList, kind string) {
	for _, member := range members.List {
		for _, name := range member.Names {
			g.add(owner.Name+".", name, kind, member, 1)
		}
	}
}
