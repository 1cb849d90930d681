package builtin

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/internal/call/habit"
	"example.com/loomtools/internal/files/glob"
)

func (grepInput) Habits() []args.Habit {
	return []args.Habit{
		habit.Rename(habit.Path,
			habit.Of("path", "dir_path"),
			habit.Of("pattern", "query"),
			habit.Of("glob", "include", "include_pattern"),
			habit.Of("literal", "literal_text"),
			habit.Of("ignore_case", "-i", "ignoreCase"),
			habit.Of("before", "-B"),
			habit.Of("after", "-A"),
			habit.Of("context", "-C"),
			habit.Of("limit", "head_limit", "max_results")),
		habit.On("output_mode", outputMode),
		habit.On("case_sensitive", func(o *args.Object, value json.RawMessage) error {
			return habit.Set(o, "ignore_case", habit.JSON(!habit.IsTrue(value)), "case_sensitive")
		}),
		habit.IgnoreAloud("-o", "whole lines are shown."),
		habit.Ignore("-n", "explanation"),
	}
}

// outputMode takes Claude Code's modes. A call that has one also means by multiline what
// Claude Code does: that a dot matches a line break too.
func outputMode(o *args.Object, value json.RawMessage) error {
	pattern := habit.Text(o.Fields["pattern"])
	if habit.IsTrue(o.Fields["multiline"]) && !habit.IsTrue(o.Fields["literal"]) && pattern != "" {
		o.Fields["pattern"] = habit.JSON("(?s)" + pattern)
	}
	switch habit.Text(value) {
	case "":
		return nil
	case "content":
		return habit.Set(o, "mode", habit.JSON("lines"), "output_mode")
	case "files_with_matches", "count":
		return habit.Set(o, "mode", habit.JSON("files"), "output_mode")
	}
	return args.Refuse("output_mode must be content, files_with_matches or count").WithHint("Or use mode=lines or mode=files.")
}

// fileTypes maps the names of ripgrep's common types, and the extensions that models write
// in their place, to globs.
var fileTypes = sync.OnceValue(func() map[string]string {
	globs := make(map[string]string)
	for names, pattern := range map[string]string{
		"c":                 "*.{c,h}",
		"clojure clj":       "*.{clj,cljc,cljs}",
		"cmake":             "{*.cmake,CMakeLists.txt}",
		"cpp c++":           "*.{cc,cpp,cxx,h,hh,hpp,hxx,inl}",
		"csharp cs":         "*.cs",
		"css":               "*.{css,scss}",
		"docker dockerfile": "*Dockerfile*",
		"elixir":            "*.{ex,exs,eex,heex}",
		"erlang":            "*.{erl,hrl}",
		"go golang":         "*.go",
		"h":                 "*.{h,hh,hpp}",
		"haskell":           "*.{hs,lhs}",
		"html":              "*.{htm,html,ejs}",
		"js javascript":     "*.{js,jsx,cjs,mjs,vue}",
		"kotlin":            "*.{kt,kts}",
		"make makefile":     "{Makefile,makefile,GNUmakefile,*.mk,*.mak}",
		"md markdown":       "*.{md,markdown,mdx}",
		"objc":              "*.{h,m}",
		"ocaml":             "*.{ml,mli}",
		"perl":              "*.{pl,pm,t}",
		"protobuf":          "*.proto",
		"py python":         "*.{py,pyi}",
		"r":                 "*.{R,r,Rmd}",
		"ruby":              "{*.rb,*.gemspec,*.rake,Gemfile,Rakefile}",
		"rust":              "*.rs",
		"sh bash shell":     "*.{sh,bash,zsh,ksh}",
		"tf terraform":      "*.{tf,tfvars}",
		"ts typescript":     "*.{ts,tsx,cts,mts}",
		"yaml yml":          "*.{yaml,yml}",
	} {
		for name := range strings.FieldsSeq(names) {
			globs[name] = pattern
		}
	}
	const extensions = "csv dart ex gradle graphql hpp hs ini java json jsonl jsx kt lua nix php proto rb rs rst " +
		"scala scss sol sql svelte svg swift tex toml tsx txt vue xml zig"
	for extension := range strings.FieldsSeq(extensions) {
		globs[extension] = "*." + extension
	}
	return globs
})

// typeGlob refuses a name that it does not know, since a guess would look like no matches.
func typeGlob(name string) (*glob.Pattern, error) {
	pattern, known := fileTypes()[strings.ToLower(name)]
	if !known {
		return nil, fault.New(fault.Invalid, "Unknown type %.50q", name).
			WithHint("Use glob, such as *.go. The types are %s.", strings.Join(slices.Sorted(maps.Keys(fileTypes())), ", "))
	}
	return glob.Compile(pattern)
}
