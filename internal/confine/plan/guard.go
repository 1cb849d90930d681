package plan

// Guard is a mount over one path. Unlike the mounts of a plan, guards are checked
// before each command, since one goes silently when the host replaces the file.
type Guard struct {
	Kind GuardKind
	// Path is bytes, since JSON would spoil what is not UTF-8.
	Path []byte
}

// GuardKind is ordered from the weakest to the strongest.
type GuardKind int

// The kinds of guard.
const (
	Pinned   GuardKind = iota // cannot be renamed or removed
	ReadOnly                  // nor changed
	Blank                     // looks empty
	Refused                   // cannot be opened
)
