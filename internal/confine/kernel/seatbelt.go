package kernel

import (
	"fmt"
	"path/filepath"
	"strings"

	"example.com/loomtools/internal/confine/plan"
)

// seatbeltBase names each sysctl, since kern.procargs2 shows any process's
// environment. dirhelper tells programs the user's temporary directory.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork file-read* pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.proc.all") (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.ipc.somaxconn" "kern.maxfiles"
    "kern.maxfilesperproc" "kern.maxproc" "kern.ngroups" "kern.secure_kernel" "kern.usrstack64" "kern.version"
    "sysctl.proc_cputype" "sysctl.proc_translated" "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.logger")
  (global-name "com.apple.bsd.dirhelper"))
(allow system-socket (socket-domain AF_UNIX))
(allow file-write* file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
`

// A rule on one operation beats a later rule on a wildcard. So these two name the
// same operations, and between them the later wins.
const (
	seatbeltOpen  = "allow file-read-data file-write* network-bind network-outbound"
	seatbeltClose = "deny file-read-data file-write* network-bind network-outbound"
)

// seatbeltArgs returns the options of sandbox-exec that enforce a plan. Paths go
// in as parameters, so that none can be read as part of the profile. userTemp is
// the directory that macOS gives the user for temporary files, or "".
func seatbeltArgs(planned *plan.Plan, userTemp string) []string {
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	var args []string
	rule := func(action, filter string, paths ...string) {
		for _, path := range paths {
			name := fmt.Sprintf("P%d", len(args)/2)
			args = append(args, "-D", name+"="+path)
			fmt.Fprintf(&profile, "(%s (%s (param %q)))\n", action, filter, name)
		}
	}
	if userTemp != "" { // mktemp and /usr/bin/git write there, whatever $TMPDIR says
		rule("allow file-write*", "prefix", filepath.Join(userTemp, "tmp."), filepath.Join(userTemp, "xcrun_db"))
	}
	rule(seatbeltOpen, "subpath", planned.Write...)
	rule(seatbeltClose, "subpath", planned.Deny...)
	rule(seatbeltOpen, "subpath", planned.Temp, planned.Cache) // they lie in the state directory
	rule("deny file-write*", "subpath", planned.Protect...)
	for _, path := range planned.Write {
		rule("deny file-write-unlink", "literal", path+"/.git")
	}
	return append(args, "-p", profile.String())
}
