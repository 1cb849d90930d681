package kernel

import (
	"fmt"
	"strings"

	"example.com/loomtools/internal/confine/plan"
)

const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork file-read* sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.logger"))
(allow system-socket (socket-domain AF_UNIX))
(allow file-write* file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx") (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
`

// seatbeltArgs returns the options of sandbox-exec that enforce a plan. Paths go
// in as parameters, so that none can be read as part of the profile. A later
// rule overrides an earlier one.
func seatbeltArgs(planned *plan.Plan) []string {
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	var args []string
	rule := func(action string, paths ...string) {
		for _, path := range paths {
			name := fmt.Sprintf("P%d", len(args)/2)
			args = append(args, "-D", name+"="+path)
			fmt.Fprintf(&profile, "(%s (subpath (param %q)))\n", action, name)
		}
	}
	const write = "allow file-read* file-write* network-bind network-outbound"
	rule(write, planned.Write...)
	rule("deny file-read-data file-write* network-outbound", planned.Deny...)
	rule(write, planned.Temp, planned.Cache)
	rule("deny file-write*", planned.Protect...)
	for _, path := range planned.Write {
		args = append(args, "-D", fmt.Sprintf("P%d=%s/.git", len(args)/2, path))
		fmt.Fprintf(&profile, "(deny file-write-unlink (literal (param \"P%d\")))\n", len(args)/2-1)
	}
	return append(args, "-p", profile.String())
}
