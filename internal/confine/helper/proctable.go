package helper

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// process is an entry of the process table.
type process struct{ pid, parent, group int }

// descendants lists those of this process, each before its children: a shell that
// saw its child die first would go on to its next command. The spared children
// and their descendants are left out.
func descendants(spared map[int]bool) []process { return descendantsOf(os.Getpid(), spared) }

func descendantsOf(ancestor int, spared map[int]bool) (found []process) {
	children := make(map[int][]process)
	for _, p := range processTable() {
		children[p.parent] = append(children[p.parent], p)
	}
	seen := make(map[int]bool)
	for todo := children[ancestor]; len(todo) > 0; todo = todo[1:] {
		if p := todo[0]; !seen[p.pid] && !spared[p.pid] {
			seen[p.pid] = true
			found = append(found, p)
			todo = append(todo, children[p.pid]...)
		}
	}
	return found
}

// killDescendants kills until a look finds no process that is new.
func killDescendants(spared map[int]bool) {
	killed := make(map[int]bool)
	deadline := time.Now().Add(KillDelay)
	for again := true; again && time.Now().Before(deadline); {
		again = false
		for _, p := range descendants(spared) {
			if pid := p.pid; !killed[pid] {
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may have exited
				killed[pid] = true
				again = true
			}
		}
	}
}

// SocketsBelow returns the inodes of the sockets that a process's descendants have
// open, where /proc shows them.
func SocketsBelow(ancestor int) (inodes []uint64) {
	for _, p := range descendantsOf(ancestor, nil) {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.pid))
		for _, link := range links {
			target, _ := os.Readlink(link)
			var inode uint64
			if _, err := fmt.Sscanf(target, "socket:[%d]", &inode); err == nil {
				inodes = append(inodes, inode)
			}
		}
	}
	return inodes
}
