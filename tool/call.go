package tool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/words"
)

// Call asks for a tool to be run.
type Call struct {
	// ID comes back in the outcome.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is a JSON object, or a JSON string that holds one, or empty.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Err is set if the call could not be read. It becomes the outcome, so that a
	// bad call keeps its place in a batch.
	Err error `json:"-"`
	// Form is set by package modelapi for a call that is not an ordinary function
	// call. It comes back in the outcome, which is then answered in kind.
	Form string `json:"-"`

	numericID bool
}

// UnmarshalJSON also accepts a number as the id, which the outcome repeats.
func (c *Call) UnmarshalJSON(data []byte) error {
	var fields struct {
		ID        json.RawMessage `json:"id"`
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
		// Ignoring these would run the call with no arguments.
		Args, Input, Parameters json.RawMessage
	}
	err := json.Unmarshal(data, &fields)
	if err == nil && fields.Arguments == nil && len(fields.Args)+len(fields.Input)+len(fields.Parameters) > 0 {
		err = errors.New(`the arguments go in "arguments"`)
	}
	*c = Call{Name: fields.Name, Arguments: fields.Arguments}
	if len(fields.ID) > 0 && json.Unmarshal(fields.ID, &c.ID) != nil {
		if json.Unmarshal(fields.ID, new(json.Number)) != nil {
			return errors.New("id must be a string or a number")
		}
		c.ID, c.numericID = string(fields.ID), true
	}
	return err
}

// Outcome is the answer to a call.
type Outcome struct {
	ID, Name string
	// Result is the tool's [Result.Value], or nil if Err is set.
	Result any
	Err    *Error
	// Text is for the model, whether the call failed or not.
	Text   string
	Images []Image
	// Notes are the remarks that Text ends with, each without its brackets.
	Notes []string
	// Form is the call's.
	Form string

	numericID bool
}

// OK reports whether the call succeeded.
func (o Outcome) OK() bool { return o.Err == nil }

// Decode stores the result in v as encoding/json would, or returns Err.
func (o Outcome) Decode(v any) error {
	if o.Err != nil {
		return o.Err
	}
	data, err := json.Marshal(o.Result)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

// MarshalJSON writes id, name, ok, result or error, and text. A result that
// cannot be marshalled becomes a [Serialization] error.
func (o Outcome) MarshalJSON() ([]byte, error) {
	fields := struct {
		ID     any    `json:"id"`
		Name   string `json:"name"`
		OK     bool   `json:"ok"`
		Result any    `json:"result,omitempty"`
		Err    *Error `json:"error,omitempty"`
		Text   string `json:"text"`
	}{o.ID, o.Name, o.OK(), o.Result, o.Err, o.Text}
	if o.numericID {
		fields.ID = json.Number(o.ID)
	}
	if fields.OK && o.Result == nil {
		fields.Result = struct{}{}
	}
	data, err := jsontext.Marshal(fields)
	if err != nil {
		fields.OK = false
		fields.Result = nil
		fields.Err = unserializable(err)
		fields.Text = errorText(fields.Err)
		return jsontext.Marshal(fields)
	}
	return data, nil
}

// UnmarshalJSON reads what MarshalJSON writes. Result is then a json.RawMessage.
func (o *Outcome) UnmarshalJSON(data []byte) error {
	var call Call
	var fields struct {
		OK     bool
		Result json.RawMessage
		Error  *Error
		Text   string
	}
	if err := errors.Join(call.UnmarshalJSON(data), json.Unmarshal(data, &fields)); err != nil {
		return err
	}
	if fields.OK != (fields.Error == nil) {
		return errors.New(`not an outcome: it needs "ok":true or an error`)
	}
	*o = Outcome{ID: call.ID, Name: call.Name, Err: fields.Error, Text: fields.Text, numericID: call.numericID}
	if fields.OK {
		o.Result = fields.Result
	}
	return nil
}

func unserializable(err error) *Error {
	return &Error{Kind: Serialization, Message: "The tool ran, but its result is not JSON: " + err.Error(), cause: err}
}

func errorText(e *Error) string { return strings.TrimSpace("Error: " + e.Message + "\n" + e.Hint) }

// describe writes a value as plain text.
func describe(value any) (string, error) {
	data, err := jsontext.Marshal(value)
	if err != nil {
		return "", err
	}
	return cmp.Or(jsontext.Plain(data), "Done."), nil
}

// fit is the last resort for a tool that overruns its budget. It keeps the end,
// where the notes are.
func fit(text string, limit int) string {
	if !utf8.ValidString(text) { // which is much the quicker check
		text = strings.ToValidUTF8(text, "\ufffd")
	}
	if len(text) <= limit || utf8.RuneCountInString(text) <= limit {
		return text
	}
	const markerRoom = 70
	room := max(limit-markerRoom, 0)
	head := words.FirstRunes(text, room*2/3)
	tail := words.Tail(text, room/3)
	omitted := utf8.RuneCountInString(text[len(head) : len(text)-len(tail)])
	marker := fmt.Sprintf("\n[… %d characters omitted; ask for less at a time …]\n", omitted)
	return words.FirstRunes(head+marker+tail, limit)
}
