package tool

import (
	"errors"

	"example.com/loomtools/internal/base/fault"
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
	if e, ok := errors.AsType[*Error](err); ok && error(e) == err { //nolint:errorlint // is it wrapped?
		return e
	} else if ok {
		return &Error{Kind: e.Kind, Message: err.Error(), Hint: e.Hint, cause: err}
	}
	if kind, ok := errors.AsType[Kind](err); ok {
		return &Error{Kind: kind, Message: err.Error(), cause: err}
	}
	f := fault.From(err)
	return &Error{Kind: Kind(f.Kind), Message: f.Message, Hint: f.Hint, cause: err}
}
