package box

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/quota"
	"example.com/loomtools/internal/testkit"
)

// Every hog here is small, and ends by itself.

// hold keeps a hog alive until it is stopped, or for as long as a test may wait.
const hold = "; sleep ${HOLD:-50}; echo finished"

func TestACommandThatPassesALimitIsStopped(t *testing.T) {
	needProgram(t, "python3")
	memory := func(c *Config) { c.MaxMemory = 40 << 20 }
	procs := func(c *Config) { c.MaxProcs = 20 }
	temp := func(c *Config) { c.MaxTmp = 4 << 20 }
	python := func(code string) string {
		return `python3 -c 'import os, time, threading, tempfile; ` + code + `; time.sleep(float(os.getenv("HOLD", 50)))'`
	}
	for name, c := range map[string]struct {
		limit     func(*Config)
		flag, hog string
		modes     []Mode
	}{
		"memory":               {memory, "--max-memory", python(`x = b"x" * 60_000_000`), allModes},
		"memory in parts":      {memory, "--max-memory", "for i in 1 2 3; do setsid " + python(`x = b"x" * 16_000_000`) + " & done", confining},
		"processes":            {procs, "--max-procs", "for i in $(seq 40); do (setsid sleep ${HOLD:-50} &); done", allModes},
		"threads":              {procs, "--max-procs", python(`threading.stack_size(1 << 18); [threading.Thread(target=time.sleep, args=(50,), daemon=True).start() for _ in range(40)]`), confining},
		"a temporary file":     {temp, "--max-tmp", `head -c 6M /dev/zero >"$TMPDIR/f"`, confining},
		"one that has no name": {temp, "--max-tmp", python(`f = tempfile.TemporaryFile(); f.write(b"x" * 6_000_000)`), confining},
		"shared memory":        {temp, "--max-tmp", "head -c 6M /dev/zero >/dev/shm/f", mountsOnly},
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, c.modes, func(f *fixture) {
				unlimited := *f
				if got := unlimited.succeeds("export HOLD=0.1; " + c.hog + hold); got != "finished\n" {
					f.Errorf("with no limit: %q", got)
				}
				unlimited.close()

				c.limit(&f.config)
				bystander, _ := f.start("sleep 50")
				p, r := f.start(c.hog + hold)
				output := f.rest(r)
				f.await(p.Done())
				if strings.Contains(output, "finished") || p.Exceeded() != c.flag {
					f.Errorf("it exceeded %q, and printed %q", p.Exceeded(), output)
				}
				testkit.Contains(f, fmt.Sprint(p.Refusals()), c.flag)
				f.succeeds(`rm -f "$TMPDIR/f"`)
				if bystander.Exceeded() != "" {
					f.Error("another command was stopped too")
				}
			})
		})
	}
}

func TestMemoryThatProcessesShareCountsOnce(t *testing.T) {
	needProgram(t, "python3")
	eachMode(t, confining, func(f *fixture) {
		f.config.MaxMemory = 60 << 20
		f.succeeds(`python3 -c 'import os, time; x = b"x" * 25_000_000; os.fork(); os.fork(); time.sleep(0.3)'`)
	})
}

func TestAQuickCommandIsToldOfTheTemporaryFilesThatItLeft(t *testing.T) {
	needProgram(t, "fallocate")
	eachMode(t, confining, func(f *fixture) {
		f.config.MaxTmp = 2 << 20
		for _, step := range []struct{ script, exceeded string }{
			{`fallocate -l 3M "$TMPDIR/f"`, "--max-tmp"},
			{`sleep 0.1`, ""},
			{`fallocate -l 1M "$TMPDIR/g"`, "--max-tmp"},
			{`rm "$TMPDIR"/[fg]; fallocate -l 1M "$TMPDIR/h"`, ""},
		} {
			p, _ := f.start(step.script)
			f.await(p.Done())
			if p.Exceeded() != step.exceeded {
				f.Errorf("%s exceeded %q", step.script, p.Exceeded())
			}
		}
	})
}

func TestSharedMemoryThatWasLeftStopsNoLaterCommand(t *testing.T) {
	needProgram(t, "fallocate")
	eachMode(t, mountsOnly, func(f *fixture) {
		f.config.MaxTmp = 2 << 20
		for _, step := range []struct{ script, exceeded string }{
			{"fallocate -l 3M /dev/shm/f", "--max-tmp"},
			{"sleep 0.1", ""},
			{"sleep 0.1; rm /dev/shm/f", ""},
		} {
			p, _ := f.start(step.script)
			f.await(p.Done())
			if p.Exceeded() != step.exceeded {
				f.Errorf("%s exceeded %q", step.script, p.Exceeded())
			}
		}
	})
}

func TestTheLargestCacheGoesWhenTheyPassTheCap(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		const caches = `big=${XDG_CACHE_HOME:-~/.cache} small=${npm_config_cache:-~/.npm}; `
		f.config.MaxCache = 2 << 20
		f.host("mkdir ~/.cache ~/.npm; echo x >~/.cache/users")
		f.succeeds(caches + "mkdir $big/d; head -c 3M /dev/zero >$big/d/f; chmod 500 $big/d; echo x >$small/f")
		f.box.limiter.trimming.Wait()
		if used := quota.DiskUsage(f.box.caches.Path()); used > f.config.MaxCache {
			f.Errorf("the caches take %d bytes", used)
		}
		f.succeeds(caches + "test ! -e $big/d; cat $small/f ~/.cache/users; mkdir $big/d; echo x >$big/d/f")
	})
}

func TestCommandsAreKilledFirstForMemory(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		if got := f.succeeds("cat /proc/self/oom_score_adj"); got != "1000\n" {
			f.Errorf("oom_score_adj is %q", got)
		}
	})
}

// The limit counts all of a user's processes, so this test takes a user of its own.
func TestACommandCannotUseUpTheCallersProcesses(t *testing.T) {
	const insideVariable, most = "SANDBOX_TEST_FEW_PROCESSES", 120
	t.Parallel()
	if os.Getenv(insideVariable) == "" {
		if os.Geteuid() != 0 {
			testkit.NotApplicable(t, "only root can become a user that has no other process")
		}
		id := uint32(100_000 + os.Getpid()%100_000)
		attr := &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}}
		rerun(t, attr, "^"+t.Name()+"$", insideVariable+"=1", "GOMAXPROCS=2")
		return
	}
	const rlimitNproc = 6
	must(t, syscall.Setrlimit(rlimitNproc, &syscall.Rlimit{Cur: most, Max: most}))
	const hog = `python3 -c '
import os, time
started = 0
try:
    while started < 200:
        os.posix_spawnp("sleep", ["sleep", "50"], os.environ)
        started += 1
except BlockingIOError:
    print(started, flush=True)
time.sleep(50)'`
	for _, mode := range allModes {
		f := newFixture(t, mode)
		p, r := f.start(hog)
		if started, _ := strconv.Atoi(f.line(r)); started < most/4 {
			t.Errorf("%s: the command could start only %d processes", mode, started)
		}
		f.host("for i in 1 2 3 4 5 6 7 8; do sleep 0.1 & done; wait; touch done")
		p.Stop()
		f.await(p.Done())
		if f.succeeds("true"); !hostpath.Exists(f.path("ws/done")) {
			t.Errorf("%s: the caller could start no process", mode)
		}
		f.close()
	}
}
