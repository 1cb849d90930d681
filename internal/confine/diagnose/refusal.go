// Package diagnose tells the reader of a command's output which rule it met.
package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

// Kind says which rule refused something.
type Kind int

// The kinds of refusal.
const (
	// Other is a plain note.
	Other Kind = iota
	// Write is lifted by --allow-write.
	Write
	// Read is lifted by --allow-read.
	Read
	// Net is lifted by --allow-net.
	Net
	// Env is lifted by --pass-env.
	Env
	// Git concerns a repository's hooks or configuration.
	Git
	// Credential concerns a hidden credential.
	Credential
)

// Refusal is something that the sandbox kept a command from doing.
type Refusal struct {
	Kind Kind
	// Target is the exact path, the host with its port if that is known, the
	// variable or the git setting.
	Target string
	// Grant is the argument of the flag that would lift the refusal, or "".
	Grant string
	// Text tells the model all that, in a sentence or two.
	Text string

	// cause, if set, is shared by refusals of which one tells enough.
	cause string
}

func (r Refusal) causedBy(cause string) Refusal {
	r.cause = cause
	return r
}

// sameCause reports whether the second refusal would tell nothing new.
func (r Refusal) sameCause(other Refusal) bool {
	cause := cmp.Or(r.cause, r.Grant, r.Text)
	return r.Kind == other.Kind && cause == cmp.Or(other.cause, other.Grant, other.Text)
}

const (
	maxKept = 64
	maxTold = 8
)

// Record holds refusals, one for each cause. It is safe for concurrent use.
type Record struct {
	mu       sync.Mutex
	refusals []Refusal
	told     int // how many of them Untold has returned
}

// Add keeps a refusal, unless one with the same cause is waiting to be told.
func (r *Record) Add(refusal Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.refusals[r.told:], refusal.sameCause) {
		return
	}
	if len(r.refusals) == maxKept && r.told > 0 {
		r.refusals = slices.Delete(r.refusals, 0, 1)
		r.told--
	}
	if len(r.refusals) < maxKept {
		r.refusals = append(r.refusals, refusal)
	}
}

// All returns the refusals, told or not.
func (r *Record) All() []Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.refusals)
}

// Untold returns the refusals that it has not returned before.
func (r *Record) Untold() []Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	untold := slices.Clone(r.refusals[r.told:])
	r.told = len(r.refusals)
	return untold
}

// Lines returns the texts of the first few refusals, and counts the rest.
func Lines(refusals []Refusal) (lines []string) {
	for _, refusal := range refusals[:min(len(refusals), maxTold)] {
		lines = append(lines, refusal.Text)
	}
	if more := len(refusals) - maxTold; more > 0 {
		lines = append(lines, fmt.Sprintf("At least %d more refusals are not shown.", more))
	}
	return lines
}
