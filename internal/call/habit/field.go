package habit

import (
	"encoding/json"
	"strings"

	"example.com/loomtools/internal/call/args"
)

// On takes a field that the schema lacks out of the arguments, and passes its value to
// use unless it is null.
func On(name string, use func(o *args.Object, value json.RawMessage) error) args.Habit {
	return func(o *args.Object) error {
		value, present := o.Fields[name]
		if !present || o.Takes(name) {
			return nil
		}
		delete(o.Fields, name)
		if !args.Given(value) {
			return nil
		}
		return use(o, value)
	}
}

// Ignore drops fields that change nothing here.
func Ignore(names ...string) args.Habit {
	return func(o *args.Object) error {
		for _, name := range names {
			if !o.Takes(name) {
				delete(o.Fields, name)
			}
		}
		return nil
	}
}

// IgnoreAloud drops a field, and tells the model why if it asked for anything with it.
func IgnoreAloud(name, why string) args.Habit {
	return On(name, func(o *args.Object, value json.RawMessage) error {
		switch string(value) {
		case "false", `""`, "[]":
		default:
			o.Note("%s was ignored: %s", name, why)
		}
		return nil
	})
}

// OnlyFalse drops a switch that is off. One that is on is refused, since the call would do
// something else than the model meant.
func OnlyFalse(name, hint string) args.Habit {
	return On(name, func(_ *args.Object, value json.RawMessage) error {
		if IsTrue(value) {
			return args.Refuse("%s can only be false", name).WithHint("%s", hint)
		}
		return nil
	})
}

// BareTimeout takes timeout, which some agents count in seconds and others in
// milliseconds. Nobody asks for less than a second, or may have more than 300.
func BareTimeout() args.Habit {
	return On("timeout", func(o *args.Object, value json.RawMessage) error {
		switch n, _ := Number(value); {
		case n >= 1000:
			value = ToSeconds(value)
			o.Note("timeout was taken as milliseconds; timeout_secs is exact.")
		case n > 0:
			value = wholeNumber(n)
			o.Note("timeout was taken as seconds; timeout_secs is exact.")
		}
		return Set(o, "timeout_secs", value, "timeout")
	})
}

// Text reads a string. Any other value gives "".
func Text(value json.RawMessage) (text string) {
	_ = json.Unmarshal(value, &text)
	return text
}

// IsTrue reads a boolean, which may stand in a string.
func IsTrue(value json.RawMessage) bool {
	return strings.EqualFold(strings.Trim(string(value), `"`), "true")
}

// Decode reads a list or an object, which may stand in a string, and reports whether it could.
func Decode(value json.RawMessage, into any) bool {
	if text := Text(value); text != "" {
		value = json.RawMessage(text)
	}
	return json.Unmarshal(value, into) == nil
}

// Strings reads a list of strings, or one string as a list of one.
func Strings(value json.RawMessage) (list []string, ok bool) {
	if Decode(value, &list) {
		return list, true
	}
	var one string
	return []string{Text(value)}, json.Unmarshal(value, &one) == nil
}
