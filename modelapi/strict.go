package modelapi

import (
	"encoding/json"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"example.com/loomtools/internal/base/jsontext"
)

// strictSchema closes each object and makes every property required, with null
// for "absent". A schema that cannot be made strict comes back as it is.
func strictSchema(raw json.RawMessage) (schema any, strict bool) {
	s := new(jsonschema.Schema)
	if json.Unmarshal(raw, s) != nil || !tighten(s, raw) {
		return raw, false
	}
	return s, true
}

func tighten(s *jsonschema.Schema, raw json.RawMessage) bool {
	var parts struct{ Properties, Items json.RawMessage }
	_ = json.Unmarshal(raw, &parts) // the same bytes have just been read as a schema
	types := append([]string{s.Type}, s.Types...)
	switch {
	case s.Type == "" && s.Types == nil, s.AllOf != nil, s.AnyOf != nil, s.OneOf != nil, s.Not != nil, s.If != nil:
		return false
	case slices.Contains(types, "array"):
		return s.Items != nil && tighten(s.Items, parts.Items)
	case !slices.Contains(types, "object"):
		return true
	case s.Properties == nil || s.AdditionalProperties != nil && s.AdditionalProperties.Not == nil:
		return false
	}
	// A strict model writes the properties in their order, so it is kept.
	for name, child := range jsontext.Fields(parts.Properties) {
		p := s.Properties[name]
		if p == nil || !tighten(p, child) {
			return false
		}
		s.PropertyOrder = append(s.PropertyOrder, name)
		if slices.Contains(s.Required, name) || slices.Contains(p.Types, "null") {
			continue
		}
		if p.Type != "" {
			p.Types = []string{p.Type}
			p.Type = ""
		}
		p.Types = append(p.Types, "null")
		if p.Enum != nil {
			p.Enum = append(p.Enum, nil)
		}
	}
	s.Required = append([]string{}, s.PropertyOrder...)
	s.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	return true
}
