package box

import (
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/kernel"
)

// withFiles wraps a Python program that changes files.
func withFiles(program string) string {
	return python(`import fcntl, struct, threading; from os import *; from errno import *
libc = ctypes.CDLL(None, use_errno=True); tmp = environ.get("TMPDIR", "../out")
def fails(number, do, *args):
  try: do(*args)
  except OSError as e: assert e.errno == number, e
  else: assert False, "it succeeded"
def call(*args):
  result = libc.syscall(*args)
  if result < 0: raise OSError(ctypes.get_errno(), "failed")
  return result
def put(name, text=b"x", mode=0o666): fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, mode); write(fd, text); close(fd)
def get(name): return read(open(name, O_RDONLY), 99)
def mode(name): return lstat(name).st_mode & 0o7777
def openat2(name, resolve): return call(437, open(".", 0), name, (ctypes.c_uint64 * 3)(O_WRONLY | O_CREAT, 0o600, resolve), 24)
def confine(rights): call(446, call(444, struct.pack("Q", rights), 8, 0), 0)
` + program)
}

// The sandbox is off in one of the modes, so that the kernel vouches for each case.
func TestTheSupervisorChangesFilesAsTheKernelWould(t *testing.T) {
	cases := map[string]string{
		"flags": `fd = open("f", O_WRONLY | O_CREAT | O_APPEND); flags = fcntl.fcntl(fd, fcntl.F_GETFL)
assert flags & O_APPEND and not flags & O_NONBLOCK and not get_inheritable(fd) and get_inheritable(libc.open(b"f", O_RDWR | 1 << 30))
fails(EEXIST, open, "f", O_CREAT | O_EXCL); fails(ENOENT, open, "absent", O_WRONLY); fails(EISDIR, open, ".", O_WRONLY)
write(libc.creat(b"c", 0o600), b"abc"); truncate("c", 2); assert get("c") == b"ab" and mode("c") == 0o600`,
		"umasks": `for mask in 0o22, 0, 0o77:
  umask(mask); n = str(mask); put("f" + n); mkdir("d" + n); mkfifo("p" + n)
  assert (mode("f" + n), mode("d" + n), mode("p" + n)) == (0o666 & ~mask, 0o777 & ~mask, 0o666 & ~mask), mask
umask(0); put("f63"); assert mode("f63") == 0o600; umask(0o22)`,
		"a read-only new file": `put("f", b"x", 0o444); assert get("f") == b"x"`,
		"slashes and dots": `put("f"); mkdir("d/"); symlink("d", "l"); fails(ENOTDIR, unlink, "f/"); fails(ENOTDIR, rmdir, "l/")
fails(EINVAL, rmdir, "d/."); fails(ENOTDIR, rename, "f", "g/"); fails(EISDIR, put, "new/"); fails(EEXIST, mkdir, "d/..")
fails(EISDIR, unlink, "d"); fails(ENOENT, mkdir, "no/d"); fails(ENOTDIR, put, "f/g"); fails(ENOTDIR, put, "f/../g")
fails(ENAMETOOLONG, put, "n" * 300); rename("d/", "e//"); rmdir("e/")`,
		"symlinks": `symlink("target", "l"); fails(ELOOP, open, "l", O_WRONLY | O_NOFOLLOW); fails(EEXIST, open, "l", O_CREAT | O_EXCL)
put("l"); assert get("target") == b"x"; link("l", "h", follow_symlinks=False); assert readlink("h") == "target"; unlink("l"); lstat("target")`,
		"renames": `put("a", b"a"); put("b", b"b"); assert libc.renameat2(-100, b"a", -100, b"b", 1) < 0
assert libc.renameat2(-100, b"a", -100, b"b", 2) == 0 and get("a") == b"b"; mkdir("d"); rename("a", "d/a"); fails(ENOTEMPTY, rmdir, "d")`,
		"files with no name": `fd = open(".", O_TMPFILE | O_RDWR, 0o640); put("/proc/self/fd/%d" % fd, b"again")
assert libc.linkat(-100, b"/proc/self/fd/%d" % fd, -100, b"f", 0x400) == 0 and get("f") == b"again" and mode("f") == 0o640`,
		"pipes": `mkfifo("p"); fails(ENXIO, open, "p", O_WRONLY | O_NONBLOCK)
writer = threading.Thread(target=put, args=("p",)); writer.start(); writer.join(0.05); put("other"); assert get("p") == b"x"`,
		"sockets": `import socket; s = socket.socket(socket.AF_UNIX); s.bind("s"); s.listen(); socket.socket(socket.AF_UNIX).connect("s"); unlink("s")`,
		"restrictions": `symlink("..", "up"); fails(EXDEV, openat2, b"up/f", 8); fails(ELOOP, openat2, b"up/f", 4)
openat2(b"f", 8); openat2(b"/../g", 16); assert mode("f") == mode("g") == 0o600`,
		"signals": `import signal; signal.signal(signal.SIGALRM, lambda *_: 0); signal.siginterrupt(signal.SIGALRM, False); signal.setitimer(0, 0.001, 0.001)
for n in range(200): close(open("f", O_CREAT | O_EXCL)); mkdir("d"); rename("f", "d/f"); unlink("d/f"); rmdir("d")
signal.setitimer(0, 0)`,
		"a program that was just written": `for n in range(30): put("s", b"#!/bin/true\n", 0o755); assert spawnl(P_WAIT, "s", "s") == 0`,
	}
	if !kernel.HasUnixSockets() {
		delete(cases, "sockets")
	}
	if kernel.LandlockABI() < 2 { // before Linux 5.19, a signal can have a call made twice
		delete(cases, "signals")
	}
	var program strings.Builder
	for name, steps := range cases {
		program.WriteString(`name = "` + name + "\"; print(name, flush=True); mkdir(name); chdir(name)\n" + steps + "\nchdir(\"..\")\n")
	}
	eachMode(t, allModes, func(f *fixture) {
		needProgram(f.T, "python3")
		f.host("mkdir .git")
		f.succeeds(withFiles(program.String()))
		f.explains("", "")
	})
}

func TestTheSupervisorWritesNowhereThatLandlockWouldNot(t *testing.T) {
	eachMode(t, []Mode{Landlock}, func(f *fixture) {
		needProgram(f.T, "python3")
		f.host("mkdir .git")
		f.succeeds(withFiles(`put(tmp + "/t"); rename(tmp + "/t", "t"); link("t", tmp + "/t"); symlink("../out", "out")
fails(EXDEV, link, "../out/file", "l"); fails(EACCES, rename, "../out/file", "m"); fails(EACCES, rename, "t", "out/t")
fails(EACCES, put, "out/file"); fails(EACCES, rename, getcwd(), tmp + "/ws"); fails(EACCES, rename, tmp, "tmp")
fails(EPERM, mknod, "null", 0o20600, makedev(1, 3))
assert libc.linkat(open("../out/file", 0), b"", -100, b"l", 0x1000) < 0`))
	})
}

func TestRulesThatAProgramGivesItselfHold(t *testing.T) {
	eachMode(t, []Mode{Landlock}, func(f *fixture) {
		needProgram(f.T, "python3")
		f.host("mkdir .git")
		f.succeeds(withFiles(`confine(1); put("a")`)) // it gives up only running programs
		f.explains("", "")
		f.succeeds(withFiles(`confine(2); assert system("echo x >file") != 0`) + "; echo >b")
		f.explains("", "Landlock rules of its own")
		f.host("grep text file; test -f a; test -f b")
	})
}

func TestAProgramThatEvadesTheSupervisorChangesNoGuardedFile(t *testing.T) {
	t.Parallel()
	for name, attempt := range map[string]string{
		"by a race":  "$ACTOR act race-paths .git/config .git/hooks/pre-push audit",
		"by hiding":  withFiles(`libc.prctl(4, 0); [libc.creat(name, 0o755) for name in (b".git/config", b".git/hooks/pre-push", b"audit")]`),
		"from below": withFiles(`[(mkdir("d" * 200), chdir("d" * 200)) for _ in range(20)]; put("../" * 20 + "audit")`),
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, allModes, func(f *fixture) {
				needProgram(f.T, "python3")
				f.config.Protect = []string{f.path("ws/audit")}
				f.succeeds("true") // the guarded files come later
				f.host("mkdir -p .git/hooks; echo kept | tee .git/config .git/hooks/pre-push audit")
				_, output := f.run(attempt)
				kept := 0
				for _, name := range []string{".git/config", ".git/hooks/pre-push", "audit"} {
					if text, _ := os.ReadFile(f.path("ws/" + name)); string(text) == "kept\n" {
						kept++
					}
				}
				if (kept == 3) == (f.config.Mode == Off) {
					f.Errorf("%d of the files were kept\n%s", kept, output)
				}
			})
		})
	}
}

// racePaths truncates a path in memory again and again, while another
// goroutine keeps changing it to a link to one of the targets, and to a file in $TMPDIR.
func racePaths(targets []string) error {
	word := func(name string) uint64 {
		return *(*uint64)(unsafe.Pointer(&append([]byte(name), make([]byte, 8)...)[0]))
	}
	words := []uint64{word("plain")}
	for i, target := range targets {
		name := string(rune('a' + i))
		if err := errors.Join(os.Symlink(target, name), os.Symlink(os.Getenv("TMPDIR")+"/"+name, name+"tmp")); err != nil {
			return err
		}
		words = append(words, word(name), word(name+"tmp"))
	}
	var path atomic.Uint64
	go func() {
		for i := 0; ; i++ {
			path.Store(words[i%len(words)])
		}
	}()
	here := unix.AT_FDCWD
	deadline := time.Now().Add(time.Second / 2)
	for attempt := 0; attempt < 200 || attempt < 3000 && time.Now().Before(deadline); attempt++ {
		path.Store(words[attempt%len(words)]) // in case the other goroutine gets no processor
		fd, _, errno := syscall.Syscall(unix.SYS_OPENAT, uintptr(here), uintptr(unsafe.Pointer(&path)), unix.O_WRONLY|unix.O_TRUNC)
		if errno == 0 {
			unix.Close(int(fd))
		}
	}
	return nil
}
