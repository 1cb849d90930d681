package box

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/files/gitdir"
	"example.com/loomtools/internal/testkit"
)

// Tests aim only at files, processes and loopback servers of their own.

const rerunVariable = "SANDBOX_TEST_RERUN"

var (
	// base is outside /tmp if possible, since there a guard would seem to hold
	// merely because /tmp is private.
	base string
	// actor is a copy of this binary that commands and other users can run.
	actor string
)

func TestMain(m *testing.M) {
	if os.Getenv(noVMReadVariable) != "" {
		refuseVMRead()
	}
	if len(os.Args) > 2 && os.Args[1] == "act" {
		if err := act(os.Args[2], os.Args[3:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			syscall.Exit(1)
		}
		syscall.Exit(0)
	}
	err := prepare()
	if err == nil {
		err = prepareToolchains(filepath.Dir(actor), os.Getenv(rerunVariable) != "")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer hostpath.RemoveAll(base) //nolint:errcheck // the tests are over
	m.Run()
}

func prepare() (err error) {
	base, err = testkit.MkdirOutsideTmp("sandbox")
	if err != nil {
		return err
	}
	base = hostpath.Real(base)
	if err := os.Chmod(base, 0o755); err != nil {
		return err
	}
	if actor = os.Getenv(rerunVariable); actor != "" {
		return nil
	}
	actor = filepath.Join(base, "actor")
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	return os.WriteFile(actor, self, 0o755)
}

// act does what a shell cannot.
func act(verb string, args []string) error {
	switch verb {
	case "dial":
		conn, err := net.DialTimeout(args[0], args[1], patience)
		if err == nil {
			_, err = io.Copy(os.Stdout, conn)
		}
		return err
	case "race":
		return race(args[0], args[1])
	case "race-paths":
		return racePaths(args)
	case "nested":
		return nested(args[0])
	case "serve":
		listener, err := net.Listen(args[0], args[1])
		if err != nil {
			return err
		}
		fmt.Println(listener.Addr())
		greet(listener)
		return nil
	case "call", "hold": // a caller that never closes its sandbox
		box, err := New(Config{Mode: Mode(args[0]), Root: args[1]})
		if err == nil {
			command := Command{Args: []string{"bash", "-c", args[2]}, Stdout: os.Stdout}
			if verb == "hold" {
				command.Writes = holdWrites()
			}
			_, err = box.Start(context.Background(), command)
		}
		if err == nil {
			time.Sleep(time.Minute)
		}
		return err
	}
	return fmt.Errorf("unknown verb %q", verb)
}

func greet(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		fmt.Fprintln(conn, "hello")
		conn.Close()
	}
}

// rerun runs tests again in a process of another kind.
func rerun(t *testing.T, attr *syscall.SysProcAttr, pattern string, env ...string) {
	t.Helper()
	if os.Getenv(rerunVariable) != "" {
		testkit.NotApplicable(t, "this is a rerun")
	}
	cmd := exec.Command(actor, "-test.run="+pattern, "-test.timeout=5m", fmt.Sprint("-test.short=", testing.Short()))
	cmd.Dir, cmd.SysProcAttr = "/", attr
	cmd.Env = append([]string{rerunVariable + "=" + actor, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}, env...)
	cmd.Env = append(cmd.Env, testkit.ModesVariable+"="+os.Getenv(testkit.ModesVariable))
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		testkit.Lacks(t, "such a process cannot be started here: %v", err)
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("%v\n%s", err, &output)
	}
}

func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		testkit.NotApplicable(t, "the tests run as one already")
	}
	t.Parallel()
	const unused = 54321
	rerun(t, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: unused, Gid: unused}}, flag.Lookup("test.run").Value.String())
}

func TestWithoutUserNamespaces(t *testing.T) {
	const insideVariable = "SANDBOX_TEST_OWN_NAMESPACE"
	t.Parallel()
	if os.Getenv(insideVariable) == "" {
		need(t, Namespaces)
		rerun(t, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}}, "^TestWithoutUserNamespaces$", insideVariable+"=1")
		return
	}
	// The limit belongs to a user namespace, so the machine's is not touched.
	if ids := strings.Fields(gitdir.ReadSmall("/proc/self/uid_map")); len(ids) != 3 || ids[2] != "1" {
		t.Fatal("not in a user namespace of the test's own")
	}
	must(t, os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0))

	f := newFixture(t, Auto)
	warnings := f.forecast()
	testkit.Contains(t, warnings.String(), "falls back to landlock", kernel.NamespaceAdvice())
	status, err := f.sandbox().Status(t.Context())
	if strings.Count(warnings.String(), "\n") != 1 {
		t.Errorf("the fall must be reported once: %s", warnings)
	}
	if err != nil || status.Mode != Landlock || !strings.HasSuffix(status.Fallback, kernel.NamespaceAdvice()) {
		t.Fatalf("Status = %+v, %v; want Landlock, and the reason", status, err)
	}
	f.succeeds("echo x >f; cat ~/note")
	f.fails("echo x >>~/note")

	for _, change := range []func(*Config){
		func(c *Config) { c.Mode = Namespaces },
		func(c *Config) { c.Hide = []string{".env"} },
	} {
		f := newFixture(t, Auto)
		change(&f.config)
		testkit.Contains(t, f.forecast().String(), "none will run")
		f.refusesToRun(kernel.NamespaceAdvice())
	}
}
