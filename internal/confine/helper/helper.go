// Package helper holds the sandbox's two helper programs, the init and the
// runner, and the caller's side of each.
//
// A helper is the caller's executable started again. This package's
// initialisation takes that copy over, so its main never runs.
package helper

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"example.com/loomtools/internal/confine/quota"
)

// A helper has RoleVariable set, its role as its only argument, and its caller
// on descriptor 3.
const (
	RoleVariable = "LOOM_SANDBOX_ROLE"
	roleInit     = "sandbox-init"
	roleRunner   = "sandbox-runner"
	callerFD     = 3
)

const (
	// replyTimeout bounds every wait for an init or a runner.
	replyTimeout = 20 * time.Second
	// KillDelay is how long a process has between SIGTERM and SIGKILL.
	KillDelay = 1500 * time.Millisecond
)

// helperEnv keeps a helper small: one processor, a tight heap, and no threads or
// signals for preemption.
func helperEnv(role string) []string {
	return []string{
		RoleVariable + "=" + role,
		"GOMAXPROCS=1",
		"GOGC=25",
		"GODEBUG=asyncpreemptoff=1,updatemaxprocs=0",
		"GORACE=atexit_sleep_ms=0",
	}
}

func init() {
	role := os.Getenv(RoleVariable)
	if role != roleInit && role != roleRunner {
		return
	}
	// This goroutine is tied to the main thread, which would slow every wake-up.
	go func() {
		if err := serve(role); err != nil {
			fmt.Fprintln(os.Stderr, role+":", err)
			syscall.Exit(1)
		}
		syscall.Exit(0)
	}()
	select {}
}

func serve(role string) error {
	// Handled rather than ignored, since commands would inherit that.
	unheeded := make(chan os.Signal, 1)
	signal.Notify(unheeded, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGABRT)
	quota.PrepareHelper(role == roleInit)
	if err := becomeParent(); err != nil {
		return err
	}
	if role == roleRunner {
		return serveRunner()
	}
	return serveInit()
}
