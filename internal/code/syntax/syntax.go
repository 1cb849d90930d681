// Package syntax finds the syntax errors of one file without a language server.
// Go, JSON, notebooks, TOML and YAML are parsed here. For Python, JavaScript and
// shell it says how to ask the language's own interpreter, which runs none of the file.
package syntax

import (
	"context"
	"errors"
	"path"
	"strings"
	"unicode/utf8"
)

// ErrDialect means that a file is in a dialect that its interpreter does not take, such as JSX.
var ErrDialect = errors.New("it is in a dialect that only a language server can check")

// Error is a syntax error. Its line and column count from 1, the column in characters.
type Error struct {
	Line, Column int
	Message      string
}

// Run runs a program on some input, and returns all that it printed and whether it exited with 0.
type Run func(ctx context.Context, args []string, input string) (output string, ok bool, err error)

// Checker checks the files of one format.
type Checker struct {
	// Program is the interpreter that it needs, or "" if it needs none.
	Program string
	// MaxSize is the size of the largest text that it takes.
	MaxSize int

	parse     func(text string) []Error
	interpret func(ctx context.Context, run Run, text string) ([]Error, error)
}

// Check returns the errors of a text. Only a checker with a Program uses run, or can fail.
func (c Checker) Check(ctx context.Context, run Run, text string) ([]Error, error) {
	if c.parse != nil {
		return c.parse(text), nil
	}
	return c.interpret(ctx, run, text)
}

// For returns the checker of a file, or false if it has none. before is what the file
// held until now, if it existed, and shows which dialect its readers take.
func For(name, before, text string) (Checker, bool) {
	const (
		large = 4 << 20
		small = 512 << 10 // these parsers take far more time and memory for each byte
	)
	switch extension := path.Ext(name); extension {
	case ".go":
		return Checker{MaxSize: large, parse: parseGo}, true
	case ".json", ".jsonc":
		if allowsComments(name, before) {
			return Checker{MaxSize: large, parse: parseJSONWithComments}, true
		}
		return Checker{MaxSize: large, parse: parseJSON}, true
	case ".ipynb":
		return Checker{MaxSize: 4 * large, parse: parseNotebook}, true
	case ".toml":
		return Checker{MaxSize: small, parse: parseTOML}, true
	case ".yaml", ".yml":
		return Checker{MaxSize: small, parse: parseYAML}, !isTemplate(text)
	case ".py", ".pyi":
		return Checker{Program: "python3", MaxSize: large, interpret: askPython}, true
	case ".js", ".mjs", ".cjs":
		return Checker{Program: "node", MaxSize: large, interpret: askNode(extension)}, true
	case ".sh", ".bash", "":
		switch program := interpreter(text); {
		case program == "sh", program == "bash", program == "dash", program == "zsh":
			return Checker{Program: program, MaxSize: large, interpret: askShell(program)}, true
		case strings.HasPrefix(program, "python3"):
			return Checker{Program: "python3", MaxSize: large, interpret: askPython}, true
		case program == "" && extension != "":
			return Checker{Program: "bash", MaxSize: large, interpret: askShell("bash")}, true
		}
	}
	return Checker{}, false
}

// MayCheck reports whether a file of this name can have a checker.
func MayCheck(name string) bool {
	_, found := For(name, "", "#!/bin/sh\n")
	return found
}

// interpreter returns the name of the program that a #! line names, or "".
func interpreter(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	command, isScript := strings.CutPrefix(line, "#!")
	if !isScript {
		return ""
	}
	for word := range strings.FieldsSeq(command) {
		if path.Base(word) != "env" && !strings.HasPrefix(word, "-") {
			return path.Base(word)
		}
	}
	return ""
}

// errorAt places an error at a byte of text.
func errorAt(text string, offset int, message string) Error {
	head := text[:min(max(offset, 0), len(text))]
	return Error{
		Line:    strings.Count(head, "\n") + 1,
		Column:  utf8.RuneCountInString(head[strings.LastIndexByte(head, '\n')+1:]) + 1,
		Message: message,
	}
}
