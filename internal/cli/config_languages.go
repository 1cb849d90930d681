package cli

import (
	"example.com/loomtools"
)

// readLanguages reads the [[language]] tables.
func (s *settings) readLanguages(value any) error {
	c := s.configFile
	tables, ok := value.([]any)
	if !ok {
		return c.fail(0, "language", "start each language with [[language]]")
	}
	at := -1
	for _, item := range tables {
		at = c.nextTable("language", at)
		table, _ := item.(map[string]any)
		var l loomtools.Language
		wrong := readFields("language", table, map[string]field{
			"name":                   {&l.Name, "text in quotes"},
			"extensions":             {&l.Extensions, `a list such as [".rb"]`},
			"command":                {&l.Args, `a list such as ["ruby-lsp"]`},
			"root_markers":           {&l.RootMarkers, `a list such as ["Gemfile"]`},
			"settings":               {&l.Settings, "a table"},
			"initialization_options": {&l.InitializationOptions, "a table"},
		})
		if wrong != nil {
			return c.fail(max(at, 0), wrong.key, wrong.problem)
		}
		if err := l.Validate(); err != nil {
			return c.fail(max(at, 0), "language", err.Error())
		}
		s.options.Languages = append(s.options.Languages, l)
	}
	return nil
}
