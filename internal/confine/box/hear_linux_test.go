package box

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/writes"
	"example.com/loomtools/internal/testkit"
)

// ears lists what it hears, with paths relative to a fixture's directory.
type ears struct {
	dir    string
	before func(writes.Event)

	mu    sync.Mutex
	heard []string
}

func (e *ears) Before(event writes.Event) {
	if e.before != nil {
		e.before(event)
	}
	names := [...]string{"", "write", "create", "remove", "rename", "rename-new", "exchange", "link", "metadata"}
	line := fmt.Sprint(names[event.Op], " ", event.Path, " ", event.To)
	e.add(strings.TrimSpace(strings.ReplaceAll(line, e.dir+"/", "")))
}

func (e *ears) Unheard() { e.add("unheard") }

func (e *ears) add(line string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.heard = append(e.heard, line)
}

func (e *ears) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Join(slices.Compact(slices.Clone(e.heard)), "; ")
}

func (f *fixture) startHeard(e *ears, script string) *Process {
	f.Helper()
	e.dir = f.dir
	p, err := f.sandbox().Start(f.Context(), Command{Args: []string{"bash", "-ec", script}, Writes: e})
	must(f.T, err)
	return p
}

func (f *fixture) hear(e *ears, script string) string {
	f.Helper()
	p := f.startHeard(e, script)
	f.await(p.Done())
	if code, _ := p.Wait(); code != 0 {
		f.Errorf("%s: exit %d", script, code)
	}
	return e.String()
}

func python(program string) string {
	return "python3 -IBS -c 'import ctypes, os; libc = ctypes.CDLL(None)\n" + program + "'"
}

func TestWritesAreHeard(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		needProgram(f.T, "python3")
		allowWrite("out")(f)
		f.host("mkdir -p .git d/e; ln -s d/e dirlink; ln -s $PWD/file link; ln -s d/absent dangling")
		if !f.sandbox().Hears(f.Context()) {
			f.Fatal("it does not hear")
		}
		for _, c := range [][2]string{
			{"cat file; ls; mkdir -p d; rm -f absent; echo >/dev/null; echo >$TMPDIR/f; rm $TMPDIR/f", ""},
			{"echo x >>file; cd d; echo >../d/./e/new", "write ws/file; write ws/d/e/new"},
			{"echo >link; echo >dangling; echo >dirlink/../up", "write ws/file; write ws/d/absent; write ws/d/up"},
			{"exec 5<file; echo >/dev/fd/5; echo >/proc/self/cwd/own", "write ws/file; write ws/own"},
			{"echo >../out/file; (echo >~/note) 2>/dev/null || true", "write out/file"},
			{"mkdir m; ln -s x m/s; ln file m/h", "create ws/m; create ws/m/s; link ws/file ws/m/h"},
			{"rm m/s; rm -r m/", "remove ws/m/s; remove ws/m/h; remove ws/m"},
			{"chmod 600 link; chown -h $UID link", "metadata ws/file; metadata ws/link"},
			{python(`os.rename("own", "link"); os.truncate("link", 0)`), "rename ws/own ws/link; write ws/link"},
			{python(`os.fchmod(os.open("file", os.O_RDONLY), 0o644)`), "metadata ws/file"},
			{python(`os.open("x", os.O_CREAT | os.O_EXCL, dir_fd=os.open("d", 0))`), "create ws/d/x"},
			{python(`libc.renameat2(-100, b"file", -100, b"link", 2)`), "exchange ws/file ws/link"},
			{python(`libc.syscall(437, -100, b"file", (ctypes.c_uint64 * 3)(1), 24)`), "write ws/file"},
			{python(`fd = os.open(".", os.O_TMPFILE | os.O_WRONLY)
libc.linkat(-100, b"/proc/self/fd/%d" % fd, -100, b"named", 0x400)`), "link  ws/named"},
			// What the supervisor remembers from one call to the next must not mislead it.
			{python(`for name in "file", "named", "d", "file": fd = os.open(name, 0); os.fchmod(fd, 0o755); os.close(fd)`),
				"metadata ws/file; metadata ws/named; metadata ws/d; metadata ws/file"},
			{"echo >n1; echo >n2; cd d; echo >n1; cd e; echo >n1", "write ws/n1; write ws/n2; write ws/d/n1; write ws/d/e/n1"},
			{"ln -s d/n3 n4; echo >n3; echo >n4", "create ws/n4; write ws/n3; write ws/d/n3"},
			{"mkdir k; echo >k/1; rm -r k; ln -s d k; echo >k/2", "create ws/k; write ws/k/1; remove ws/k/1; remove ws/k; create ws/k; write ws/d/2"},
			{`(setsid bash -c 'sleep 0.05; echo >$'"'"'late\xff'"'" &)`, "write ws/late\xff"},
		} {
			if got := f.hear(&ears{}, c[0]); got != c[1] {
				f.Errorf("%s\nheard %q\n want %q", c[0], got, c[1])
			}
		}
		// Root can read any process, and so can the owner of its user namespace.
		got := f.hear(&ears{}, python(`libc.prctl(4, 0); libc.creat(b"file", 0o644)`))
		if got != "unheard" && got != "write ws/file" {
			f.Errorf("of a process that is not dumpable, heard %q", got)
		}
		e := &ears{}
		p, err := f.box.Start(f.Context(), Command{Args: []string{"true"}, Terminal: true, Writes: e})
		must(f.T, err)
		defer p.Terminal().Close()
		f.await(p.Done())
		if e.String() != "" {
			f.Errorf("of opening a terminal, heard %q", e)
		}
	})
}

func TestAWriteWaitsForItsListenerAlone(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		held, release := make(chan struct{}), make(chan struct{})
		slow := &ears{before: func(writes.Event) {
			close(held)
			<-release
		}}
		p := f.startHeard(slow, ": >file")
		f.await(held)
		if got := f.hear(&ears{}, "grep text file; : >other"); got != "write ws/other" {
			f.Errorf("the second command's listener heard %q", got)
		}
		close(release)
		f.await(p.Done())
		f.host("test ! -s file")
		if slow.String() != "write ws/file" {
			f.Errorf("the first command's listener heard %q", slow)
		}
	})
}

func TestNoWriteGoesThroughOnceTheCallerIsKilled(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		r, w := f.pipe()
		cmd := exec.Command(actor, "act", "hold", string(f.config.Mode), f.config.Root, "echo x >file")
		cmd.Env = f.config.Env
		cmd.Stdout = w
		must(f.T, cmd.Start())
		w.Close()
		f.line(r)
		must(f.T, cmd.Process.Kill())
		_ = cmd.Wait() // it was killed
		f.rest(r)
		f.host("grep text file")
	})
}

// holdWrites is a listener that says so, and never returns.
func holdWrites() writes.Listener {
	return &ears{before: func(writes.Event) {
		fmt.Fprintln(os.Stdout, "held")
		select {}
	}}
}

func TestNothingIsHeardWithTheSandboxOff(t *testing.T) {
	f := newFixture(t, Off)
	if f.sandbox().Hears(f.Context()) || f.hear(&ears{}, "echo >file") != "" {
		t.Error("it hears")
	}
}

const noVMReadVariable = "SANDBOX_TEST_NO_VM_READ"

// refuseVMRead filters this process as some containers' profiles do.
func refuseVMRead() {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PROCESS_VM_READV, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if err != nil || errno != 0 {
		panic(fmt.Sprint("no filter: ", err, errno))
	}
}

func TestSupervisionInAContainerThatRefusesVMRead(t *testing.T) {
	testkit.NeedSupervisor(t)
	t.Parallel()
	rerun(t, nil, "^(TestWritesAreHeard|TestLoopbackBehavesAsTheKernels)$/landlock", noVMReadVariable+"=1")
}

func TestNoWriteGoesUnheardInARootThatWasMoved(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		root, moved := f.dir+"/ws", f.dir+"/moved"
		e := &ears{}
		p := f.startHeard(e, "echo >started; while [ ! -e go ]; do sleep 0.01; done; rm file || :")
		testkit.Eventually(f.T, "it has started", func() bool { return hostpath.Exists(root + "/started") })
		must(f.T, os.Rename(root, moved))
		must(f.T, os.WriteFile(moved+"/go", nil, 0o600))
		f.await(p.Done())
		must(f.T, os.Rename(moved, root))
		if !hostpath.Exists(root + "/file") {
			f.Errorf("the file is gone, and all that was heard is %q", e)
		}
		refusals := p.Refusals()
		if len(refusals) != 1 || refusals[0].Grant != "" || !strings.Contains(refusals[0].Text, "was moved") {
			f.Errorf("the refusal is explained by %+v", refusals)
		}
	})
}

func TestARootThatIsReplacedBetweenCommandsCanBeWritten(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.succeeds("true")
		f.host("cd ..; mv ws old; mkdir ws")
		f.succeeds("echo new >file")
		f.host("grep new file; ! grep new ../old/file")
	})
}

// heldRemovedFiles lists the workspace's removed files that this process has open.
func (f *fixture) heldRemovedFiles() (held []string) {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		if strings.HasPrefix(target, f.dir+"/ws/") && strings.HasSuffix(target, " (deleted)") {
			held = append(held, target)
		}
	}
	return held
}

// Until then, inotify would not tell of their removal.
func TestRemovedFilesAreFreedWhileTheCommandWaits(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.host("mkdir .git")
		p := f.startHeard(&ears{}, "rm file; while [ ! -e go ]; do sleep 0.01; done")
		testkit.Eventually(f.T, "the file is removed and freed", func() bool {
			return !hostpath.Exists(f.path("ws/file")) && len(f.heldRemovedFiles()) == 0
		})
		f.write("ws/go", "")
		f.await(p.Done())
	})
}

func TestRemovedFilesAreFreedBeforeTheNextWriteAndAtTheEnd(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		f.host("mkdir -p .git a b; for i in $(seq 100); do echo >a/$i; echo >b/$i; done")
		wantNoneHeld := func(when string) {
			if held := f.heldRemovedFiles(); len(held) > 0 {
				f.Errorf("%s, %q are held", when, held)
			}
		}
		e := &ears{before: func(event writes.Event) {
			if event.Op == writes.Write {
				wantNoneHeld("before a write")
			}
		}}
		f.hear(e, "rm -r a; echo >new; rm -r b")
		wantNoneHeld("at the end")
	})
}
