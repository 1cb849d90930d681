package sandbox

import (
	"slices"
	"strings"
	"sync"

	"example.com/loomtools/internal/hostpath"
)

// notes holds what the sandbox did, until a caller asks.
type notes struct {
	mu    sync.Mutex
	lines []string
}

func (n *notes) add(line string) {
	const most = 8
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case slices.Contains(n.lines, line), len(n.lines) > most:
	case len(n.lines) == most:
		n.lines = append(n.lines, "More was refused.")
	default:
		n.lines = append(n.lines, line)
	}
}

func (n *notes) take() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	lines := n.lines
	n.lines = nil
	return lines
}

// Explain returns lines for the reader of a command's output: what the sandbox
// has refused or removed since it was last asked and, if the command failed, the
// rule that the output points to, with the flag that lifts it.
func (s *Sandbox) Explain(output string, failed bool) []string {
	lines := s.notes.take()
	s.mu.Lock()
	live := s.session
	s.mu.Unlock()
	if failed && len(lines) == 0 && live != nil && live.mode != Off {
		if rule := s.suspect(live.mode, output); rule != "" {
			lines = append(lines, rule)
		}
	}
	return lines
}

func (s *Sandbox) suspect(mode Mode, output string) string {
	lower := strings.ToLower(output)
	says := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(lower, sign) })
	}
	readOnly := says("read-only file system", "erofs")
	denied := says("permission denied", "operation not permitted", "eacces", "eperm")
	busy := says("device or resource busy", "ebusy")
	offline := says("network is unreachable", "could not resolve", "couldn't resolve", "temporary failure in name resolution",
		"temporary failure resolving", "name or service not known", "eai_again", "enotfound", "enetunreach", "no such host", "dial tcp: lookup")
	switch {
	case (readOnly || busy) && says(".git/config", ".git/hooks", "'.git'", "could not write config file") && !s.config.ReadOnly:
		return "The repository's .git, hooks and config are protected. Use git -c NAME=VALUE or an explicit URL, or ask the user for --allow-write " + s.config.Root + "/.git."
	case mode != Namespaces && (offline || denied && says("socket", "listen", "connect", "urlopen", "dial")):
		return "The " + string(mode) + " sandbox has no network and no loopback; --allow-net needs namespaces (see `loomtools doctor`), or --sandbox off."
	case offline && len(s.rules) > 0:
		return "Allowed hosts are reached only through $HTTPS_PROXY, which this program seems to ignore. Other hosts need --allow-net HOST."
	case offline:
		return "Commands have no network. The user can open a host with --allow-net HOST."
	case (denied || readOnly || says("no such file")) && s.namesCredential(output):
		return "Credentials are hidden from commands. The user can show a path with --allow-read PATH."
	case (denied || busy) && len(s.hidden) > 0:
		return "This may be a path that the user's --hide rule covers."
	case s.config.ReadOnly && (readOnly || denied && mode != Namespaces):
		return "The workspace is read-only (--read-only). Write in $TMPDIR."
	case readOnly, denied && mode != Namespaces:
		return "Commands write only in the workspace and $TMPDIR. The user can open a path with --allow-write PATH."
	case mode == Namespaces && says("connection refused", "econnrefused", "failed to connect", "couldn't connect"):
		return "Loopback here is the sandbox's own. For a service on the host, the user can pass --allow-net 127.0.0.1:PORT."
	case (denied || says("no such file", "cannot connect")) && says(".sock"):
		return "The host's Unix sockets are out of reach. The user can open one with --allow-write PATH."
	}
	for _, pair := range s.env {
		if name, _, _ := strings.Cut(pair, "="); len(name) > 3 && strings.Contains(output, name) && s.withholds(pair, mode) {
			return "The variable " + name + " is withheld from commands. The user can pass it with --pass-env " + name + "."
		}
	}
	return ""
}

func (s *Sandbox) namesCredential(output string) bool {
	home := hostpath.Real(s.env.Expand("~"))
	return slices.ContainsFunc(s.credentials(), func(path string) bool {
		return strings.Contains(output, path) || strings.Contains(output, "~"+strings.TrimPrefix(path, home))
	})
}

// limits lists what a mode does not enforce, given the kernel's Landlock version.
func limits(mode Mode, abi int) []string {
	if mode == Off {
		return []string{"Nothing is confined: commands can do all that the user can, whatever --hide and --read-only say."}
	}
	list := []string{"Nested repositories, and hooks that core.hooksPath keeps in the workspace, are not protected."}
	add := func(applies bool, limit string) {
		if applies {
			list = append(list, limit)
		}
	}
	add(mode == Seatbelt, "This mode is untested. A process that leaves its process group and its parent may outlive its command.")
	add(mode == Namespaces && abi < 9, "Before Landlock ABI 9, only the Unix sockets under /run, /tmp and $XDG_RUNTIME_DIR are hidden.")
	add(mode != Namespaces, "There is no loopback, and no --allow-net, --publish or --hide; $TMPDIR stands in for /tmp.")
	add(mode == Landlock, "git's hooks and config are writable; modes and times outside the workspace can change.")
	add(mode == Landlock, "Other processes' command lines, and the names of hidden files, are visible; /dev/shm and terminals are shared with the host.")
	add(mode == Landlock && abi < 9, "Before Landlock ABI 9, commands get socket pairs but no other Unix sockets.")
	add(mode == Landlock && abi < 6, "Before Landlock ABI 6, commands can signal the user's other processes.")
	add(mode != Seatbelt && abi < 2, "With Landlock ABI 1, files cannot be renamed or linked across directories.")
	return list
}
