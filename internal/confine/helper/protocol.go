package helper

import (
	"strings"
	"syscall"

	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

// initRequest is what the caller asks of the init, which answers each.
type initRequest struct {
	Op initOp
	// View is the one that a guard or a runner is for.
	View    int          `json:",omitempty"`
	Plan    *plan.Plan   `json:",omitempty"`
	Guards  []plan.Guard `json:",omitempty"`
	PID     int          `json:",omitempty"`
	Address string       `json:",omitempty"`
	Target  string       `json:",omitempty"`
}

type initOp int

const (
	opSetUp    initOp = iota + 1 // apply Plan
	opGuard                      // mount Guards
	opSpawn                      // start a runner on the socket that comes along
	opKill                       // kill the runner PID
	opListen                     // hand over a socket that listens on Address
	opDial                       // hand over a socket connected to Address
	opNewView                    // apply Plan beside the earlier ones
	opDropView                   // forget View
	opOverlay                    // hand over a handle on the overlay at Target
)

type initReply struct {
	Error string `json:",omitempty"`
	// Failed lists the caches that could not be overlaid.
	Failed []string `json:",omitempty"`
	// View is the number of a new one.
	View int `json:",omitempty"`
	// PID is a new runner's, as the init sees it.
	PID int `json:",omitempty"`
}

// runnerSetup is a runner's first request. The answer brings what kernel.Supervise returns.
type runnerSetup struct {
	Mode       policy.Mode
	Supervised bool
}

// runnerRequest sets a runner up, starts a command, or signals or stops the one that runs.
type runnerRequest struct {
	Setup *runnerSetup `json:",omitempty"`
	Stop  bool         `json:",omitempty"`
	// Signal is for the command's program, or with ToGroup for its process group.
	Signal  syscall.Signal `json:",omitempty"`
	ToGroup bool           `json:",omitempty"`
	// Args and Env are joined by NULs, since JSON would spoil what is not UTF-8.
	// A runner keeps the last Env that it was sent.
	Args, Env, Dir []byte `json:",omitempty"`
	// Files says which of stdin, stdout and stderr come with the message.
	Files [3]bool `json:",omitzero"`
	// Extra holds the numbers that the command has for the descriptors which come after those.
	Extra    []int    `json:",omitempty"`
	Terminal bool     `json:",omitempty"`
	Console  *Console `json:",omitempty"`
}

// runnerEvent is what a runner reports. For each command it sends one for the
// start, one for the program's exit and, unless that one says Alone, one when the
// last process has gone.
type runnerEvent struct {
	// Error says why the command did not start. Nothing follows it.
	Error  string             `json:",omitempty"`
	Status syscall.WaitStatus `json:",omitempty"`
	// Suspended comes any number of times before the exit: the program has been stopped.
	Suspended bool `json:",omitempty"`
	// Alone means that the command has no process left.
	Alone bool `json:",omitempty"`
}

func pack(values []string) []byte { return []byte(strings.Join(values, "\x00") + "\x00") }

func unpack(packed []byte) []string {
	return strings.Split(strings.TrimSuffix(string(packed), "\x00"), "\x00")
}
