package sandbox

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
)

// message is all that the caller, the init and the runners say to each other.
type message struct {
	Op    op     `json:",omitempty"`
	Error string `json:",omitempty"`

	Setup  *setup  `json:",omitempty"`
	Guards []guard `json:",omitempty"`
	// Failed lists the caches that could not be overlaid.
	Failed  []string `json:",omitempty"`
	Address string   `json:",omitempty"`
	PID     int      `json:",omitempty"`

	// Args and Env are joined by NULs, since JSON would spoil what is not UTF-8.
	// A runner keeps the last Env that it was sent.
	Args, Env, Dir []byte `json:",omitempty"`
	// Files says which of stdin, stdout and stderr come with the message.
	Files    [3]bool `json:",omitzero"`
	Terminal bool    `json:",omitempty"`

	Status syscall.WaitStatus `json:",omitempty"`
	// Alone means that the command left no process behind.
	Alone bool `json:",omitempty"`
}

type op int

const (
	// To the init, which answers each.
	opSetup op = iota + 1
	opGuard
	opSpawn // a runner
	opKill  // a runner
	opListen
	opDial
	// To a runner.
	opRun
	opStop
	// From a runner.
	opStarted
	opExited
	opDone
)

func pack(values []string) []byte { return []byte(strings.Join(values, "\x00") + "\x00") }

func unpack(packed []byte) []string {
	return strings.Split(strings.TrimSuffix(string(packed), "\x00"), "\x00")
}

// wire carries messages, each with its length first, and descriptors.
type wire struct{ *net.UnixConn }

// socketPair returns a wire, and the descriptor of its other end.
func socketPair() (wire, int, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return wire{}, -1, err
	}
	w, err := newWire(fds[0])
	if err != nil {
		syscall.Close(fds[1])
	}
	return w, fds[1], err
}

func newWire(fd int) (wire, error) {
	conn, err := fileConn(fd)
	if err != nil {
		return wire{}, err
	}
	return wire{conn.(*net.UnixConn)}, nil
}

func fileConn(fd int) (net.Conn, error) {
	f := os.NewFile(uintptr(fd), "socket")
	defer f.Close()
	return net.FileConn(f)
}

func (w wire) send(m *message, fds ...int) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	frame := append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body))), body...)
	var rights []byte
	if len(fds) > 0 {
		rights = syscall.UnixRights(fds...)
	}
	n, _, err := w.WriteMsgUnix(frame, rights, nil)
	if err == nil && n < len(frame) {
		_, err = w.Write(frame[n:])
	}
	return err
}

func (w wire) receive() (m *message, fds []int, err error) {
	const maxSize = 32 << 20
	var length [4]byte
	rights := make([]byte, syscall.CmsgSpace(3*4))
	n, rightsSize, _, _, err := w.ReadMsgUnix(length[:], rights)
	if err != nil {
		return nil, nil, err
	}
	if controls, _ := syscall.ParseSocketControlMessage(rights[:rightsSize]); len(controls) > 0 {
		fds, _ = syscall.ParseUnixRights(&controls[0])
	}
	_, err = io.ReadFull(w, length[n:])
	if size := binary.BigEndian.Uint32(length[:]); err == nil && size > maxSize {
		err = fmt.Errorf("a message of %d bytes", size)
	} else if err == nil {
		body := make([]byte, size)
		m = new(message)
		if _, err = io.ReadFull(w, body); err == nil {
			err = json.Unmarshal(body, m)
		}
	}
	if err != nil {
		closeAll(fds)
		return nil, nil, err
	}
	return m, fds, nil
}

func (m *message) err() error {
	if m.Error == "" {
		return nil
	}
	return errors.New(m.Error)
}

func closeAll(fds []int) {
	for _, fd := range fds {
		syscall.Close(fd)
	}
}
