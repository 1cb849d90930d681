// Package wire carries JSON messages, and descriptors with them, over a Unix
// socket. Each message is preceded by its length.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/segmentio/encoding/json" // the standard one would add 1% to a short command
)

const (
	maxSize = 32 << 20
	// MaxDescriptors is how many one message can carry, on Linux.
	MaxDescriptors = 253
)

// Conn is one end of a connection. It sends messages of type Out, and receives
// those of type In.
type Conn[Out, In any] struct{ *net.UnixConn }

// Pair returns a connection, and the descriptor of its other end.
func Pair[Out, In any]() (Conn[Out, In], int, error) {
	fds, err := SocketPair()
	if err != nil {
		return Conn[Out, In]{}, -1, err
	}
	conn, err := Open[Out, In](fds[0])
	if err != nil {
		syscall.Close(fds[1])
	}
	return conn, fds[1], err
}

// SocketPair returns two connected Unix sockets that no child inherits.
func SocketPair() ([2]int, error) {
	syscall.ForkLock.RLock() // macOS cannot make them close-on-exec in one step
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	return fds, err
}

// Open takes over the descriptor of a Unix socket.
func Open[Out, In any](fd int) (Conn[Out, In], error) {
	conn, err := NetConn(fd)
	if err != nil {
		return Conn[Out, In]{}, err
	}
	return Conn[Out, In]{conn.(*net.UnixConn)}, nil
}

// NetConn takes over the descriptor of any connected socket.
func NetConn(fd int) (net.Conn, error) {
	f := os.NewFile(uintptr(fd), "socket")
	defer f.Close()
	return net.FileConn(f)
}

// Send sends a message, and copies of the descriptors.
func (c Conn[Out, In]) Send(message Out, fds ...int) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body)))
	frame = append(frame, body...)
	sent := 0
	if len(fds) > 0 {
		if sent, err = c.sendRights(frame, fds); err != nil || sent == len(frame) {
			return err
		}
	}
	_, err = c.Write(frame[sent:])
	return err
}

// Unheld is a flag of sendmsg that means nothing to a Unix socket. A runner's filter
// lets such a call pass, since the runner must speak before there is a supervisor.
const Unheld = syscall.MSG_DONTROUTE

func (c Conn[Out, In]) sendRights(frame []byte, fds []int) (sent int, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return 0, err
	}
	var sendErr error
	err = raw.Write(func(socket uintptr) (done bool) {
		sendErr = syscall.EINTR
		for errors.Is(sendErr, syscall.EINTR) {
			sent, sendErr = syscall.SendmsgN(int(socket), frame, syscall.UnixRights(fds...), nil, Unheld)
		}
		return !errors.Is(sendErr, syscall.EAGAIN)
	})
	return sent, errors.Join(err, sendErr)
}

// Receive returns the next message. The caller closes its descriptors.
func (c Conn[Out, In]) Receive() (message In, fds []int, err error) {
	var length [4]byte
	rights := make([]byte, syscall.CmsgSpace(MaxDescriptors*4))
	n, rightsSize, _, _, err := c.ReadMsgUnix(length[:], rights)
	if err != nil {
		return message, nil, err
	}
	if controls, _ := syscall.ParseSocketControlMessage(rights[:rightsSize]); len(controls) > 0 {
		fds, _ = syscall.ParseUnixRights(&controls[0])
	}
	if _, err = io.ReadFull(c, length[n:]); err == nil {
		err = c.readBody(binary.BigEndian.Uint32(length[:]), &message)
	}
	if err != nil {
		CloseAll(fds)
		return message, nil, err
	}
	return message, fds, nil
}

func (c Conn[Out, In]) readBody(size uint32, message *In) error {
	if size > maxSize {
		return fmt.Errorf("a message of %d bytes", size)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c, body); err != nil {
		return err
	}
	return json.Unmarshal(body, message)
}

// CloseAll closes descriptors.
func CloseAll(fds []int) {
	for _, fd := range fds {
		syscall.Close(fd)
	}
}
