package cli

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
)

func readLanguagesFrom(t *testing.T, text string) ([]loomtools.Language, error) {
	var s settings
	s.defineFlags()
	err := s.readConfig(filepath.Join(testkit.Dir(t, map[string]string{"c.toml": text}), "c.toml"))
	return s.options.Languages, err
}

func TestLanguagesAreRead(t *testing.T) {
	got, err := readLanguagesFrom(t, `diagnostics = "auto"
[[language]]
name = "ruby"
extensions = [".rb"]
command = ["~/bin/ruby-lsp"]
root-markers = ["Gemfile"]
[[language]]
name = "python"
settings = { a = { b = true } }
`)
	want := []loomtools.Language{
		{Name: "ruby", Extensions: []string{".rb"}, Args: []string{"~/bin/ruby-lsp"}, RootMarkers: []string{"Gemfile"}},
		{Name: "python", Settings: map[string]any{"a": map[string]any{"b": true}}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v: %v", got, err)
	}
}

func TestAMistakeInALanguageNamesItsLine(t *testing.T) {
	for keys, want := range map[string]string{
		`name = "ruby"`:                             "c.toml:2: language: it needs extensions and a command",
		`comand = ["a"]`:                            "c.toml:3: comand: unknown key; did you mean command?",
		`command = "a"`:                             "c.toml:3: command: it must be a list",
		"name = \"go\"\ncommand = [\"./a\"]":        "or an absolute path",
		"name = \"go\"\nroot_markers = [\"*.mod\"]": "neither an extension nor a file's name",
	} {
		if _, err := readLanguagesFrom(t, "\n[[language]]\n"+keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", keys, err)
		}
	}
}
