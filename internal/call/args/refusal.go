package args

import (
	"fmt"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/words"
)

// Refusal says why arguments are refused. The registry turns it into a tool.Error,
// which cannot be named here since package tool imports this one.
type Refusal struct {
	Message, Hint string
	// TooLarge means that the arguments were not even read.
	TooLarge bool
}

func (r *Refusal) Error() string { return r.Message }

// Refuse formats a refusal.
func Refuse(format string, operands ...any) *Refusal {
	return &Refusal{Message: words.OneLine(fmt.Sprintf(format, operands...))}
}

// WithHint sets what to try next, and returns r.
func (r *Refusal) WithHint(format string, operands ...any) *Refusal {
	r.Hint = fmt.Sprintf(format, operands...)
	return r
}

// TooLarge refuses a call over jsontext.MaxCall.
func TooLarge() *Refusal {
	refusal := Refuse("The call is larger than %s", words.Size(jsontext.MaxCall))
	refusal.TooLarge = true
	return refusal.WithHint("Send it in parts.")
}

// TooManyValues refuses a call over jsontext.MaxValues.
func TooManyValues() *Refusal {
	refusal := Refuse("The call's lists and objects hold more than %d values", jsontext.MaxValues)
	refusal.TooLarge = true
	return refusal.WithHint("Send it in parts.")
}

// TooDeep refuses arguments that are nested beyond jsontext.MaxDepth.
func TooDeep() *Refusal {
	return Refuse("The arguments are nested more than %d deep", jsontext.MaxDepth).WithHint("Flatten them.")
}

// TakenName is the cause of the error that refuses a second tool of one name.
type TakenName string

func (n TakenName) Error() string { return fmt.Sprintf("The tool name %q is taken", string(n)) }
