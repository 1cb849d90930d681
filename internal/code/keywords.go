package code

import (
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
)

// The servers of Python and TypeScript rename to whatever they are given. Those of the other
// built-in languages refuse a keyword, or escape it.
const (
	pythonKeywords = `False None True and as assert async await break class continue def del elif else except
		finally for from global if import in is lambda nonlocal not or pass raise return try while with yield`
	// scriptKeywords are reserved in all JavaScript, strict or not.
	scriptKeywords = `break case catch class const continue debugger default delete do else enum export extends
		false finally for function if import in instanceof new null return super switch this throw true try
		typeof var void while with`
)

// checkNewName refuses a name that a symbol of this kind cannot have in its language.
func checkNewName(language *Language, kind, name string) error {
	if language == nil {
		return nil
	}
	var problem string
	switch language.Name {
	case "python":
		if slices.Contains(strings.Fields(pythonKeywords), name) {
			problem = "is a keyword in Python"
		}
		if strings.ContainsAny(name, "$#") {
			problem = "is not a name in Python"
		}
	case "typescript":
		// A member may be called delete or default, and a symbol of no known kind may be a member.
		declarations := []string{"class", "constant", "enum", "function", "interface", "variable"}
		if slices.Contains(declarations, kind) && slices.Contains(strings.Fields(scriptKeywords), name) {
			problem = "is a keyword in JavaScript and TypeScript"
		}
	}
	if problem == "" {
		return nil
	}
	return fault.New(fault.Invalid, "%q %s, so nothing was changed", name, problem).WithHint("Choose another new_name.")
}
