package syntax

import (
	"encoding/json"
	"errors"
	"go/parser"
	"go/scanner"
	"go/token"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/jsonc"
	"go.yaml.in/yaml/v4"
)

func parseGo(text string) []Error {
	_, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	list, _ := errors.AsType[scanner.ErrorList](err)
	var found []Error
	for _, e := range list {
		found = append(found, errorAt(text, e.Pos.Offset, e.Msg))
	}
	return found
}

func parseJSON(text string) []Error {
	if json.Valid([]byte(text)) {
		return nil
	}
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	offset := len(text)
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = int(bad.Offset) - 1
	}
	return []Error{errorAt(text, offset, err.Error())}
}

// parseJSONWithComments also takes trailing commas. They and the comments become
// spaces, so that positions stay right.
func parseJSONWithComments(text string) []Error {
	plain := string(jsonc.ToJSON([]byte(text)))
	if strings.TrimSpace(plain) == "" {
		return nil
	}
	return parseJSON(plain)
}

// allowsComments goes by the file's name, and by whether it had comments already.
func allowsComments(name, before string) bool {
	names := []string{
		"*.jsonc", "[tj]sconfig*.json", "devcontainer*.json", ".devcontainer.json", ".eslintrc.json", ".babelrc.json",
		".oxlintrc.json", "tslint.json", "typedoc.json", "deno.json", "turbo.json", "nx.json", "rush.json",
		"api-extractor.json", "appsettings*.json", "launchSettings.json", "language-configuration.json",
		"pyrightconfig.json", "cspell.json",
	}
	byName := slices.ContainsFunc(names, func(pattern string) bool {
		matches, _ := path.Match(pattern, path.Base(name)) // the patterns are well formed
		return matches
	})
	byDirectory := slices.Contains([]string{".vscode", ".devcontainer", ".zed"}, path.Base(path.Dir(name)))
	if byName || byDirectory {
		return true
	}
	if !strings.Contains(before, "/") || json.Valid([]byte(before)) {
		return false
	}
	plain := string(jsonc.ToJSON([]byte(before)))
	return strings.Count(plain, "/") < strings.Count(before, "/")
}

func parseNotebook(text string) []Error {
	if found := parseJSON(text); found != nil {
		return found
	}
	var notebook struct {
		Format int `json:"nbformat"`
		Cells  []struct {
			Type string `json:"cell_type"`
		} `json:"cells"`
	}
	err := json.Unmarshal([]byte(text), &notebook)
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return []Error{errorAt(text, int(bad.Offset)-1, "a notebook cannot have a JSON "+bad.Value+" here")}
	}
	const firstWithCells = 4
	if notebook.Format == 0 || notebook.Format >= firstWithCells && notebook.Cells == nil {
		return []Error{{1, 1, "a notebook needs nbformat and cells"}}
	}
	for _, cell := range notebook.Cells {
		if cell.Type == "" {
			return []Error{{1, 1, "a cell has no cell_type"}}
		}
	}
	return nil
}

func parseTOML(text string) []Error {
	var document map[string]any
	err := toml.Unmarshal([]byte(text), &document)
	if err == nil {
		return nil
	}
	found := Error{1, 1, strings.TrimPrefix(err.Error(), "toml: ")}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		found.Line, found.Column = bad.Position()
	}
	return []Error{found}
}

func parseYAML(text string) []Error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node // which expands no alias, and takes any tag
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if bad, ok := errors.AsType[*yaml.LoadError](err); ok {
			at := bad.Mark
			if at.Index >= len(text) && bad.ContextMark.Line > 0 { // where the unfinished part began says more
				at = bad.ContextMark
			}
			return []Error{{max(at.Line, 1), max(at.Column, 1), strings.TrimSpace(bad.Message + " " + bad.ContextMsg)}}
		}
		if err != nil {
			return []Error{{1, 1, err.Error()}}
		}
	}
}

// isTemplate recognises the files of Helm, Jinja and the like, which are YAML only once
// they are rendered. The ${{ of a workflow is plain YAML.
func isTemplate(text string) bool {
	return strings.Count(text, "{{") > strings.Count(text, "${{") || strings.Contains(text, "{%") ||
		strings.Contains(text, "<%")
}
