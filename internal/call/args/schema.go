// Package args derives schemas from Go types, and checks and repairs a call's
// arguments against a schema.
package args

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"example.com/loomtools/internal/base/jsontext"
)

// Schema is a tool's input schema.
type Schema struct {
	// Shown is what the model gets.
	Shown json.RawMessage
	root  *jsonschema.Schema
	// resolved checks the keywords that repair does not, if there can be any.
	resolved *jsonschema.Resolved
	habits   []Habit
}

// Parse reads a schema that someone wrote. Empty means no arguments.
func Parse(raw json.RawMessage, habits ...Habit) (*Schema, error) {
	if len(raw) == 0 {
		raw = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	s := &Schema{Shown: raw, root: new(jsonschema.Schema), habits: habits}
	err := json.Unmarshal(raw, s.root)
	if err == nil && s.root.Type != "object" {
		err = errors.New(`its type must be "object"`)
	}
	if err == nil {
		err = checkTypes(s.root)
	}
	if err == nil {
		s.resolved, err = s.root.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	}
	return s, err
}

func checkTypes(s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	if !slices.Contains([]string{"", "string", "integer", "number", "boolean", "array", "object", "null"}, s.Type) {
		return fmt.Errorf("%q is not a type of JSON Schema", s.Type)
	}
	for _, name := range s.Required {
		if s.Properties[name] == nil && !isOpen(s) {
			return fmt.Errorf("%q is required, but is not among the properties", name)
		}
	}
	for _, child := range append(slices.Collect(maps.Values(s.Properties)), s.Items) {
		if err := checkTypes(child); err != nil {
			return err
		}
	}
	return nil
}

// isOpen reports whether an object takes properties that it does not name.
func isOpen(s *jsonschema.Schema) bool {
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Not == nil
	}
	return s.Properties == nil || s.PatternProperties != nil
}

// For derives a schema from a struct and its tags. The habits hold unless the struct
// is a [Declarer].
func For(t reflect.Type, habits ...Habit) (*Schema, error) {
	root, err := jsonschema.ForType(t, specialTypes())
	if err != nil {
		return nil, err
	}
	if root.Type != "object" {
		return nil, fmt.Errorf("%v is not a struct", t)
	}
	if err := applyTags(root, t); err != nil {
		return nil, err
	}
	if declarer, ok := reflect.New(t).Interface().(Declarer); ok {
		habits = declarer.Habits()
	}
	return &Schema{Shown: appendPortable(nil, root), root: root, habits: habits}, nil
}

// specialTypes are those that encoding/json does not write as their kind says.
func specialTypes() *jsonschema.ForOptions {
	return &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[[]byte]():          {Type: "string"},
		reflect.TypeFor[json.RawMessage](): {},
	}}
}

// Describe returns the schema of a result, or nil if it is not an object.
func Describe(t reflect.Type) json.RawMessage {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	s, err := jsonschema.ForType(t, specialTypes())
	if err != nil || s.Type != "object" || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return nil
	}
	allowMore(s)
	raw, _ := json.Marshal(s) // nil will do if it fails
	return raw
}

// allowMore leaves room for results to gain fields.
func allowMore(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	s.AdditionalProperties = nil
	allowMore(s.Items)
	for _, property := range s.Properties {
		allowMore(property)
	}
}

func applyTags(s *jsonschema.Schema, t reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if s.Items != nil {
		return applyTags(s.Items, t.Elem())
	}
	if t.Kind() != reflect.Struct || typeOf(s) != "object" {
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			name = field.Name
		}
		property := s.Properties[name]
		if property == nil {
			continue
		}
		if err := applyFieldTags(property, field); err != nil {
			return err
		}
		if property.Default != nil {
			s.Required = slices.DeleteFunc(s.Required, func(required string) bool { return required == name })
		}
		if err := applyTags(property, field.Type); err != nil {
			return err
		}
	}
	return nil
}

func applyFieldTags(property *jsonschema.Schema, field reflect.StructField) error {
	for tag, bound := range map[string]**float64{"min": &property.Minimum, "max": &property.Maximum} {
		if text, ok := field.Tag.Lookup(tag); ok {
			n, err := strconv.ParseFloat(text, 64)
			if err != nil {
				return fmt.Errorf("the %s tag of %s: %w", tag, field.Name, err)
			}
			*bound = &n
		}
	}
	if values, ok := field.Tag.Lookup("enum"); ok {
		for value := range strings.SplitSeq(values, ",") {
			property.Enum = append(property.Enum, value)
		}
	}
	if field.Tag.Get(unlisted) == "true" {
		property.Comment = unlisted
	}
	text, hasDefault := field.Tag.Lookup("default")
	switch {
	case !hasDefault:
	case typeOf(property) == "string":
		property.Default = quote(text)
	case json.Unmarshal([]byte(text), reflect.New(field.Type).Interface()) != nil:
		return fmt.Errorf("the default tag of %s does not fit its type", field.Name)
	default:
		property.Default = json.RawMessage(text)
	}
	return nil
}

// typeOf returns the one type of a schema other than null, or "".
func typeOf(s *jsonschema.Schema) string {
	if s.Types == nil {
		return s.Type
	}
	types := slices.DeleteFunc(slices.Clone(s.Types), func(t string) bool { return t == "null" })
	if len(types) == 1 {
		return types[0]
	}
	return s.Type
}

func propertyNames(s *jsonschema.Schema) []string {
	if len(s.PropertyOrder) == len(s.Properties) {
		return s.PropertyOrder
	}
	return slices.Sorted(maps.Keys(s.Properties))
}

// unlisted is the tag of an argument that is checked like any other, but that the model is
// not told of. It serves a habit that no listed argument can express.
const unlisted = "unlisted"

func listedNames(s *jsonschema.Schema) []string {
	isUnlisted := func(name string) bool { return s.Properties[name].Comment == unlisted }
	return slices.DeleteFunc(slices.Clone(propertyNames(s)), isUnlisted)
}

func quote(v any) []byte {
	raw, _ := jsontext.Marshal(v) // only strings and lists of them come here
	return raw
}

// appendPortable writes only the keywords that every provider takes, with the
// properties in the struct's order.
func appendPortable(out []byte, s *jsonschema.Schema) []byte {
	out = append(out, '{')
	key := func(name string) {
		if out[len(out)-1] != '{' {
			out = append(out, ',')
		}
		out = append(append(out, quote(name)...), ':')
	}
	field := func(name string, value any, present bool) {
		if present {
			key(name)
			out = append(out, quote(value)...)
		}
	}
	field("type", typeOf(s), typeOf(s) != "")
	field("description", s.Description, s.Description != "")
	field("enum", s.Enum, len(s.Enum) > 0)
	if s.Items != nil {
		key("items")
		out = appendPortable(out, s.Items)
	}
	if typeOf(s) == "object" && !isOpen(s) {
		key("properties")
		out = append(out, '{')
		for _, name := range listedNames(s) {
			key(name)
			out = appendPortable(out, s.Properties[name])
		}
		out = append(out, '}')
	}
	field("required", s.Required, len(s.Required) > 0)
	return append(out, '}')
}
