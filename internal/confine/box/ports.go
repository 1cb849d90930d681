package box

import (
	"slices"

	"example.com/loomtools/internal/confine/helper"
	"example.com/loomtools/internal/confine/supervisor"
)

// OpenPorts returns the TCP ports on which any command listens, in order. It finds
// none on macOS.
func (p *Process) OpenPorts() (ports []int) {
	init := p.session.init.PID()
	listening := supervisor.ListeningSockets(init)
	for _, inode := range helper.SocketsBelow(init) {
		if port, listens := listening[inode]; listens {
			ports = append(ports, int(port))
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
