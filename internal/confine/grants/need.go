package grants

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/gitdir"
)

// HostNeed returns the need of a call that was refused a host. ok is false if no
// grant could name it.
func HostNeed(target string) (need Need, ok bool) {
	g := Grant{Net, strings.ToLower(target)}
	// A command chooses the name, and could make it a pattern for many hosts.
	if strings.ContainsAny(target, "*@") || g.Check(nil, "") != nil {
		return Need{}, false
	}
	host, _ := splitTarget(g.Value)
	return Need{Grant: g, Askable: !servesCloudCredentials(host)}, true
}

// servesCloudCredentials reports whether a host is one where clouds hand out a machine's keys.
func servesCloudCredentials(host string) bool {
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return strings.TrimSuffix(host, ".") == "metadata.google.internal"
	}
	addr = addr.Unmap().WithZone("")
	return addr.IsLinkLocalUnicast() || addr.String() == "100.100.100.200" ||
		netip.MustParsePrefix("fd00:ec2::/32").Contains(addr)
}

// Places are what decides which grant is offered for a path.
type Places struct {
	Root, Home string
	// Closed lists the credentials and loomtools' own files.
	Closed []string
}

// PathNeed returns the need of a call that was refused a resolved path: kind is
// Read, Dir for a file tool's write, or Write for a command's. ok is false if no
// grant would help.
func (p Places) PathNeed(kind Kind, path string) (need Need, ok bool) {
	if hostpath.WithinAny(path, []string{"/proc", "/sys", "/dev"}) || kind == Read && !hostpath.Exists(path) {
		return Need{}, false
	}
	// Showing a directory of /run would show the sockets of the host's services.
	isClosed := hostpath.WithinAny(path, p.Closed) || hostpath.Within(path, "/run")
	if isClosed || kind != Read && gitdir.IsControlPath(path) {
		return narrow(kind, path, false)
	}
	dir := nearestDir(path)
	if top := workTree(dir); top != "" && !p.tooWide(top) {
		if kind == Write { // a further root has its hooks guarded
			kind = Dir
		}
		return checked(Grant{kind, top}, p.Root, true)
	}
	if p.tooWide(dir) {
		return narrow(kind, path, kind == Read && !isDir(path))
	}
	return checked(Grant{kind, dir}, p.Root, kind == Read || !p.runsCodeLater(dir))
}

// narrow returns the need of one path, without its directory.
func narrow(kind Kind, path string, askable bool) (Need, bool) {
	if kind == Dir {
		kind = Write
	}
	if !hostpath.Exists(path) {
		path = nearestDir(path)
		askable = false
	}
	return Need{Grant{kind, path}, askable}, path != "/" && utf8.ValidString(path)
}

func checked(g Grant, root string, askable bool) (Need, bool) {
	return Need{g, askable}, g.Check(nil, root) == nil
}

// tooWide reports whether a directory holds the workspace, the home or something
// closed, or is one that the whole machine shares.
func (p Places) tooWide(dir string) bool {
	holds := func(path string) bool { return path != "" && hostpath.Within(path, dir) && hostpath.Exists(path) }
	isShared := dir == "/" || dir == hostpath.Real("/tmp")
	return isShared || holds(p.Root) || holds(p.Home) || slices.ContainsFunc(p.Closed, holds)
}

// runsCodeLater reports whether a directory is a part of a repository that no guard
// would cover, or holds the user's settings, from which git and shells run code.
func (p Places) runsCodeLater(dir string) bool {
	if strings.Contains(dir+"/", "/.git/") || p.Home != "" && hostpath.Within(dir, filepath.Join(p.Home, ".config", "git")) {
		return true
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if isBareRepository(dir) {
			return true
		}
	}
	return false
}

func isBareRepository(dir string) bool {
	return hostpath.Exists(filepath.Join(dir, "HEAD")) && isDir(filepath.Join(dir, "objects"))
}

// workTree returns the top of the repository that holds dir, or "".
func workTree(dir string) string {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if hostpath.Exists(filepath.Join(dir, ".git")) {
			return dir
		}
	}
	return ""
}

// nearestDir returns path if it is a directory, or else the nearest one above it that exists.
func nearestDir(path string) string {
	for path != "/" && !isDir(path) {
		path = filepath.Dir(path)
	}
	return path
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
