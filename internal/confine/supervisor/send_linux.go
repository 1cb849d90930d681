package supervisor

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"
)

// messageHeader is the kernel's struct msghdr, with the command's addresses.
type messageHeader struct {
	Name                 uint64
	NameSize, _          uint32
	Pieces, PieceCount   uint64
	Control, ControlSize uint64
	_                    uint64
}

// piece is the kernel's struct iovec.
type piece struct{ Start, Size uint64 }

const (
	maxDatagram = 1<<16 - 1
	maxPieces   = 1024
	maxControl  = 1024
)

// send answers sendto, sendmsg and sendmmsg. Of several messages it sends the first,
// as the kernel may. What it leaves to the kernel has no address, or Landlock refuses it.
func (s *Supervisor) send(c *call) answer {
	borrowed := s.borrowDatagramSocket(c)
	if borrowed == nil {
		return proceed
	}
	defer unix.Close(borrowed.fd)
	header, pieces, flags, err := c.message()
	if err != nil || header.Name == 0 {
		return proceed
	}
	to, err := c.addressAt(header.Name, int(int32(header.NameSize)))
	if err != nil {
		return failure(err)
	}
	address, heard, err := s.checkDestination(borrowed, to)
	if err != nil {
		return failure(err)
	}
	data, err := c.gather(pieces)
	if err != nil {
		return failure(err)
	}
	if !s.waiting(c) {
		return failure(unix.EINTR)
	}
	if heard { // else it is lost, as on any network
		flags = flags&unix.MSG_MORE | unix.MSG_DONTWAIT
		if err := unix.Sendmsg(borrowed.fd, data, c.harmlessControl(header), address, flags); err != nil {
			return failure(err)
		}
	}
	if c.number != unix.SYS_SENDMMSG {
		return answer{value: int64(len(data))}
	}
	sent := binary.NativeEndian.AppendUint32(nil, uint32(len(data)))
	if err := c.write(c.args[1]+unix.SizeofMsghdr, sent); err != nil {
		return failure(err)
	}
	return answer{value: 1}
}

// message reads what a call is to send.
func (c *call) message() (header messageHeader, pieces []piece, flags int, err error) {
	switch {
	case c.number == unix.SYS_SENDTO:
		return messageHeader{Name: c.args[4], NameSize: uint32(c.args[5])}, []piece{{c.args[1], c.args[2]}}, c.int(3), nil
	case c.number == unix.SYS_SENDMSG:
		flags = c.int(2)
	case c.int(2) == 0:
		return header, nil, 0, nil
	default:
		flags = c.int(3)
	}
	if err := c.readInto(c.args[1], &header); err != nil {
		return header, nil, 0, err
	}
	if header.PieceCount > maxPieces {
		return header, nil, 0, unix.EMSGSIZE
	}
	pieces = make([]piece, header.PieceCount)
	return header, pieces, flags, c.readInto(header.Pieces, pieces)
}

func (c *call) readInto(address uint64, value any) error {
	raw := make([]byte, binary.Size(value))
	if err := c.read(address, raw); err != nil {
		return err
	}
	_, err := binary.Decode(raw, binary.NativeEndian, value)
	return err
}

func (c *call) gather(pieces []piece) (data []byte, err error) {
	for _, p := range pieces {
		start := len(data)
		if p.Size > uint64(maxDatagram-start) {
			return nil, unix.EMSGSIZE
		}
		data = append(data, make([]byte, p.Size)...)
		if err := c.read(p.Start, data[start:]); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// harmlessControl returns those of a message's options that QUIC needs. Others could
// choose a route, with the supervisor's rights.
func (c *call) harmlessControl(header messageHeader) (kept []byte) {
	raw := make([]byte, min(header.ControlSize, maxControl))
	if c.read(header.Control, raw) != nil {
		return nil
	}
	options, _ := unix.ParseSocketControlMessage(raw) // the datagram can do without
	for _, option := range options {
		switch [2]int32{option.Header.Level, option.Header.Type} {
		case [2]int32{unix.SOL_IP, unix.IP_TOS}, [2]int32{unix.SOL_IPV6, unix.IPV6_TCLASS}, [2]int32{unix.SOL_UDP, unix.UDP_SEGMENT}:
			encoded, _ := binary.Append(nil, binary.NativeEndian, option.Header) // its size is fixed
			padded := make([]byte, unix.CmsgSpace(len(option.Data)))
			copy(padded, append(encoded, option.Data...))
			kept = append(kept, padded...)
		}
	}
	return kept
}

// disconnect takes a UDP socket's peer away, which cannot fail.
func disconnect(fd int) {
	nowhere := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&nowhere)), unsafe.Sizeof(nowhere))
}
