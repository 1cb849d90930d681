package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/files/gitdir"
)

// symptom is a set of ways to word one failure. A phrase matches in any case. An
// errno's name matches in capitals only: FileNotFoundError is no ENOTFOUND.
type symptom []string

var (
	saysReadOnly = symptom{"read-only file system", "EROFS"}
	saysDenied   = symptom{"permission denied", "operation not permitted", "EACCES", "EPERM"}
	saysBusy     = symptom{"device or resource busy", "EBUSY"}
	saysMissing  = symptom{"no such file", "ENOENT", "cannot connect"}
	saysRefused  = symptom{"connection refused", "ECONNREFUSED", "failed to connect", "couldn't connect"}
	saysSpecial  = symptom{"can only add regular files", "unsupported file type"} // git, of a hidden file
	saysSocket   = symptom{"socket", "listen", "connect", "urlopen", "dial "}
	saysOffline  = symptom{"network is unreachable", "not resolve host", "n't resolve host", "temporary failure in name resolution",
		"temporary failure resolving", "name or service not known", "EAI_AGAIN", "ENOTFOUND", "ENETUNREACH", "no such host", "dial tcp: lookup"}
)

// evidence is a command's output, or a line of it.
type evidence struct{ text, lower string }

func newEvidence(text string) evidence { return evidence{text, strings.ToLower(text)} }

func (e evidence) shows(symptoms ...symptom) bool {
	return slices.ContainsFunc(slices.Concat(symptoms...), func(sign string) bool {
		if sign[0] == 'E' {
			return hasWord(e.text, sign)
		}
		return strings.Contains(e.lower, sign)
	})
}

func hasWord(text, word string) bool {
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) && (text[i] == '_' || unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i])))
	}
	for at := 0; ; at++ {
		i := strings.Index(text[at:], word)
		if i < 0 {
			return false
		}
		if at += i; !inWord(at-1) && !inWord(at+len(word)) {
			return true
		}
	}
}

// suspect returns the rule that a failed command's output points to, or "".
func (s *Sandbox) suspect(plan *setup, output string) string {
	const mostLines, longest = 50, 1000 // each costs a few looks at the disk
	all, looked := newEvidence(output), 0
	switch {
	case plan.Mode == Seatbelt && all.shows(saysOffline), plan.Mode != Namespaces && all.shows(saysRefused):
		return noSockets(plan.Mode)
	case all.shows(saysOffline) && len(s.rules) > 0:
		return "Allowed hosts are reached only through $HTTPS_PROXY, which this program seems to ignore. Other hosts need --allow-net HOST."
	case all.shows(saysOffline):
		return "Commands have no network. The user can open a host with --allow-net HOST."
	}
	for text := range strings.Lines(output) {
		line := newEvidence(text[:min(len(text), longest)])
		if !line.shows(saysReadOnly, saysDenied, saysBusy, saysMissing, saysRefused, saysSpecial) {
			continue
		}
		if rule := s.suspectLine(plan, line, all); rule != "" {
			return rule
		}
		if looked++; looked == mostLines {
			break
		}
	}
	for _, pair := range s.env {
		if name, _, _ := strings.Cut(pair, "="); len(name) > 3 && s.withholds(pair, plan.Mode) && hasWord(output, name) {
			return "The variable " + name + " is withheld from commands. The user can pass it with --pass-env " + name + "."
		}
	}
	return ""
}

func noSockets(mode Mode) string {
	if mode == Seatbelt {
		return "The seatbelt sandbox has no network and no loopback. The user can pass --sandbox off."
	}
	return "The landlock sandbox has no network and no loopback. The user can open a host with --allow-net HOST[:PORT]; a server needs namespaces (see `loomtools doctor`)."
}

func (s *Sandbox) suspectLine(plan *setup, line, all evidence) string {
	c, mounts := &s.config, plan.Mode == Namespaces
	words := strings.FieldsFunc(line.text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"`‘’“”:,()[]", r) })
	// A line that starts with a program's path is not about that program.
	if len(words) > 1 && strings.HasPrefix(line.text, words[0]+": ") && strings.Contains(words[0], "/bin/") {
		words = words[1:]
	}
	var paths []string
	for _, word := range words {
		if word = s.env.Expand(word); !filepath.IsAbs(word) {
			word = filepath.Join(c.Root, word)
		}
		paths = append(paths, hostpath.Real(strings.TrimSuffix(word, ".")))
	}
	names := func(match func(path string) bool) bool { return slices.ContainsFunc(paths, match) }
	unwritable := line.shows(saysReadOnly) || !mounts && line.shows(saysDenied)
	repo := gitdir.Find(c.Root)
	switch {
	case repo != nil && !c.ReadOnly && line.shows(saysReadOnly, saysBusy) && names(func(path string) bool {
		return path == repo.DotGit || slices.ContainsFunc(repo.Guarded(c.AllowWrite), func(guarded string) bool { return hostpath.Within(path, hostpath.Real(guarded)) })
	}):
		return "The repository's .git, hooks and config are protected. Use git -c NAME=VALUE or an explicit URL, or ask the user for --allow-write " + cmp.Or(repo.Common, repo.DotGit) + "."
	case names(s.isCredential):
		return "Credentials are hidden from commands. The user can show a path with --allow-read PATH."
	case !line.shows(saysMissing) && names(func(path string) bool {
		rel, inside := strings.CutPrefix(path, c.Root+"/")
		return inside && s.hidden.Covers(rel) && (hostpath.Exists(path) || strings.Contains(rel, "/"))
	}):
		return "The user's --hide rule covers this path. Leave it out."
	case names(func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().Type() == fs.ModeSocket && !hostpath.WithinAny(path, plan.Write)
	}):
		return "The host's Unix sockets are out of reach. The user can open one with --allow-write PATH."
	case !mounts && line.shows(saysDenied) && all.shows(saysSocket) && (line.shows(saysSocket) || !strings.Contains(line.text, "/")):
		return noSockets(plan.Mode)
	case unwritable && names(func(path string) bool {
		return !hostpath.WithinAny(path, append([]string{c.Root, plan.Temp, plan.Cache}, plan.Write...))
	}),
		line.shows(saysReadOnly) && !c.ReadOnly:
		return "Commands write only in the workspace and $TMPDIR. The user can open a path with --allow-write PATH."
	case unwritable && c.ReadOnly:
		return "The workspace is read-only (--read-only). Write in $TMPDIR."
	case mounts && line.shows(saysRefused) && hostMayListen(all.text):
		return "Loopback here is the sandbox's own. For a service on the host, the user can pass --allow-net 127.0.0.1:PORT."
	case mounts && line.shows(saysMissing) && names(func(path string) bool {
		return hostpath.Within(path, "/tmp") && !hostpath.WithinAny(path, slices.Concat(plan.Read, plan.Write, []string{s.env.Expand("~"), c.StateDir})) &&
			path != "/tmp" && hostpath.Exists(path)
	}):
		return "/tmp here is the sandbox's own. The user can show a path of the host's with --allow-read PATH."
	}
	return ""
}

func (s *Sandbox) isCredential(path string) bool {
	return slices.ContainsFunc(s.credentials(), func(credential string) bool {
		return hostpath.Exists(credential) && hostpath.Within(path, hostpath.Real(credential))
	})
}

// hostMayListen is false if the output names loopback ports, and the host listens
// on none. It reads the kernel's tables, since connecting would disturb a service.
func hostMayListen(output string) bool {
	named := regexp.MustCompile(`(?:localhost|127\.0\.0\.1|::1\]?)(?::|/| port )(\d+)`).FindAllStringSubmatch(output, 16)
	table := gitdir.ReadSmall("/proc/net/tcp") + gitdir.ReadSmall("/proc/net/tcp6")
	return len(named) == 0 || slices.ContainsFunc(named, func(match []string) bool {
		port, _ := strconv.Atoi(match[1])
		return strings.Contains(table, fmt.Sprintf(":%04X 00000000", port)) // a listener has no peer
	})
}
