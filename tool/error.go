package tool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/args"
)

// Kind classifies a failure. It is itself an error, so that
// errors.Is(err, tool.Denied) tells whether err is an [*Error] of that kind.
type Kind string

// The kinds of failure. More may be added.
const (
	FileNotFound         Kind = "file_not_found"
	PathOutsideWorkspace Kind = "path_outside_workspace"
	InvalidArguments     Kind = "invalid_arguments"
	IO                   Kind = "io"
	Serialization        Kind = "serialization" // a call or a result is not JSON of the right shape
	NotFound             Kind = "not_found"     // no such tool or job, or nothing to undo
	Denied               Kind = "denied"        // by policy or by permissions
	Conflict             Kind = "conflict"      // someone else's work is in the way
	TooLarge             Kind = "too_large"
	Timeout              Kind = "timeout"
	Canceled             Kind = "canceled"
	Unavailable          Kind = "unavailable" // not configured, or a service is down
	Internal             Kind = "internal"    // a bug in a tool
)

func (k Kind) Error() string { return string(k) }

// Error is a failed call.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	// Hint says what to try next.
	Hint string `json:"hint,omitempty"`

	cause error
}

func (e *Error) Error() string { return e.Message }

// WithHint formats what to try next, and returns e.
func (e *Error) WithHint(format string, operands ...any) *Error {
	e.Hint = fmt.Sprintf(format, operands...)
	return e
}

// Unwrap returns the error that [AsError] made e from, if any.
func (e *Error) Unwrap() error { return e.cause }

// Is reports whether target is e's [Kind].
func (e *Error) Is(target error) bool { return target == error(e.Kind) }

// AsError returns err as an *Error, or nil for nil. Errors of context and io/fs
// get their kinds, as does one that wraps a [Kind]; any other is [IO].
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*Error](err); ok {
		if error(known) == err { //nolint:errorlint // is it wrapped?
			return known
		}
		// The wrapper's text keeps its context. A hint that it repeats is said once.
		message := strings.TrimSuffix(err.Error(), "\n"+known.Hint)
		return &Error{Kind: known.Kind, Message: message, Hint: known.Hint, cause: err}
	}
	e := &Error{Kind: IO, Message: err.Error(), cause: err}
	_, namesAFile := errors.AsType[*fs.PathError](err)
	if _, fromSystem := errors.AsType[syscall.Errno](err); namesAFile || fromSystem {
		e.Message = words.OneLine(e.Message)
	}
	if kind, ok := errors.AsType[Kind](err); ok {
		e.Kind = kind
		return e
	}
	if refusal, ok := errors.AsType[*args.Refusal](err); ok {
		e.Kind, e.Hint = InvalidArguments, refusal.Hint
		if refusal.TooLarge {
			e.Kind = TooLarge
		}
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
		e.Kind, e.Hint = InvalidArguments, "Use a shorter name."
	}
	return e
}
