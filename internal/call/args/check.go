package args

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/words"
)

// Checked is a call's arguments after repair.
type Checked struct {
	Arguments json.RawMessage
	// Notes tell the model how its arguments were changed, where it should know.
	Notes []string
	// Description is what the model said that a command is for.
	Description string
}

// Check repairs the slips that have one meaning, and refuses the rest.
func (s *Schema) Check(raw json.RawMessage) (Checked, error) {
	if len(raw) > jsontext.MaxCall {
		return Checked{}, TooLarge()
	}
	raw = bytes.TrimSpace(raw)
	if len(raw) == 0 || string(raw) == "null" || string(raw) == `""` {
		raw = json.RawMessage("{}")
	}
	if err := checkText(raw); err != nil {
		return Checked{}, err
	}
	c := &checker{habits: s.habits, out: make([]byte, 0, len(raw)+128)}
	if err := c.value(s.root, raw, ""); err != nil {
		return Checked{}, err
	}
	c.Arguments = c.out
	if err := s.validate(c.Arguments); err != nil {
		// The validator's own heading says nothing to a model.
		reason := strings.TrimPrefix(err.Error(), "validating root: ")
		return Checked{}, Refuse("Bad arguments: %s", words.Shorten(reason, 500))
	}
	return c.Checked, nil
}

// validate checks the keywords that repair does not.
func (s *Schema) validate(arguments json.RawMessage) error {
	if s.resolved == nil {
		return nil
	}
	var decoded any
	if err := json.Unmarshal(arguments, &decoded); err != nil {
		return err
	}
	return s.resolved.Validate(decoded)
}

// checkText refuses deep nesting, too many values, and text that encoding/json would
// silently turn into U+FFFD, which could then be written to a file.
func checkText(raw []byte) error {
	if jsontext.HasTooManyValues(raw) {
		return TooManyValues()
	}
	if !utf8.Valid(raw) {
		return notUnicode()
	}
	depth := 0
	inString := false
	for i := 0; i < len(raw); i++ {
		switch b := raw[i]; {
		case b == '\\':
			if surrogateAt(raw, i, "89ab") && surrogateAt(raw, i+6, "cdef") {
				i += 6
			} else if surrogateAt(raw, i, "89abcdef") {
				return notUnicode()
			}
			i++
		case b == '"':
			inString = !inString
		case inString:
		case b == '{' || b == '[':
			depth++
			if depth > jsontext.MaxDepth {
				return TooDeep()
			}
		case b == '}' || b == ']':
			depth--
		}
	}
	return nil
}

func notUnicode() error {
	return Refuse("The arguments are not valid Unicode").WithHint(`Send UTF-8, with no half of a \uD800 pair.`)
}

// surrogateAt reports whether raw[i:] begins with \ud and one of the hexadecimal digits.
func surrogateAt(raw []byte, i int, digits string) bool {
	const lowerCase = 0x20
	if i+3 >= len(raw) || raw[i] != '\\' || raw[i+1] != 'u' {
		return false
	}
	return raw[i+2]|lowerCase == 'd' && strings.IndexByte(digits, raw[i+3]|lowerCase) >= 0
}

// checker writes the repaired arguments to out.
type checker struct {
	Checked
	habits []Habit
	out    []byte
}

func mismatch(name, want string, raw []byte) error {
	if name == "" {
		name = "The arguments"
	}
	return Refuse("%s must be %s, not %s", name, want, words.Shorten(string(words.Head(raw, 100)), 80))
}

func (c *checker) value(s *jsonschema.Schema, raw json.RawMessage, name string) error {
	kind := ""
	if s != nil {
		kind = typeOf(s)
	}
	if kind == "" || string(raw) == "null" && slices.Contains(s.Types, "null") {
		c.out = append(c.out, raw...)
		return nil
	}
	raw, err := unwrap(raw, kind)
	if err != nil {
		return err
	}
	switch kind {
	case "object":
		return c.object(s, raw, name)
	case "array":
		return c.array(s, raw, name)
	case "integer", "number":
		return c.number(s, raw, name)
	case "string":
		return c.text(s, raw, name)
	case "boolean":
		raw = bytes.ToLower(words.Head(raw, 100))
		if string(raw) != "true" && string(raw) != "false" {
			return mismatch(name, "true or false", raw)
		}
	}
	c.out = append(c.out, raw...)
	return nil
}

// unwrap takes a value out of a JSON string, in which one of any kind may come.
func unwrap(raw json.RawMessage, kind string) (json.RawMessage, error) {
	var text string
	isWrapped := kind != "string" && raw[0] == '"' && json.Unmarshal(raw, &text) == nil
	inner := []byte(strings.TrimSpace(text))
	if !isWrapped || len(inner) == 0 {
		return raw, nil
	}
	if kind == "array" && inner[0] != '[' {
		holdsObject := inner[0] == '{' && json.Valid(inner)
		if !holdsObject {
			return raw, nil // the string is the list's one item
		}
	}
	inner = escapeControls(inner)
	return inner, checkText(inner)
}

// Unwrap returns the JSON of an object, which may stand in a string. It refuses the text
// that Check would refuse, which decoding could hide.
func Unwrap(raw json.RawMessage) (json.RawMessage, error) {
	if err := checkText(raw); err != nil || len(raw) == 0 {
		return raw, err
	}
	return unwrap(raw, "object")
}

// escapeControls repairs JSON that a model wrote inside a string, where it often escapes a
// newline or a tab once although twice was needed.
func escapeControls(raw []byte) []byte {
	var out []byte
	copied := 0
	inString := false
	for i := 0; i < len(raw); i++ {
		switch b := raw[i]; {
		case b == '\\':
			i++
		case b == '"':
			inString = !inString
		case inString && (b == '\n' || b == '\r' || b == '\t'):
			out = append(out, raw[copied:i]...)
			out = append(out, '\\', "nrt"[strings.IndexByte("\n\r\t", b)])
			copied = i + 1
		}
	}
	if out == nil {
		return raw
	}
	return append(out, raw[copied:]...)
}

func (c *checker) text(s *jsonschema.Schema, raw json.RawMessage, name string) error {
	if _, err := strconv.ParseUint(string(words.Head(raw, 30)), 10, 64); err == nil { // such as a job's id
		raw = quote(string(raw))
	}
	if raw[0] != '"' {
		return mismatch(name, "a string", raw)
	}
	if len(s.Enum) > 0 {
		var text string
		if json.Unmarshal(raw, &text) != nil || !slices.Contains(s.Enum, any(text)) {
			return mismatch(name, "one of "+string(quote(s.Enum)), raw)
		}
	}
	c.out = append(c.out, raw...)
	return nil
}

func (c *checker) number(s *jsonschema.Schema, raw json.RawMessage, name string) error {
	whole := typeOf(s) == "integer"
	var literal json.Number
	if raw[0] == '"' || json.Unmarshal(raw, &literal) != nil || literal == "" {
		return mismatch(name, "a number", raw)
	}
	n, _ := literal.Float64() // one out of range is infinite, and is dealt with below
	switch {
	case s.Minimum != nil && n < *s.Minimum:
		return mismatch(name, fmt.Sprintf("at least %s", plainNumber(*s.Minimum)), raw)
	case s.Maximum != nil && n > *s.Maximum:
		raw = []byte(plainNumber(*s.Maximum))
		c.note("%s was lowered to its maximum, %s.", name, raw)
	case math.IsInf(n, 0) || whole && (n != math.Trunc(n) || math.Abs(n) >= 1<<63):
		return mismatch(name, "a whole number of up to 18 digits", raw)
	case whole && bytes.ContainsAny(raw, ".eE"):
		raw = []byte(plainNumber(n))
	}
	c.out = append(c.out, raw...)
	return nil
}

func plainNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func (c *checker) array(s *jsonschema.Schema, raw json.RawMessage, name string) error {
	items := []json.RawMessage{raw} // one for a list of one
	if raw[0] == '[' {
		items = nil
		if err := json.Unmarshal(raw, &items); err != nil {
			return Refuse("%s is not a valid JSON array: %v", name, err)
		}
	}
	c.out = append(c.out, '[')
	for i, item := range items {
		if i > 0 {
			c.out = append(c.out, ',')
		}
		if err := c.value(s.Items, item, name+"["+strconv.Itoa(i)+"]"); err != nil {
			return err
		}
	}
	c.out = append(c.out, ']')
	return nil
}

func (c *checker) object(s *jsonschema.Schema, raw json.RawMessage, name string) error {
	if raw[0] != '{' {
		return mismatch(name, "a JSON object", raw)
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(raw, &fields); err != nil {
		return Refuse("The arguments are not valid JSON: %v", err).WithHint("Send the call again, whole.")
	}
	if name != "" {
		name += "."
	}
	object := &Object{Fields: fields, Prefix: name, schema: s, call: &c.Checked}
	for _, habit := range c.habits {
		if err := habit(object); err != nil {
			return err
		}
	}
	names := propertyNames(s)
	others := object.Unknown()
	if len(others) > 0 && !isOpen(s) {
		return unknown(name, others, listedNames(s))
	}
	names = append(slices.Clip(names), others...)
	c.out = append(c.out, '{')
	for _, key := range names {
		property := s.Properties[key]
		value := fields[key]
		required := slices.Contains(s.Required, key)
		if property != nil && isAbsent(property, value, required) {
			value = property.Default
			if required {
				return Refuse("Missing argument: %s%s", name, key).WithHint("%s", property.Description)
			}
		}
		optional := property != nil && !required
		if value == nil || optional && string(value) == "null" {
			continue
		}
		if c.out[len(c.out)-1] != '{' {
			c.out = append(c.out, ',')
		}
		c.out = append(appendKey(c.out, key), ':')
		if err := c.value(property, value, name+key); err != nil {
			return err
		}
	}
	c.out = append(c.out, '}')
	return nil
}

// appendKey spares the usual names an encoder.
func appendKey(out []byte, key string) []byte {
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		return append(out, quote(key)...)
	}
	return append(append(append(out, '"'), key...), '"')
}

// isAbsent reports whether a value is a model's way of not giving one. Where 0
// or "" is a value like any other, it is kept.
func isAbsent(s *jsonschema.Schema, value json.RawMessage, required bool) bool {
	kind := typeOf(s)
	switch string(value) {
	case "":
		return true
	case "null":
		// A Go slice is nullable in its schema, but a required one must be there.
		return !required || kind == "array" || !slices.Contains(s.Types, "null")
	case `""`:
		return !required && (s.Default != nil || len(s.Enum) > 0 || kind != "string" && kind != "")
	case "0", `"0"`, "0.0":
		if kind == "integer" || kind == "number" {
			return !required && (s.Default != nil || s.Minimum != nil && *s.Minimum > 0)
		}
		return !required && kind != "" && (kind != "string" || value[0] != '"')
	}
	return false
}

func unknown(prefix string, keys, valid []string) error {
	hint := "The valid names are " + strings.Join(valid, ", ") + "."
	if len(valid) == 0 {
		hint = "This tool takes no arguments."
	} else if nearest := words.Nearest(keys[0], valid); nearest != "" && len(keys) == 1 {
		hint = "Did you mean " + nearest + "? " + hint
	}
	return Refuse("Unknown argument: %s", words.Shorten(prefix+words.List(keys, 10), 300)).WithHint("%s", hint)
}
