// Package fault makes errors for the engines. There is one error type, tool.Error;
// these are short ways to build and inspect it.
package fault

import (
	"errors"
	"fmt"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/args"
	"example.com/loomtools/tool"
)

type (
	// Error is a classified failure.
	Error = tool.Error
	// Kind classifies a failure.
	Kind = tool.Kind
	// TakenName is the cause of the error that refuses a second tool of one name.
	TakenName = args.TakenName
)

// The kinds of failure.
const (
	FileNotFound  = tool.FileNotFound
	Outside       = tool.PathOutsideWorkspace
	Invalid       = tool.InvalidArguments
	IO            = tool.IO
	Serialization = tool.Serialization
	NotFound      = tool.NotFound
	Denied        = tool.Denied
	Conflict      = tool.Conflict
	TooLarge      = tool.TooLarge
	Timeout       = tool.Timeout
	Canceled      = tool.Canceled
	Unavailable   = tool.Unavailable
	Internal      = tool.Internal
)

// New formats an error. A %w operand becomes its cause. The message is one line, so
// that no name in it can pass for more.
func New(kind Kind, format string, operands ...any) *Error {
	err := fmt.Errorf(format, operands...)
	e := From(err) // which makes a new one, with err as its cause
	e.Kind = kind
	e.Message = words.OneLine(err.Error())
	e.Hint = ""
	return e
}

// From classifies any non-nil error. What was wrapped around an *Error stays in
// the message.
func From(err error) *Error { return tool.AsError(err) }

// Is reports whether err is a failure of the given kind.
func Is(err error, kind Kind) bool {
	return err != nil && From(err).Kind == kind
}

// Prefix puts context, such as a file name, before the message of err.
func Prefix(context string, err error) *Error {
	e := *From(err)
	e.Message = words.OneLine(context) + ": " + e.Message
	return &e
}

// Text returns the message of a non-nil error, and its hint on a second line.
func Text(err error) string {
	e := From(err)
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + "\n" + e.Hint
}

// Spell makes the hint of err part of its text. The public packages that do not
// return a *tool.Error use it, since their callers only print an error.
func Spell(err error) error {
	if known, ok := errors.AsType[*Error](err); !ok || known.Hint == "" {
		return err
	}
	return spelled{From(err)}
}

type spelled struct{ inner *Error }

func (s spelled) Error() string { return Text(s.inner) }
func (s spelled) Unwrap() error { return s.inner }
