package diagnose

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
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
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
		at += i
		if !inWord(at-1) && !inWord(at+len(word)) {
			return true
		}
	}
}

// Suspect returns the rule that a failed command's output points to, or "".
func Suspect(pol *policy.Policy, p *plan.Plan, output string) string {
	const mostLines, longest = 50, 1000 // each costs a few looks at the disk
	all := newEvidence(output)
	looked := 0
	switch {
	case p.Mode == policy.Seatbelt && all.shows(saysOffline), p.Mode != policy.Namespaces && all.shows(saysRefused):
		return noSockets(p.Mode)
	case all.shows(saysOffline) && len(pol.Net) > 0:
		return "Allowed hosts are reached only through $HTTPS_PROXY, which this program seems to ignore. Other hosts need --allow-net HOST."
	case all.shows(saysOffline):
		return "Commands have no network. The user can open a host with --allow-net HOST."
	}
	for text := range strings.Lines(output) {
		line := newEvidence(text[:min(len(text), longest)])
		if !line.shows(saysReadOnly, saysDenied, saysBusy, saysMissing, saysRefused, saysSpecial) {
			continue
		}
		if rule := suspectLine(pol, p, line, all); rule != "" {
			return rule
		}
		looked++
		if looked == mostLines {
			break
		}
	}
	for _, pair := range pol.Env {
		if name, _, _ := strings.Cut(pair, "="); len(name) > 3 && pol.Withholds(pair, p.Mode) && hasWord(output, name) {
			return "The variable " + name + " is withheld from commands. The user can pass it with --pass-env " + name + "."
		}
	}
	return ""
}

func noSockets(mode policy.Mode) string {
	if mode == policy.Seatbelt {
		return "The seatbelt sandbox has no network and no loopback. The user can pass --sandbox off."
	}
	return "The landlock sandbox has no network and no loopback. The user can open a host with --allow-net HOST[:PORT]; a server needs namespaces (see `loomtools doctor`)."
}

func suspectLine(pol *policy.Policy, p *plan.Plan, line, all evidence) string {
	mounts := p.Mode == policy.Namespaces
	words := strings.FieldsFunc(line.text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"`‘’“”:,()[]", r) })
	// A line that starts with a program's path is not about that program.
	if len(words) > 1 && strings.HasPrefix(line.text, words[0]+": ") && strings.Contains(words[0], "/bin/") {
		words = words[1:]
	}
	var paths []string
	for _, word := range words {
		word = pol.Env.Expand(word)
		if !filepath.IsAbs(word) {
			word = filepath.Join(pol.Root, word)
		}
		paths = append(paths, hostpath.Real(strings.TrimSuffix(word, ".")))
	}
	names := func(match func(path string) bool) bool { return slices.ContainsFunc(paths, match) }
	unwritable := line.shows(saysReadOnly) || !mounts && line.shows(saysDenied)
	repo := gitdir.Find(pol.Root)
	switch {
	case repo != nil && !pol.ReadOnly && line.shows(saysReadOnly, saysBusy) && names(func(path string) bool {
		return path == repo.DotGit || slices.ContainsFunc(repo.Guarded(pol.AllowWrite), func(guarded string) bool { return hostpath.Within(path, hostpath.Real(guarded)) })
	}):
		return "The repository's .git, hooks and config are protected. Use git -c NAME=VALUE or an explicit URL, or ask the user for --allow-write " + cmp.Or(repo.Common, repo.DotGit) + "."
	case names(pol.IsCredential):
		return "Credentials are hidden from commands. The user can show a path with --allow-read PATH."
	case !line.shows(saysMissing) && names(func(path string) bool {
		rel, inside := strings.CutPrefix(path, pol.Root+"/")
		return inside && pol.Hidden.Covers(rel) && (hostpath.Exists(path) || strings.Contains(rel, "/"))
	}):
		return "The user's --hide rule covers this path. Leave it out."
	case names(func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().Type() == fs.ModeSocket && !hostpath.WithinAny(path, p.Write)
	}):
		return "The host's Unix sockets are out of reach. The user can open one with --allow-write PATH."
	case !mounts && line.shows(saysDenied) && all.shows(saysSocket) && (line.shows(saysSocket) || !strings.Contains(line.text, "/")):
		return noSockets(p.Mode)
	case unwritable && names(func(path string) bool {
		return !hostpath.WithinAny(path, append([]string{pol.Root, p.Temp, p.Cache}, p.Write...))
	}),
		line.shows(saysReadOnly) && !pol.ReadOnly:
		return "Commands write only in the workspace and $TMPDIR. The user can open a path with --allow-write PATH."
	case unwritable && pol.ReadOnly:
		return "The workspace is read-only (--read-only). Write in $TMPDIR."
	case mounts && line.shows(saysRefused) && HostMayListen(all.text):
		return "Loopback here is the sandbox's own. For a service on the host, the user can pass --allow-net 127.0.0.1:PORT."
	case mounts && line.shows(saysMissing) && names(func(path string) bool {
		return hostpath.Within(path, "/tmp") && !hostpath.WithinAny(path, slices.Concat(p.Read, p.Write, []string{pol.Env.Expand("~"), pol.StateDir})) &&
			path != "/tmp" && hostpath.Exists(path)
	}):
		return "/tmp here is the sandbox's own. The user can show a path of the host's with --allow-read PATH."
	}
	return ""
}

// HostMayListen is false if the output names loopback ports, and the host listens
// on none. It reads the kernel's tables, since connecting would disturb a service.
func HostMayListen(output string) bool {
	named := regexp.MustCompile(`(?:localhost|127\.0\.0\.1|::1\]?)(?::|/| port )(\d+)`).FindAllStringSubmatch(output, 16)
	table := gitdir.ReadSmall("/proc/net/tcp") + gitdir.ReadSmall("/proc/net/tcp6")
	return len(named) == 0 || slices.ContainsFunc(named, func(match []string) bool {
		port, _ := strconv.Atoi(match[1])
		return strings.Contains(table, fmt.Sprintf(":%04X 00000000", port)) // a listener has no peer
	})
}
