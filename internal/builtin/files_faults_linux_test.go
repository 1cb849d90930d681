package builtin_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/loomtools/tool"
)

func TestFilesASwappedSymlinkNeverLeadsOutside(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ swapped, target string }{{"d", "outside"}, {"d/f", "outside/f"}} {
		s := filesNew(t)
		unchanged := s.outside()
		s.write("d/f", "inside\n")
		// The link waits outside the root, where no call can remove it.
		link := s.path("../link")
		filesMust(t, os.Symlink(filepath.Join(s.base, c.target), link))
		var stop atomic.Bool
		var swaps int
		var wg sync.WaitGroup
		wg.Go(func() {
			for !stop.Load() {
				if unix.Renameat2(unix.AT_FDCWD, link, unix.AT_FDCWD, s.path(c.swapped), unix.RENAME_EXCHANGE) == nil {
					swaps++
				}
				// A write may have replaced the link.
				_, here := os.Readlink(s.path(c.swapped))
				if _, there := os.Readlink(link); here != nil && there != nil && os.Remove(link) == nil {
					_ = os.Symlink(filepath.Join(s.base, c.target), link) // the count of swaps would show a failure
				}
			}
		})
		succeeded := 0
		for range 40 {
			for _, call := range append(filesEveryTool("d/f"), append(filesEveryTool("d")[1:3], filesEveryTool(".")[1:3]...)...) {
				out := s.call(call.name, call.args)
				if strings.Contains(out.Text, "SECRET") || !out.OK() && out.Err.Kind == tool.Internal {
					t.Errorf("%s: %s", call.name, out.Text)
				} else if out.OK() {
					succeeded++
				}
			}
		}
		stop.Store(true)
		wg.Wait()
		if unchanged(t); swaps < 10 || succeeded == 0 {
			t.Errorf("there was no race: %d swaps, and %d calls succeeded", swaps, succeeded)
		}
	}
}

// filesSmallDisk returns a tmpfs in a child with a mount namespace of its own.
// In the parent it runs that child, and returns "".
func filesSmallDisk(t *testing.T) string {
	if dir := os.Getenv("FILES_CHILD"); dir != "" {
		if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=512k,nr_inodes=64"); err != nil {
			t.Skipf("cannot mount a tmpfs: %v", err)
		}
		return dir
	}
	child := filesChild(t, filesTempDir(t))
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	out, err := child.CombinedOutput()
	if child.ProcessState == nil || err == nil && strings.Contains(string(out), "--- SKIP") {
		t.Skipf("cannot mount in a namespace: %v %s", err, out)
	}
	if err != nil {
		t.Errorf("%v: %s", err, out)
	}
	return ""
}

// filesFill makes files of a size in dir until the disk is full, then removes spare of them.
func filesFill(t *testing.T, dir string, size, spare int) {
	filesMust(t, os.Mkdir(dir, 0o755))
	name := func(n int) string { return filepath.Join(dir, fmt.Sprint(n)) }
	for n := 0; ; n++ {
		err := os.WriteFile(name(n), make([]byte, size), 0o644)
		if errors.Is(err, unix.ENOSPC) {
			for ; spare > 0; spare-- {
				filesMust(t, os.RemoveAll(name(n-spare)))
			}
			return
		}
		filesMust(t, err)
	}
}

func TestFilesAFullDisk(t *testing.T) {
	t.Parallel()
	disk := filesSmallDisk(t)
	if disk == "" {
		return
	}
	const block = 16 << 10
	padding := strings.Repeat("padding\n", block/8)
	calls := append(filesWrites("d/f"), filesCall{"apply_patch", filesPatch(
		"*** Update File: d/f\n-old\n+new\n*** Update File: g\n*** Move to: new/deep/g\n*** Add File: h\n+h\n")})
	// The state is on the same disk or on another, and what runs out is blocks or inodes.
	for _, states := range []string{disk, filesTempDir(t)} {
		for _, size := range []int{block, 0} {
			for i, c := range calls {
				refusals := 0
				for spare, done := 0, false; !done && !t.Failed(); spare++ {
					t.Run(fmt.Sprint(i, c.name, size, spare), func(t *testing.T) {
						t.Cleanup(func() {
							for _, dir := range []string{disk + "/root", disk + "/fill", states + "/state"} {
								filesMust(t, os.RemoveAll(dir))
							}
						})
						s := filesOpen(t, disk, states+"/state")
						s.write("d/f", "old\n"+padding)
						s.write("g", padding)
						before := filesSnapshot(t, s.root)
						filesFill(t, disk+"/fill", size, spare)
						out := s.call(c.name, c.args)
						if done = out.OK(); !done {
							if refusals++; out.Err.Kind != tool.IO || !strings.Contains(out.Text, "disk is full") || spare > 25 {
								t.Error(out.Text)
							}
							s.isStill(s.root, before)
							filesMust(t, os.RemoveAll(disk+"/fill"))
							s.ok(c.name, c.args)
						}
						for name, entry := range filesSnapshot(t, s.root) {
							if strings.Contains(name, ".") || name == "d/f" && !strings.Contains(entry, " new\n") {
								t.Errorf("%s is %.30q", name, entry)
							}
						}
					})
				}
				if refusals == 0 {
					t.Errorf("%s never met a full disk", c.name)
				}
			}
		}
	}
}

func TestFilesADiskRemountedReadOnly(t *testing.T) {
	disk := filesSmallDisk(t)
	if disk == "" {
		return
	}
	s := filesOpen(t, disk, filesTempDir(t))
	s.write("f", "old\n")
	filesMust(t, unix.Mount("", disk, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	for _, c := range append(filesWrites("f"), filesCall{"apply_patch", filesPatch("*** Delete File: f\n*** Add File: d/f\n")}) {
		s.refused(tool.Denied, c.name, c.args)
	}
	filesMust(t, unix.Mount("", disk, "", unix.MS_REMOUNT, ""))
	s.ok("edit_file", filesEdit("f", "old", "new"))
}
