package cli

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/tool"
)

// mistake is what is wrong with one key of a table.
type mistake struct{ key, problem string }

// readCommands reads the [[tool]] tables.
func (s *settings) readCommands(value any) error {
	c := s.configFile
	tables, ok := value.([]any)
	if !ok {
		return c.fail(0, "tool", "start each tool with [[tool]]")
	}
	names := tool.NewRegistry(nil)
	at := -1
	for _, item := range tables {
		at = c.nextTable("tool", at)
		table, _ := item.(map[string]any)
		command, wrong := readCommand(table)
		if wrong == nil {
			wrong = checkDefinition(names, command.Definition)
		}
		if wrong != nil {
			return c.fail(max(at, 0), wrong.key, wrong.problem)
		}
		c.toolLines[command.Name] = max(at, 0)
		s.options.Commands = append(s.options.Commands, command)
	}
	return nil
}

// field says where the value of a table's key goes, and what it must be.
type field struct {
	into any
	want string
}

// readFields reads the keys of a table that starts with [[name]].
func readFields(name string, table map[string]any, fields map[string]field) *mistake {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		f, known := fields[strings.ReplaceAll(key, "-", "_")]
		if !known {
			problem := unknownKey(key, slices.Sorted(maps.Keys(fields)))
			return &mistake{key, problem + " (settings go above the first [[" + name + "]])"}
		}
		data, err := json.Marshal(table[key])
		if err == nil {
			err = json.Unmarshal(data, f.into)
		}
		if err != nil {
			return &mistake{key, "it must be " + f.want}
		}
	}
	return nil
}

func readCommand(table map[string]any) (loomtools.Command, *mistake) {
	var c loomtools.Command
	var seconds float64
	fields := map[string]field{
		"name":         {&c.Name, "text in quotes"},
		"description":  {&c.Description, "text in quotes"},
		"command":      {&c.Args, `a list such as ["python3", "/opt/tool.py"]`},
		"input_schema": {&c.InputSchema, "a table"},
		"read_only":    {&c.ReadOnly, "true or false"},
		"timeout_secs": {&seconds, "a number"},
	}
	if wrong := readFields("tool", table, fields); wrong != nil {
		return c, wrong
	}
	if seconds < 0 {
		return c, &mistake{"timeout_secs", "it must be a number"}
	}
	if c.Name == "" || c.Description == "" || len(c.Args) == 0 {
		return c, &mistake{"tool", "it needs a name, a description and a command"}
	}
	c.Timeout = time.Duration(min(seconds, 1e6) * float64(time.Second))
	return c, nil
}

// checkDefinition has a registry check the name and then the schema, so that a
// refusal is known to be about one or the other.
func checkDefinition(names *tool.Registry, d tool.Definition) *mistake {
	oneLine := func(err error) string { return strings.ReplaceAll(fault.Text(err), "\n", ". ") }
	nameAlone := tool.Definition{Name: d.Name, InputSchema: json.RawMessage(`{"type":"object"}`)}
	if err := names.Register(described{nameAlone}); err != nil {
		return &mistake{"name", oneLine(err)}
	}
	if err := tool.NewRegistry(nil).Register(described{d}); err != nil {
		return &mistake{"input_schema", oneLine(err)}
	}
	return nil
}

// described lets a registry check a definition while its line is known.
type described struct{ definition tool.Definition }

func (d described) Definition() tool.Definition { return d.definition }

func (described) Invoke(context.Context, *tool.Request) (*tool.Result, error) {
	return nil, errors.ErrUnsupported
}

// blame points at the line of a tool whose name turned out to be a built-in's.
func (c configFile) blame(err error) error {
	name, isTaken := errors.AsType[fault.TakenName](err)
	at, isOurs := c.toolLines[string(name)]
	if !isTaken || !isOurs {
		return err
	}
	return c.fail(at, "name", name.Error())
}
