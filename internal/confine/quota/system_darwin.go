package quota

// CanMeasureProcesses is false: without cgo, macOS tells no process's memory.
const CanMeasureProcesses = false

// PrepareHelper does nothing.
func PrepareHelper(bool) {}

// LeaveHeadroom does nothing.
func LeaveHeadroom(int, bool) {}

// UsesCgroups returns false.
func UsesCgroups() bool { return false }

type (
	process struct {
		threads int
		memory  int64
	}
	census struct{}
	cgroup struct{}
)

func (*census) take([]*Command) map[*Command][]process      { return nil }
func proportionalMemory([]process) int64                    { return 0 }
func bytesWritten([]process) int64                          { return 0 }
func unlistedTemp([]*Command, map[*Command][]process) int64 { return 0 }
func delegated() string                                     { return "" }
func newCgroup(string, int, Limits) *cgroup                 { return nil }
func (*cgroup) count(string, string) int64                  { return 0 }
func (*cgroup) remove()                                     {}
