package box

import (
	"os"
	"path/filepath"
	"slices"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/toolchain"
	"example.com/loomtools/internal/files/gitdir"
)

// systemSSHConfig is a variable for the tests, which cannot change the machine's.
var systemSSHConfig = "/etc/ssh/ssh_config"

// sshCopies returns mounts that put the user's own copy over each file that ssh's
// system settings include. In an ordinary user's namespace root's files seem to
// belong to nobody, and ssh refuses to start on such a file.
func sshCopies(dir string) (mounts []plan.Mount) {
	const most = 256
	if os.Geteuid() == 0 {
		return nil
	}
	files := []string{systemSSHConfig}
	for i := 0; i < len(files) && i < most; i++ {
		text := gitdir.ReadSmall(files[i])
		for _, pattern := range toolchain.SSHValues(text, "Include") {
			if !filepath.IsAbs(pattern) {
				pattern = filepath.Join(filepath.Dir(systemSSHConfig), pattern)
			}
			matches, _ := filepath.Glob(pattern)
			for _, match := range matches {
				if file := hostpath.Real(match); !slices.Contains(files, file) {
					files = append(files, file)
				}
			}
		}
		info, err := os.Stat(files[i])
		if i == 0 || err != nil || !info.Mode().IsRegular() { // ssh does not check the first
			continue
		}
		own := filepath.Join(dir, "ssh-"+hostpath.Key(files[i]))
		if os.WriteFile(own, []byte(text), 0o600) == nil {
			mounts = append(mounts, plan.Mount{Kind: plan.BindReadOnly, Target: files[i], Source: own})
		}
	}
	return mounts
}
