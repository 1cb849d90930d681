// Package fault is the error type of the engines. It lets them classify a
// failure and suggest a next step without importing the tool package.
package fault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"syscall"
)

// Kind classifies a failure. The tool package documents each value.
type Kind string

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
	Kind    Kind
	Message string
	Hint    string
	Cause   error
}

// New formats an error. A %w operand becomes its cause.
func New(kind Kind, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Kind: kind, Message: err.Error(), Cause: errors.Unwrap(err)}
}

// WithHint sets what to try next, and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + "\n" + e.Hint
}

func (e *Error) Unwrap() error { return e.Cause }

// Is lets callers of the public packages test for a tool.Kind, which is a string
// type that cannot be named here.
func (e *Error) Is(target error) bool {
	kind := reflect.ValueOf(target)
	return kind.Kind() == reflect.String && kind.String() == string(e.Kind)
}

// From classifies any non-nil error.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	e := &Error{Kind: IO, Message: err.Error(), Cause: err}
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
