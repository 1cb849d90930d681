package plan

import (
	"example.com/loomtools/internal/confine/policy"
)

// Limits lists what a mode does not enforce, given the kernel's Landlock version.
func Limits(mode policy.Mode, abi int) []string {
	if mode == policy.Off {
		return []string{"Nothing is confined: commands can do all that the user can, whatever --hide and --read-only say."}
	}
	list := []string{"Nested repositories, and hooks whose code lies in the workspace, are not protected."}
	add := func(applies bool, limit string) {
		if applies {
			list = append(list, limit)
		}
	}
	add(mode == policy.Seatbelt, "This mode is untested. A process that leaves its process group and its parent may outlive its command.")
	add(mode == policy.Namespaces && abi < 9, "Before Landlock ABI 9, only the Unix sockets under /run, /tmp and $XDG_RUNTIME_DIR are hidden.")
	add(mode != policy.Namespaces, "There is no --hide; $TMPDIR stands in for /tmp.")
	add(mode == policy.Seatbelt, "There is no loopback, and no --allow-net or --publish.")
	add(mode == policy.Landlock, "Commands listen on the host's loopback, where any local user can reach them.")
	add(mode == policy.Landlock, "A program that is not dumpable, or has Landlock rules of its own, may be unable to write in a repository.")
	add(mode == policy.Landlock, "Modes and times outside the workspace can change.")
	add(mode == policy.Landlock, "Other processes' command lines, and the names of hidden files, are visible; /dev/shm and terminals are shared with the host.")
	add(mode == policy.Landlock && abi < 9, "Before Landlock ABI 9, commands get socket pairs but no other Unix sockets.")
	add(mode == policy.Landlock && abi < 6, "Before Landlock ABI 6, commands can signal the user's other processes.")
	add(mode == policy.Landlock && abi >= 6 && abi < 8, "Before Landlock ABI 8, a command cannot signal a job from before a grant; the job tool can stop it.")
	add(mode != policy.Seatbelt && abi < 2, "Before Linux 5.19, files cannot be renamed or linked across directories: "+
		"git mv, git branch -m and cargo build of a library fail.")
	add(mode == policy.Seatbelt, "Commands can write tmp.* and xcrun_db* in the user's folder under /var/folders.")
	return list
}
