package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/tool"
)

// configFile is a configuration that is being read.
type configFile struct {
	path  string
	lines []string
}

// readConfig sets each flag that the command line has not.
func (s *settings) readConfig(path string) error {
	const maxSize = 1 << 20
	f, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the configuration: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(f), maxSize+1))
	if err == nil && len(text) > maxSize {
		err = errors.New("it is larger than 1 MiB")
	}
	if err != nil {
		return fmt.Errorf("cannot read the configuration %s: %w", path, err)
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	c := configFile{path, strings.Split(string(text), "\n")}
	var values map[string]any
	if err := toml.Unmarshal(text, &values); err != nil {
		return c.syntaxError(err)
	}
	given := make(map[string]string)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		name := strings.ReplaceAll(key, "_", "-")
		if other, twice := given[name]; twice {
			return c.fail(0, key, "it repeats "+other)
		}
		if given[name] = key; key == "tool" {
			s.options.Commands, err = c.commands(values[key])
			s.configText = c
		} else {
			err = c.set(s.flags, key, name, values[key])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c configFile) syntaxError(err error) error {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	bad, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %s", c.path, message)
	}
	line, _ := bad.Position()
	return fmt.Errorf("%s:%d: %s, in: %s", c.path, line, message, words.Shorten(strings.TrimSpace(c.lines[min(line, len(c.lines))-1]), 100))
}

// find returns the index of the first line at or after from that sets key.
func (c configFile) find(from int, key string) int {
	return from + max(0, slices.IndexFunc(c.lines[from:], func(line string) bool {
		rest, ok := strings.CutPrefix(strings.TrimLeft(line, " \t[\"'"), key)
		return ok && strings.IndexAny(strings.TrimLeft(rest, " \t\"'"), "=.]") == 0
	}))
}

func (c configFile) fail(from int, key, problem string) error {
	return fmt.Errorf("%s:%d: %s: %s", c.path, c.find(from, key)+1, key, problem)
}

func unknownKey(key string, known []string) string {
	if nearest := words.Nearest(key, known); nearest != "" {
		return "unknown key; did you mean " + nearest + "?"
	}
	return "unknown key; the keys are " + strings.Join(known, ", ")
}

func (c configFile) set(flags *pflag.FlagSet, key, name string, value any) error {
	flag := flags.Lookup(name)
	if flag == nil {
		known := []string{"tool"}
		flags.VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
		return c.fail(0, key, unknownKey(name, known))
	}
	items, isList := value.([]any)
	if _, takesList := flag.Value.(pflag.SliceValue); isList && !takesList {
		return c.fail(0, key, "it takes one value, not a list")
	} else if !isList {
		items = []any{value}
	}
	if name == "tools" && len(items) == 0 {
		return c.fail(0, key, "it names no tool")
	}
	for _, item := range items {
		want := map[string]string{"bool": "true or false", "int": "a whole number", "intSlice": "whole numbers", "float64": "a number"}[flag.Value.Type()]
		text, isText := item.(string)
		switch {
		case want == "" && !isText:
			return c.fail(0, key, "it must be text in quotes")
		case !isText:
			text = fmt.Sprint(item)
		case slices.Contains([]string{"workspace", "allow-read", "allow-write", "audit"}, name), name == "shell" && strings.Contains(text, "/"):
			text = c.resolve(text)
		}
		if flag.Changed {
			continue
		}
		if err := flag.Value.Set(text); err != nil && want != "" {
			return c.fail(0, key, "it must be "+want)
		} else if err != nil {
			return c.fail(0, key, err.Error())
		}
	}
	return nil
}

// blame points at the line of a tool whose name turned out to be a built-in's.
func (c configFile) blame(err error) error {
	for i, line := range c.lines {
		key, value, _ := strings.Cut(line, "=")
		name, _, _ := strings.Cut(strings.ReplaceAll(strings.TrimLeft(value, " \t\"'"), "'", `"`), `"`)
		if strings.TrimSpace(key) == "name" && errors.Is(err, tool.Conflict) && strings.Contains(err.Error(), strconv.Quote(name)) {
			return c.fail(i, "name", err.Error())
		}
	}
	return err
}

// resolve takes a relative path as relative to the file.
func (c configFile) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) || path == "~" || strings.HasPrefix(path, "~/") {
		return path
	}
	return filepath.Join(filepath.Dir(c.path), path)
}

// commands reads the [[tool]] tables.
func (c configFile) commands(value any) (commands []loomtools.Command, err error) {
	tables, ok := value.([]any)
	if !ok {
		return nil, c.fail(0, "tool", "start each tool with [[tool]]")
	}
	names := tool.NewRegistry(nil)
	at := -1
	for _, item := range tables {
		if next := slices.IndexFunc(c.lines[at+1:], func(line string) bool {
			return strings.HasPrefix(strings.Join(strings.Fields(line), ""), "[[tool]]")
		}); next >= 0 {
			at += 1 + next
		}
		table, _ := item.(map[string]any)
		command, key, problem := readCommand(table)
		if problem == "" {
			if err := names.Register(described{command.Definition}); err != nil {
				if key, problem = "name", strings.ReplaceAll(describe(err)[len("Error: "):], "\n", ". "); strings.Contains(problem, "input_schema") {
					key = "input_schema"
				}
			}
		}
		if problem != "" {
			return nil, c.fail(max(at, 0), key, problem)
		}
		commands = append(commands, command)
	}
	return commands, nil
}

// described lets a registry check a definition while its line is known.
type described struct{ definition tool.Definition }

func (d described) Definition() tool.Definition { return d.definition }

func (described) Invoke(context.Context, *tool.Request) (*tool.Result, error) {
	return nil, errors.ErrUnsupported
}

func readCommand(table map[string]any) (c loomtools.Command, key, problem string) {
	var seconds float64
	fields := map[string]struct {
		into any
		want string
	}{
		"name": {&c.Name, "text in quotes"}, "description": {&c.Description, "text in quotes"},
		"command": {&c.Args, `a list such as ["python3", "/opt/tool.py"]`}, "input_schema": {&c.InputSchema, "a table"},
		"read_only": {&c.ReadOnly, "true or false"}, "timeout_secs": {&seconds, "a number"},
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		field, known := fields[strings.ReplaceAll(key, "-", "_")]
		if !known {
			return c, key, unknownKey(key, slices.Sorted(maps.Keys(fields))) + " (settings go above the first [[tool]])"
		}
		if data, err := json.Marshal(table[key]); err != nil || json.Unmarshal(data, field.into) != nil || seconds < 0 {
			return c, key, "it must be " + field.want
		}
	}
	if c.Name == "" || c.Description == "" || len(c.Args) == 0 {
		return c, "tool", "it needs a name, a description and a command"
	}
	c.Timeout = time.Duration(min(seconds, 1e6) * float64(time.Second))
	return c, "", ""
}
