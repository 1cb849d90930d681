// Package habit holds the parts that tools declare their habits with: the ways of
// writing arguments that models have learned from other agents' tools.
package habit

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/call/args"
)

// Alias is the other names of one argument. It holds wherever the schema has the
// argument, and has nothing of the other name.
type Alias struct {
	Name   string
	Others []string
	// Convert, if set, turns the other's value into the argument's.
	Convert func(json.RawMessage) json.RawMessage
}

// Of returns the alias that gives name some other names.
func Of(name string, others ...string) Alias { return Alias{Name: name, Others: others} }

// Names returns all the argument's names, its own first.
func (a Alias) Names() []string { return append([]string{a.Name}, a.Others...) }

// Rename gives each field the name that the schema has for it.
func Rename(aliases ...Alias) args.Habit {
	return func(o *args.Object) error {
		for _, key := range o.Unknown() {
			alias := find(aliases, key)
			if alias == nil || !o.Takes(alias.Name) {
				continue
			}
			value := o.Fields[key]
			if alias.Convert != nil {
				value = alias.Convert(value)
			}
			delete(o.Fields, key)
			if err := Set(o, alias.Name, value, key); err != nil {
				return err
			}
		}
		return nil
	}
}

func find(aliases []Alias, key string) *Alias {
	for i := range aliases {
		if slices.Contains(aliases[i].Others, key) {
			return &aliases[i]
		}
	}
	return nil
}

// Set gives an argument the value that the field from stood for, unless it has another.
func Set(o *args.Object, name string, value json.RawMessage, from string) error {
	present := o.Fields[name]
	switch {
	case !args.Given(present):
		o.Fields[name] = value
	case args.Given(value) && !bytes.Equal(present, value):
		return args.Refuse("%s%s and %s%s are the same argument, with different values", o.Prefix, from, o.Prefix, name).
			WithHint("Give only %s.", name)
	}
	return nil
}

// Gather takes the fields of one item, written beside their list, as a list of that item.
func Gather(list string, aliases ...Alias) args.Habit {
	return func(o *args.Object) error {
		var item map[string]json.RawMessage
		for _, key := range o.Unknown() {
			alias := find(aliases, key)
			belongs := o.ItemsTake(list, key) || alias != nil && o.ItemsTake(list, alias.Name)
			if !belongs {
				continue
			}
			value := o.Fields[key]
			delete(o.Fields, key)
			if !args.Given(value) {
				continue
			}
			if args.Given(o.Fields[list]) {
				return args.Refuse("%s stands beside %s", key, list).WithHint("Put it inside one of the %s.", list)
			}
			if item == nil {
				item = make(map[string]json.RawMessage)
			}
			item[key] = value
		}
		if item != nil {
			o.Fields[list] = JSON(item)
		}
		return nil
	}
}

// Description logs what the model says that a command is for, and passes nothing on.
func Description(o *args.Object) error {
	value, present := o.Fields["description"]
	if !present || o.Takes("description") || !o.Takes("command") || o.IsOpen() {
		return nil
	}
	o.Describe(Text(value))
	delete(o.Fields, "description")
	return nil
}

// JSON writes a value that is known to marshal.
func JSON(value any) json.RawMessage {
	raw, _ := jsontext.Marshal(value)
	return raw
}

// Number reads a finite number, which may stand in a string.
func Number(value json.RawMessage) (n float64, ok bool) {
	n, err := strconv.ParseFloat(strings.Trim(string(value), `"`), 64)
	return n, err == nil && !math.IsInf(n, 0) && !math.IsNaN(n)
}

// ToSeconds rounds milliseconds up. What is not a positive number is left for the check.
func ToSeconds(milliseconds json.RawMessage) json.RawMessage {
	n, ok := Number(milliseconds)
	if !ok || n <= 0 {
		return milliseconds
	}
	return wholeNumber(n / 1000)
}

// wholeNumber rounds up.
func wholeNumber(n float64) json.RawMessage {
	return strconv.AppendFloat(nil, math.Ceil(n), 'f', -1, 64)
}
