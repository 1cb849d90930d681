// Package fault is the one error type. It lies below every other package, so that
// an engine can classify a failure and suggest a next step. Package tool gives it
// its public name.
package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// Kind classifies a failure. The tool package documents each value.
type Kind string

func (k Kind) Error() string { return string(k) }

// The kinds of failure.
const (
	FileNotFound  Kind = "file_not_found"
	Outside       Kind = "path_outside_workspace"
	Invalid       Kind = "invalid_arguments"
	IO            Kind = "io"
	Serialization Kind = "serialization"
	NotFound      Kind = "not_found"
	Denied        Kind = "denied"
	Conflict      Kind = "conflict"
	TooLarge      Kind = "too_large"
	Timeout       Kind = "timeout"
	Canceled      Kind = "canceled"
	Unavailable   Kind = "unavailable"
	Internal      Kind = "internal"
)

// Error is a classified failure.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	// Hint says what to try next.
	Hint string `json:"hint,omitempty"`

	cause error
}

// New formats an error. A %w operand becomes its cause.
func New(kind Kind, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Kind: kind, Message: err.Error(), cause: errors.Unwrap(err)}
}

// WithHint sets what to try next, and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Error returns the message, without the hint.
func (e *Error) Error() string { return e.Message }

// Unwrap returns the error that e was made from, if any.
func (e *Error) Unwrap() error { return e.cause }

// Is reports whether target is e's kind.
func (e *Error) Is(target error) bool { return target == error(e.Kind) }

// From classifies any non-nil error. What was wrapped around an *Error stays in
// the message.
func From(err error) *Error {
	if s, ok := err.(spelled); ok { //nolint:errorlint // only this wrapper adds no context
		return s.inner
	}
	if known, ok := errors.AsType[*Error](err); ok {
		if error(known) == err { //nolint:errorlint // is it wrapped?
			return known
		}
		return &Error{Kind: known.Kind, Message: err.Error(), Hint: known.Hint, cause: err}
	}
	e := &Error{Kind: IO, Message: err.Error(), cause: err}
	if kind, ok := errors.AsType[Kind](err); ok {
		e.Kind = kind
		return e
	}
	switch {
	case errors.Is(err, context.Canceled):
		e.Kind, e.Message = Canceled, "The call was canceled"
	case errors.Is(err, context.DeadlineExceeded):
		e.Kind, e.Message = Timeout, "The call ran out of time"
	case errors.Is(err, fs.ErrNotExist):
		e.Kind = FileNotFound
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		e.Kind, e.Hint = Denied, "Check the permissions of the file and of its directory."
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		e.Hint = "The disk is full. Free some space, then try again."
	case errors.Is(err, syscall.ENAMETOOLONG):
		e.Kind, e.Hint = Invalid, "Use a shorter name."
	}
	return e
}

// Is reports whether err is a failure of the given kind.
func Is(err error, kind Kind) bool {
	return err != nil && From(err).Kind == kind
}

// Prefix puts context, such as a file name, before the message of err.
func Prefix(context string, err error) *Error {
	e := *From(err)
	e.Message = context + ": " + e.Message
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
