// Package tooltest checks that a tool behaves as a registry and a model expect.
package tooltest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/loomtools/tool"
)

// patience is how long a tool has to answer a cancelled call.
const patience = 5 * time.Second

// Check returns all that is wrong with a tool, or nil. Each example is the JSON
// arguments of a call that should succeed. The calls are really made, and with
// them odd but well-typed variants, so give the tool a scratch directory.
//
// It checks that every provider takes the definition, that bad arguments give an
// error and never a panic, that a cancelled call returns, and that each result
// can be marshalled and has a text that fits.
func Check(ctx context.Context, t tool.Tool, setting tool.Context, examples ...string) error {
	registry := tool.NewRegistry(&tool.Options{Context: setting})
	if err := registry.Register(t); err != nil {
		return err
	}
	c := &checker{tool: t, registry: registry, definition: t.Definition(), setting: setting}
	registry.Use(c.watch)
	c.checkDefinition()
	if len(examples) == 0 {
		c.fail("give at least one example of its arguments")
	}
	for _, example := range examples {
		if o := c.call(ctx, example); !o.OK() {
			c.fail("the example %s failed: %s", example, o.Text)
		} else {
			c.checkVariants(ctx, example)
		}
	}
	return errors.Join(c.problems...)
}

type checker struct {
	tool       tool.Tool
	registry   *tool.Registry
	definition tool.Definition
	setting    tool.Context
	problems   []error
	checked    json.RawMessage // the last arguments that reached the tool
}

func (c *checker) fail(format string, args ...any) {
	c.problems = append(c.problems, fmt.Errorf("%s: %s", c.definition.Name, fmt.Sprintf(format, args...)))
}

func (c *checker) checkDefinition() {
	d, again := c.definition, c.tool.Definition()
	if d.Name != again.Name || d.Description != again.Description || !bytes.Equal(d.InputSchema, again.InputSchema) {
		c.fail("its definition changes from call to call")
	}
	if strings.TrimSpace(d.Description) == "" {
		c.fail("it has no description, which is all that a model knows of it")
	}
	if len(d.InputSchema) > 0 {
		c.checkSchema("the schema", d.InputSchema)
	}
}

func (c *checker) checkSchema(where string, raw json.RawMessage) {
	var keywords map[string]json.RawMessage
	var s struct {
		Type       string
		Properties map[string]json.RawMessage
		Items      json.RawMessage
	}
	if json.Unmarshal(raw, &keywords) != nil || json.Unmarshal(raw, &s) != nil || s.Type == "" {
		c.fail("%s needs exactly one type", where)
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf", "not", "const", "$ref", "$schema", "additionalProperties", "exclusiveMinimum"} {
		if keywords[keyword] != nil {
			c.fail("%s uses %s, which some providers refuse", where, keyword)
		}
	}
	if s.Items != nil {
		c.checkSchema(where+"[]", s.Items)
	} else if s.Type == "array" {
		c.fail("%s is an array without items", where)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if strings.Contains(name, "-") {
			c.fail("the name %s has a -, which Gemini refuses", name)
		}
		c.checkSchema(name, s.Properties[name])
	}
}

// watch sees a result before the registry mends it.
func (c *checker) watch(next tool.Handler) tool.Handler {
	return func(ctx context.Context, req *tool.Request) (*tool.Result, error) {
		c.checked = req.Arguments
		result, err := next(ctx, req)
		if err != nil {
			return nil, err
		}
		if _, err := json.Marshal(result.Value); err != nil {
			c.fail("its result for %s cannot be marshalled: %v", req.Call.Arguments, err)
		}
		if n := len([]rune(result.Text)); n > req.MaxText {
			c.fail("its text for %s has %d characters, over Request.MaxText", req.Call.Arguments, n)
		}
		return result, nil
	}
}

func (c *checker) call(ctx context.Context, arguments string) tool.Outcome {
	o := c.registry.Execute(ctx, tool.Call{Name: c.definition.Name, Arguments: json.RawMessage(arguments)})
	if !o.OK() && o.Err.Kind == tool.Internal {
		c.fail("with %s: %s", arguments, o.Err.Message)
	}
	return o
}

func (c *checker) checkVariants(ctx context.Context, example string) {
	c.checkCancellation(ctx, c.checked)
	var fields map[string]any
	if json.Unmarshal([]byte(example), &fields) != nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		for _, odd := range []any{nil, "", "\x00é", -1, 0, []any{}, map[string]any{}} {
			variant := maps.Clone(fields)
			variant[name] = odd
			data, _ := json.Marshal(variant) // it came from JSON
			inTime, cancel := context.WithTimeout(ctx, patience)
			c.call(inTime, string(data))
			cancel()
		}
	}
}

// checkCancellation goes round the registry, which would not start the call.
func (c *checker) checkCancellation(ctx context.Context, arguments json.RawMessage) {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	panicked := make(chan any, 1)
	go func() {
		defer func() { panicked <- recover() }()
		_, _ = c.tool.Invoke(ctx, &tool.Request{Definition: c.definition, Arguments: arguments, Context: c.setting, MaxText: tool.DefaultMaxText}) // any answer will do
	}()
	select {
	case p := <-panicked:
		if p != nil {
			c.fail("it panics when cancelled: %v", p)
		}
	case <-time.After(patience):
		c.fail("it does not return within %v of being cancelled", patience)
	}
}
