package supervisor

import (
	"strconv"
	"strings"

	"example.com/loomtools/internal/files/gitdir"
)

// ListeningSockets returns, by inode, the ports of the TCP sockets that listen in a
// process's network. It finds none where there is no /proc.
func ListeningSockets(pid int) map[uint64]uint16 {
	const localField, stateField, inodeField, listening = 1, 3, 9, "0A"
	ports := make(map[uint64]uint16)
	for _, table := range []string{"tcp", "tcp6"} {
		// The listeners come first, so the start of the table is enough.
		for line := range strings.Lines(gitdir.ReadSmall("/proc/" + strconv.Itoa(pid) + "/net/" + table)) {
			fields := strings.Fields(line)
			if len(fields) <= inodeField || fields[stateField] != listening {
				continue
			}
			_, hex, _ := strings.Cut(fields[localField], ":")
			port, _ := strconv.ParseUint(hex, 16, 16)
			inode, _ := strconv.ParseUint(fields[inodeField], 10, 64)
			ports[inode] = uint16(port)
		}
	}
	return ports
}
