package args

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// Habit rewrites what models often send into what a tool's schema asks for. It gets
// each object of a call before that is checked, and leaves alone what it does not know.
type Habit func(*Object) error

// Declarer is an input struct that declares its tool's habits.
type Declarer interface {
	Habits() []Habit
}

// Object is a JSON object among a call's arguments, as a [Habit] sees it.
type Object struct {
	// Fields may be changed.
	Fields map[string]json.RawMessage
	// Prefix goes before a field's name in a message, as in "edits[0].".
	Prefix string

	schema *jsonschema.Schema
	call   *Checked
}

// Takes reports whether the schema has a property of that name.
func (o *Object) Takes(name string) bool { return o.schema.Properties[name] != nil }

// ItemsTake reports whether list is a list of objects that have a property of that name.
func (o *Object) ItemsTake(list, name string) bool {
	property := o.schema.Properties[list]
	return property != nil && property.Items != nil && property.Items.Properties[name] != nil
}

// IsOpen reports whether the schema takes fields that it does not name.
func (o *Object) IsOpen() bool { return isOpen(o.schema) }

// Unknown returns the names of the fields that the schema does not have, sorted.
func (o *Object) Unknown() (names []string) {
	for name := range o.Fields {
		if !o.Takes(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Describe records what the model said that the call is for.
func (o *Object) Describe(description string) { o.call.Description = description }

// Note tells the model how its arguments were understood.
func (o *Object) Note(format string, operands ...any) { o.call.note(format, operands...) }

// Given reports whether a field's value is there, and is not null.
func Given(value json.RawMessage) bool { return value != nil && string(value) != "null" }

func (c *Checked) note(format string, operands ...any) {
	const mostNotes = 5
	if len(c.Notes) < mostNotes {
		c.Notes = append(c.Notes, fmt.Sprintf(format, operands...))
	}
}
