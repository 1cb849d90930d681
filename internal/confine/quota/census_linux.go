package quota

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/gitdir"
)

// CanMeasureProcesses says that memory and processes can be limited on this system.
const CanMeasureProcesses = true

// process is one look at a process.
type process struct {
	pid, parent int
	innerPID    int // in its own namespace
	threads     int
	memory      int64 // what cannot be dropped and read again from a file
}

// census sorts the machine's processes by command. A process never leaves its
// runner's tree or enters it, so each stranger is looked at only once.
type census struct {
	// runners holds each process's runner, or 0.
	runners map[int]int
}

// fields reads a file of "name value" lines.
type fields string

func procFile(pid int, name string) fields {
	return fields("\n" + gitdir.ReadSmall("/proc/"+strconv.Itoa(pid)+"/"+name))
}

func (f fields) words(name string) []string {
	_, rest, _ := strings.Cut(string(f), "\n"+name)
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line)
}

// sum adds the first number of each named line.
func (f fields) sum(names ...string) (total int64) {
	for _, name := range names {
		if words := f.words(name); len(words) > 0 {
			n, _ := strconv.ParseInt(words[0], 10, 64)
			total += n
		}
	}
	return total
}

func look(pid int) (p process, exists bool) {
	status := procFile(pid, "status")
	p = process{
		pid:      pid,
		innerPID: pid,
		parent:   int(status.sum("PPid:")),
		threads:  int(status.sum("Threads:")),
		memory:   status.sum("RssAnon:", "RssShmem:", "VmSwap:") << 10,
	}
	if ids := status.words("NSpid:"); len(ids) > 0 {
		p.innerPID, _ = strconv.Atoi(ids[len(ids)-1])
	}
	return p, p.threads > 0
}

func numbersIn(dir string) (numbers []int) {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(-1)
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// take returns the processes of each command, and fills in its runner's id.
func (s *census) take(commands []*Command) map[*Command][]process {
	known := s.runners
	s.runners = make(map[int]int, len(known))
	looked := make(map[int]process)
	pids := numbersIn("/proc")
	for _, pid := range pids {
		runner, isKnown := known[pid]
		if isKnown && runner == 0 {
			s.runners[pid] = 0
		} else if p, exists := look(pid); exists {
			looked[pid] = p
		}
	}
	members := make(map[*Command][]process)
	for _, pid := range pids {
		runner := s.runnerOf(pid, looked)
		if runner == 0 {
			continue
		}
		top := looked[runner]
		i := slices.IndexFunc(commands, func(c *Command) bool { return c.Init == top.parent && c.Runner == top.innerPID })
		switch {
		case i < 0:
		case pid != runner:
			members[commands[i]] = append(members[commands[i]], looked[pid])
		case commands[i].pid == 0:
			commands[i].pid = runner
		}
	}
	return members
}

// runnerOf returns the ancestor that is a grandchild of this process, or 0.
func (s *census) runnerOf(pid int, looked map[int]process) int {
	self := os.Getpid()
	var line []int
	for at := pid; len(line) <= len(looked); {
		runner, isSettled := s.runners[at]
		p, isLooked := looked[at]
		switch {
		case isSettled:
		case at == 0 || at == self:
		case !isLooked: // it has just exited, and the next census finds the new parent
			return 0
		case p.parent == self: // an init, which must be looked at each time
			return 0
		case looked[p.parent].parent == self:
			runner = at
			line = append(line, at)
		default:
			line = append(line, at)
			at = p.parent
			continue
		}
		for _, descendant := range line {
			s.runners[descendant] = runner
		}
		return runner
	}
	return 0
}

// proportionalMemory divides each shared page among the processes that have it.
func proportionalMemory(processes []process) (total int64) {
	for _, p := range processes {
		rollup := procFile(p.pid, "smaps_rollup")
		if len(rollup.words("Pss_Anon:")) == 0 { // it is not dumpable
			total += p.memory
		}
		total += rollup.sum("Pss_Anon:", "Pss_Shmem:", "SwapPss:") << 10
	}
	return total
}

// bytesWritten includes what the children wrote that have been waited for. It reads the
// youngest first, so that a child that ends meanwhile is found in its parent's count.
func bytesWritten(processes []process) (total int64) {
	for _, p := range slices.Backward(processes) {
		total += procFile(p.pid, "io").sum("write_bytes:")
	}
	return total
}

// unlistedTemp returns the temporary space that a walk does not find: files that are
// open and have no name, and a private /dev/shm.
func unlistedTemp(commands []*Command, members map[*Command][]process) (total int64) {
	type file struct{ device, inode uint64 }
	counted := make(map[file]bool)
	isNew := func(st *unix.Stat_t) bool {
		was := counted[file{st.Dev, st.Ino}]
		counted[file{st.Dev, st.Ino}] = true
		return !was
	}
	var st unix.Stat_t
	if unix.Stat("/dev/shm", &st) == nil {
		isNew(&st) // the host's holds other programs' files
	}
	for _, c := range commands {
		// The init shows it also when the command has no process yet, or none left.
		shm := "/proc/" + strconv.Itoa(c.Init) + "/root/dev/shm"
		var fs unix.Statfs_t
		if unix.Stat(shm, &st) == nil && isNew(&st) && unix.Statfs(shm, &fs) == nil {
			total += int64(fs.Blocks-fs.Bfree) * fs.Bsize
		}
		for _, p := range members[c] {
			dir := "/proc/" + strconv.Itoa(p.pid)
			for _, fd := range numbersIn(dir + "/fd") {
				link := dir + "/fd/" + strconv.Itoa(fd)
				target, _ := os.Readlink(link)
				if strings.Contains(target, "/tmp/") && unix.Stat(link, &st) == nil && st.Nlink == 0 && isNew(&st) {
					total += spaceOf(&st)
				}
			}
		}
	}
	return total
}
