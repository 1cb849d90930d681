package cli

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/internal/testkit/cutter"
	"example.com/loomtools/remote"
	"example.com/loomtools/tool"
)

// startDaemon runs a server until the test ends, and waits for its port.
func startDaemon(t *testing.T, command func(address string) *exec.Cmd) (address string) {
	t.Helper()
	free := testkit.Listen(t)
	address = free.Addr().String()
	free.Close()
	cmd := command(address)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	testkit.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it is ended by a signal
	testkit.Eventually(t, cmd.Path+" listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

func refused(t *testing.T, cmd *exec.Cmd, code int, parts ...string) {
	t.Helper()
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Errorf("%v exits %d:\n%s", cmd.Args, cmd.ProcessState.ExitCode(), out)
	}
	testkit.Contains(t, string(out), parts...)
}

// certificate writes the one of package httptest, which is good for 127.0.0.1.
func certificate(t *testing.T) (certFile, keyFile string) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	pair := server.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	testkit.Must(t, err)
	dir := testkit.Dir(t, map[string]string{
		"cert": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})),
		"key":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	return filepath.Join(dir, "cert"), filepath.Join(dir, "key")
}

func TestMCPBehindAReverseProxy(t *testing.T) {
	address := startDaemon(t, func(address string) *exec.Cmd {
		root := testkit.Dir(t, nil)
		return command(t, root, testkit.Env(t, "LOOM_SERVER_TOKEN=made-up"), "serve", "-w", root, "--listen", address)
	})
	list := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/mcp", list)
	testkit.Must(t, err)
	req.Host = "tools.example.com"
	req.Header.Set("Authorization", "Bearer made-up")
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := http.DefaultClient.Do(req)
	testkit.Must(t, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		t.Error(resp.Status)
	}
}

func TestRemoteOverTLS(t *testing.T) {
	root, here := testkit.Dir(t, map[string]string{"a": "far\n"}), testkit.Dir(t, nil)
	cert, key := certificate(t)
	url := "https://" + startDaemon(t, func(address string) *exec.Cmd {
		env := testkit.Env(t, "LOOM_SERVER_TOKEN=made-up")
		return command(t, here, env, "serve", "-w", root, "--listen", address, "--tls-cert", cert, "--tls-key", key)
	})
	env := testkit.Env(t, "LOOM_SERVER_TOKEN=made-up", "SSL_CERT_FILE="+cert)
	far := func(args ...string) *exec.Cmd { return command(t, here, env, append(args, "--remote", url)...) }

	testkit.Contains(t, run(t, far("call", "read_file", "path=a", "--text")), "far")
	testkit.Contains(t, run(t, far("tools")), "edit_file", "needs ")
	withoutTLS, _ := command(t, here, env, "tools", "--remote", strings.Replace(url, "https", "http", 1)).CombinedOutput()
	testkit.Contains(t, string(withoutTLS), "begins with https://")
	mcp := far("mcp")
	mcp.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"edit_file","arguments":{"path":"a","old_str":"far","new_str":"near"}}}
`)
	testkit.Contains(t, run(t, mcp), "These tools work in "+root, "Edited a")

	testkit.Contains(t, run(t, far("history", "--diff")), "edit_file", "-far\n+near")
	testkit.Contains(t, run(t, far("diff")), "diff --git a/a b/a", "+near")
	testkit.Contains(t, run(t, far("undo")), "restored a")
	if got := read(t, filepath.Join(root, "a")); got != "far\n" {
		t.Errorf("undo left %q", got)
	}

	refused(t, far("call", "list_files", "--read-only"), exitUsage, "--read-only=true cannot be applied")
	refused(t, far("call", "list_files", "-w", here), exitUsage, "give only one")
	config := filepath.Join(testkit.Dir(t, map[string]string{"c.toml": `hide = [".env"]`}), "c.toml")
	refused(t, far("run", "--config", config), exitUsage, "--hide=.env cannot be applied", "--config /dev/null")
	untrusting := command(t, here, testkit.Env(t, "LOOM_SERVER_TOKEN=made-up"), "tools", "--remote", url)
	refused(t, untrusting, exitFailure, "certificate is not trusted")
	refused(t, command(t, here, env, "serve", "--tls-cert", cert), exitUsage, "go together")
}

// sshHost is a real sshd on loopback, behind a relay that can break its connections.
type sshHost struct {
	relay *cutter.Relay
	// ssh is a program that reaches it as "devbox".
	ssh  string
	home string
}

func startSSH(t *testing.T) *sshHost {
	const sshd = "/usr/sbin/sshd"
	testkit.Need(t, sshd, "ssh", "ssh-keygen")
	me, err := user.Current()
	testkit.Must(t, err)
	if os.Geteuid() == 0 { // sshd wants the directory that its service would make
		if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
			testkit.Lacks(t, "sshd cannot run here: %v", err)
		}
		if err := exec.Command("/usr/sbin/chroot", "/", "true").Run(); err != nil {
			testkit.Lacks(t, "root's sshd needs chroot, which fails here: %v", err)
		}
	}
	dir, home := testkit.Dir(t, nil), testkit.Dir(t, nil)
	for _, name := range []string{"host", "user"} {
		run(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, name)))
	}
	binary, err := exec.LookPath("loomtools")
	testkit.Must(t, err)
	// The forced command stands for a login script that prints, and sets the far PATH.
	testkit.Write(t, dir, map[string]string{"sshd_config": fmt.Sprintf(`HostKey %[1]s/host
AuthorizedKeysFile %[1]s/user.pub
PidFile none
StrictModes no
UsePAM no
ForceCommand printf 'Welcome!'; HOME=%[2]s GORACE=atexit_sleep_ms=0 PATH=%[3]s:/usr/bin:/bin sh -c "$SSH_ORIGINAL_COMMAND"
`, dir, home, filepath.Dir(binary))})
	address := startDaemon(t, func(address string) *exec.Cmd {
		return exec.CommandContext(t.Context(), sshd, "-D", "-f", dir+"/sshd_config", "-o", "ListenAddress="+address)
	})
	relay, err := cutter.New(address)
	testkit.Must(t, err)
	t.Cleanup(relay.Close)
	_, port, _ := net.SplitHostPort(relay.Address())
	testkit.Write(t, dir, map[string]string{"config": fmt.Sprintf(`HostName 127.0.0.1
Port %s
User %s
IdentityFile %s/user
UserKnownHostsFile /dev/null
StrictHostKeyChecking no
BatchMode yes
LogLevel error
`, port, me.Username, dir)})
	ssh, _ := exec.LookPath("ssh")
	wrapper := filepath.Join(dir, "ssh")
	testkit.Must(t, os.WriteFile(wrapper, fmt.Appendf(nil, "#!/bin/sh\nexec %s -F %s/config \"$@\"\n", ssh, dir), 0o755))
	return &sshHost{relay, wrapper, home}
}

func (h *sshHost) awaitNoServer(t *testing.T) {
	testkit.Eventually(t, "the far server has gone", func() bool {
		sockets, err := os.ReadDir(filepath.Join(h.home, ".local/state/loomtools/attached"))
		return err == nil && len(sockets) == 0
	})
}

func TestRemoteOverSSH(t *testing.T) {
	host := startSSH(t)
	const odd = `it's a $dir; \x!`
	testkit.Write(t, host.home, map[string]string{odd + "/a": "far\n", odd + "/se cret's": "x"})
	address := "ssh://devbox/~/" + odd
	env := testkit.Env(t, "PATH="+filepath.Dir(host.ssh)+":"+os.Getenv("PATH"))
	far := func(address string, args ...string) *exec.Cmd {
		return command(t, testkit.Dir(t, nil), env, append(args, "--remote", address)...)
	}
	testkit.Write(t, host.home, map[string]string{odd + "/k.pem": "x", ".config/loomtools/config.toml": `hide = ["*.pem"]`})
	testkit.Contains(t, run(t, far(address, "call", "read_file", "path=a", "--text")), "far")
	refused(t, far(address, "call", "read_file", "path=k.pem", "--hide", "other"), exitFailure, "is hidden")
	refused(t, far(address, "call", "read_file", "path=se cret's", "--hide", "se cret's"), exitFailure, "is hidden")
	refused(t, far(address, "call", "write_file", "path=b", "content=x", "--read-only"), exitFailure, "--read-only")
	refused(t, far("ssh://devbox/~/missing", "tools"), exitFailure, "Cannot open the workspace", "\nName a directory")
	refused(t, far("ssh://nobody-here@devbox/srv", "tools"), exitFailure, "Permission denied", "Check that `ssh nobody-here@devbox` works")
	host.awaitNoServer(t)
}

func TestAJobOutlivesItsSSHConnection(t *testing.T) {
	host := startSSH(t)
	root := testkit.Dir(t, nil)
	client, err := remote.Dial(t.Context(), "ssh://devbox"+root, &remote.Options{SSH: []string{host.ssh}})
	testkit.Must(t, err)
	defer client.Close()
	const waits = `until [ -e go ]; do sleep 0.01; done; echo finished`
	started := testkit.Call(t.Context(), client, "bash", testkit.Args{"command": waits, "background": true})
	if !started.OK() {
		testkit.NoMode(t, "landlock", started.Err)
	}
	done := make(chan tool.Outcome)
	go func() {
		done <- testkit.Call(t.Context(), client, "bash", testkit.Args{"command": "echo x >> runs; " + waits})
	}()
	testkit.Eventually(t, "the command runs", func() bool { return fileExists(root, "runs") })
	if host.relay.Cut() != 1 {
		t.Error("the calls do not share one connection")
	}
	testkit.Write(t, root, map[string]string{"go": ""})
	testkit.Contains(t, (<-done).Text, "finished")
	_, text := testkit.OK[any](t, client, "job", testkit.Args{"action": "wait", "id": "1"})
	testkit.Contains(t, text, "finished")
	if runs := read(t, filepath.Join(root, "runs")); runs != "x\n" {
		t.Errorf("it ran %q", runs)
	}
	testkit.Must(t, client.Close())
	host.awaitNoServer(t)
}

func fileExists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}
