package supervisor

import (
	"encoding/binary"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// loopbackDevice is the index of "lo" in every network.
const loopbackDevice = 1

// The kernel's struct inet_diag_sockid, inet_diag_req_v2 and inet_diag_msg.
type (
	diagID struct {
		Port, PeerPort [2]byte
		Address, Peer  [16]byte
		Device         uint32
		_              [2]uint32
	}
	diagRequest struct {
		Header                 unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		ID                     diagID
	}
	diagReply struct {
		Family, _, _, _ uint8
		ID              diagID
		_               [3]uint32
		UID             uint32
		Inode           uint32
	}
)

// listeners asks the kernel for the host's sockets that listen on a port, or
// for 0 on any. /proc/net/tcp would list every connection as well.
func listeners(kind protocol, port uint16) (found []listener, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	const listening = 1 << 10
	request := diagRequest{Protocol: uint8(kind), States: listening}
	if kind == udp {
		request.States = ^uint32(0)
	}
	request.Header = unix.NlMsghdr{
		Len:   uint32(binary.Size(request)),
		Type:  unix.SOCK_DIAG_BY_FAMILY,
		Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
	}
	binary.BigEndian.PutUint16(request.ID.Port[:], port)
	buffer := make([]byte, 8<<10)
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		request.Family = family
		encoded, _ := binary.Append(nil, binary.NativeEndian, request) // its size is fixed
		if _, err := unix.Write(fd, encoded); err != nil {
			return nil, err
		}
		if found, err = appendReplies(found, fd, buffer); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func appendReplies(found []listener, fd int, buffer []byte) ([]listener, error) {
	for {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, message := range messages {
			if message.Header.Type == unix.NLMSG_DONE {
				if len(message.Data) >= 4 && binary.NativeEndian.Uint32(message.Data) != 0 {
					return nil, unix.EPROTONOSUPPORT // the kernel cannot list this protocol
				}
				return found, nil
			}
			var reply diagReply
			_, err := binary.Decode(message.Data, binary.NativeEndian, &reply)
			if err != nil || message.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
				return nil, unix.EPROTO
			}
			found = append(found, reply.listener())
		}
	}
}

func (r *diagReply) listener() listener {
	return listener{
		port:     binary.BigEndian.Uint16(r.ID.Port[:]),
		inode:    uint64(r.Inode),
		likeOurs: r.ID.Device == loopbackDevice && int(r.UID) == os.Geteuid(),
	}
}
