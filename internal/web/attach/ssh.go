// Package attach carries a workspace's HTTP over the user's own ssh.
//
// The client runs `loomtools serve --attach` on the far host, and sends it a secret.
// That process is only a relay. It starts a server of its own for that secret, on a
// socket in the state directory, or finds the one that an earlier connection started.
// So the session and its jobs outlive a connection, and no port is opened.
package attach

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/confine/wire"
)

// greeting ends whatever the far host's login scripts print.
const greeting = "loomtools is attached\n"

// SSH reaches one workspace.
type SSH struct {
	// Secret names the far server, and is its token.
	Secret string

	host    string
	command []string
	reached atomic.Bool
}

// NewSSH takes ssh://[user@]host[:port]/dir. flags are for the far loomtools.
func NewSSH(u *url.URL, program, flags []string) (*SSH, error) {
	host := u.Hostname()
	if u.User != nil {
		host = u.User.Username() + "@" + host
	}
	_, hasPassword := u.User.Password()
	switch {
	case hasPassword:
		return nil, fault.New(fault.Invalid, "An ssh address takes no password").WithHint("Use a key, or let ssh ask.")
	case u.Path == "" || u.RawQuery != "" || u.Fragment != "":
		return nil, fault.New(fault.Invalid, "%s names no directory", u.Redacted()).
			WithHint("Write ssh://HOST/srv/project, or ssh://HOST/~/project. In a name, ? is %%3F and # is %%23.")
	case strings.HasPrefix(host, "-"):
		return nil, fault.New(fault.Invalid, "%q is not a host", host)
	}
	dir := u.Path
	if dir == "/~" || strings.HasPrefix(dir, "/~/") {
		dir = dir[1:]
	}
	if len(program) == 0 {
		program = []string{"ssh"}
	}
	command := append(slices.Clone(program), "-T")
	if u.Port() != "" {
		command = append(command, "-p", u.Port())
	}
	// ssh starts no login shell, so the usual places of an installed program are added.
	const script = `PATH="$PATH:$HOME/go/bin:$HOME/.local/bin" exec loomtools "$@"`
	far := append([]string{"sh", "-c", script, "sh", "serve", "--attach", "--workspace=" + dir}, flags...)
	return &SSH{Secret: rand.Text(), host: host, command: append(command, "--", host, quote(far))}, nil
}

// quote writes words so that sh, csh and fish all read them back as they are.
func quote(all []string) string {
	escape := strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`)
	quoted := make([]string, len(all))
	for i, word := range all {
		quoted[i] = "'" + escape.Replace(word) + "'"
	}
	return strings.Join(quoted, " ")
}

// Connect starts an ssh, which ends when the connection is closed.
func (s *SSH) Connect(ctx context.Context) (net.Conn, error) {
	const patience = 2 * time.Minute // a person may have to type a password
	conn, err := start(s.command)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "Cannot run ssh: %w", err).WithHint("Install an OpenSSH client.")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = conn.greet(s.Secret)
	if stop() && err == nil {
		s.reached.Store(true)
		return conn, nil
	}
	conn.Close()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, s.explain(conn.cmd.ProcessState.ExitCode(), strings.TrimSpace(conn.stderr.String()))
}

func (s *SSH) explain(exitCode int, said string) error {
	const sshFailed, notFound = 255, 127
	switch {
	case exitCode == sshFailed && s.reached.Load(): // the host may come back
		return fmt.Errorf("ssh failed: %s", said)
	case exitCode == sshFailed:
		return fault.New(fault.Unavailable, "ssh to %s failed: %s", s.host, said).
			WithHint("Check that `ssh %s` works.", s.host)
	case exitCode == notFound:
		return fault.New(fault.Unavailable, "%s has no loomtools: %s", s.host, said).
			WithHint("Install it there on the PATH, in ~/go/bin or in ~/.local/bin.")
	}
	// The far loomtools prints an error, and below it a hint. Before that, ssh may have warned.
	var hint string
	if _, failure, found := strings.Cut(said, "Error: "); found {
		said, hint, _ = strings.Cut(failure, "\n")
	}
	return fault.New(fault.Unavailable, "loomtools on %s did not start: %s", s.host, said).WithHint("%s", hint)
}

// process is a connection to a program's stdin and stdout.
type process struct {
	net.Conn
	replies *bufio.Reader
	cmd     *exec.Cmd
	stderr  lastWords
	closing sync.Once
}

func start(command []string) (*process, error) {
	fds, err := wire.SocketPair()
	if err != nil {
		return nil, err
	}
	theirs := os.NewFile(uintptr(fds[1]), "ssh")
	defer theirs.Close()
	conn, err := wire.NetConn(fds[0])
	if err != nil {
		return nil, err
	}
	p := &process{Conn: conn, replies: bufio.NewReader(conn), cmd: exec.Command(command[0], command[1:]...)}
	p.cmd.Stdin, p.cmd.Stdout = theirs, theirs
	p.cmd.Stderr = &p.stderr
	p.cmd.WaitDelay = time.Second // a shared connection's master keeps stderr open
	if err := p.cmd.Start(); err != nil {
		conn.Close()
		return nil, err
	}
	return p, nil
}

func (p *process) greet(secret string) error {
	const mostLines = 10_000
	if _, err := io.WriteString(p, secret+"\n"); err != nil {
		return err
	}
	for range mostLines {
		line, err := p.replies.ReadSlice('\n')
		if string(line) == greeting {
			return nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	return errors.New("the far host prints without end")
}

func (p *process) Read(b []byte) (int, error) { return p.replies.Read(b) }

// Close gives ssh a moment to end by itself, so that its exit code is its own.
func (p *process) Close() (err error) {
	p.closing.Do(func() {
		err = p.Conn.Close()
		timer := time.AfterFunc(time.Second, func() { _ = p.cmd.Process.Kill() }) // it may have ended
		defer timer.Stop()
		_ = p.cmd.Wait() // the exit code is read where it matters
	})
	return err
}

// lastWords keeps the end of what is written to it.
type lastWords struct{ text string }

func (l *lastWords) Write(p []byte) (int, error) {
	const kept = 2000
	l.text = words.Tail(l.text+string(p), kept)
	return len(p), nil
}

func (l *lastWords) String() string { return l.text }
