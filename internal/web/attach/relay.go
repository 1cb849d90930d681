package attach

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"example.com/loomtools/internal/base/hostpath"
)

// The relay tells the server that it starts these, and gives it its socket as descriptor 3.
const (
	secretVariable = "LOOM_ATTACH_SECRET"
	socketVariable = "LOOM_ATTACH_SOCKET"
	listenerFD     = 3
)

// Relay connects in and out to the server of the secret that is the first line of in.
// If there is none, it starts this program again with the same arguments, to be it.
// It changes the working directory.
func Relay(ctx context.Context, stateDir string, in io.Reader, out io.Writer) error {
	requests := bufio.NewReader(in)
	line, err := requests.ReadSlice('\n')
	secret := strings.TrimSpace(string(line))
	if err != nil || secret == "" {
		return errors.New("--attach is for loomtools' own use: give a client --remote ssh://HOST/DIR")
	}
	conn, err := connect(stateDir, secret)
	if err != nil {
		return fmt.Errorf("cannot start the server: %w", err)
	}
	defer conn.Close()
	if _, err := io.WriteString(out, "\n"+greeting); err != nil {
		return err
	}
	// The end of either side ends the relay, and the other then sees it too.
	ended := make(chan struct{}, 2)
	pump := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		ended <- struct{}{}
	}
	go pump(conn, requests)
	go pump(out, conn)
	select {
	case <-ended:
	case <-ctx.Done():
	}
	return nil
}

func connect(stateDir, secret string) (net.Conn, error) {
	workDir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	dir, err := hostpath.Private(stateDir, "attached")
	if err != nil {
		return nil, err
	}
	// A socket's address holds about 100 bytes, which a whole path may pass.
	if err := os.Chdir(dir); err != nil {
		return nil, err
	}
	name := hostpath.Key(secret)
	if conn, err := net.Dial("unix", name); err == nil {
		return conn, nil
	}
	_ = os.Remove(name) // its server was killed, if it is there at all
	removeDeadSockets()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: name})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	if err := startServer(listener, workDir, secretVariable+"="+secret, socketVariable+"="+filepath.Join(dir, name)); err != nil {
		return nil, err
	}
	return net.Dial("unix", name)
}

// removeDeadSockets spares a new one, which may be bound but not yet listening.
func removeDeadSockets() {
	entries, _ := os.ReadDir(".") // it is only tidying
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		conn, err := net.Dial("unix", entry.Name())
		if err == nil {
			conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(entry.Name())
		}
	}
}

func startServer(listener *net.UnixListener, dir string, variables ...string) error {
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	server := exec.Command(self, os.Args[1:]...)
	server.Dir = dir
	server.Env = append(os.Environ(), variables...)
	server.ExtraFiles = []*os.File{socket}
	server.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := server.Start(); err != nil {
		return err
	}
	return server.Process.Release()
}

// IsServer reports whether a relay started this process.
func IsServer() bool { return os.Getenv(secretVariable) != "" }
