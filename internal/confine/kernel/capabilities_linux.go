package kernel

import (
	"os"

	"golang.org/x/sys/unix"
)

func capabilities() (header unix.CapUserHeader, data [2]unix.CapUserData, err error) {
	header.Version = unix.LINUX_CAPABILITY_VERSION_3
	err = unix.Capget(&header, &data[0])
	return header, data, err
}

// HasCapability reports whether the calling thread has one of the first 32 capabilities.
func HasCapability(capability uint) bool {
	_, data, err := capabilities()
	return err == nil && data[0].Effective&(1<<capability) != 0
}

// dropCapabilities leaves root only what it needs to handle files as root does.
func dropCapabilities() error {
	var kept uint32
	if os.Geteuid() == 0 {
		kept = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID
	}
	for capability := range 64 {
		if capability >= 32 || kept&(1<<capability) == 0 {
			// Where this is not allowed, no_new_privs has the same effect.
			_ = unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(capability), 0, 0, 0)
		}
	}
	header, data, err := capabilities()
	if err != nil {
		return err
	}
	kept &= data[0].Permitted
	data = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &data[0])
}
