package tool

import "example.com/loomtools/internal/base/fault"

// Kind classifies a failure. It is itself an error, so that
// errors.Is(err, tool.Denied) tells whether err is an [*Error] of that kind.
type Kind = fault.Kind

// The kinds of failure. More may be added.
const (
	FileNotFound         Kind = fault.FileNotFound
	PathOutsideWorkspace Kind = fault.Outside
	InvalidArguments     Kind = fault.Invalid
	IO                   Kind = fault.IO
	Serialization        Kind = fault.Serialization // a call or a result is not JSON of the right shape
	NotFound             Kind = fault.NotFound      // no such tool or job, or nothing to undo
	Denied               Kind = fault.Denied        // by policy or by permissions
	Conflict             Kind = fault.Conflict      // someone else's work is in the way
	TooLarge             Kind = fault.TooLarge
	Timeout              Kind = fault.Timeout
	Canceled             Kind = fault.Canceled
	Unavailable          Kind = fault.Unavailable // not configured, or a service is down
	Internal             Kind = fault.Internal    // a bug in a tool
)

// Error is a failed call. It has these fields, and these names in JSON:
//
//	Kind    Kind   // "kind"
//	Message string // "message": what went wrong; the Error method returns it
//	Hint    string // "hint": what to try next, if anything
//
// errors.Is(e, e.Kind) holds, and Unwrap returns the error that it was made from.
// WithHint formats the hint, and returns the same error.
type Error = fault.Error

// AsError returns err as an *Error, or nil for nil. Errors of context and io/fs
// get their kinds, as does one that wraps a [Kind]; any other is [IO].
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	return fault.From(err)
}
