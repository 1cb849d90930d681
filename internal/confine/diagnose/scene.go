package diagnose

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/upstream"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

// Scene is what a command ran under. Its methods word refusals.
type Scene struct {
	Policy *policy.Policy
	Plan   *plan.Plan
	// Supervised says that the command's writes and connections were heard.
	Supervised bool
}

// shown returns a name that a command chose, as one word of a sentence.
func shown(name string) string {
	const longest = 400
	name = words.Shorten(name, longest)
	needsQuotes := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) || r == unicode.ReplacementChar }
	if strings.ContainsFunc(name, needsQuotes) {
		return strconv.Quote(name)
	}
	return name
}

func refusal(kind Kind, target, grant, format string, operands ...any) Refusal {
	return Refusal{Kind: kind, Target: target, Grant: grant, Text: fmt.Sprintf(format, operands...)}
}

// incidentalNames belong to files that programs write in passing, and do without.
var incidentalNames = []string{
	"/__pycache__", "/go/telemetry", "/hsperfdata_", "/.java_pid", "/index.lock", "/lfs/tmp", "/fontconfig",
	"_history", "lesshst", "/.viminf", "/.wget-hsts", "/shims/", "/.rustup/tmp",
}

// standardDirs are those of the home directory that programs create on the way to their own.
var standardDirs = []string{".config", ".cache", ".local", ".local/share", ".local/state"}

// IsIncidental reports whether a refused write is worth a mention only if the
// command complains of it. That goes also for one that the user could not make.
func (s Scene) IsIncidental(path string) bool {
	if slices.ContainsFunc(incidentalNames, func(name string) bool { return strings.Contains(path, name) }) {
		return true
	}
	if inHome, ok := strings.CutPrefix(path, s.Policy.RealHome()+"/"); ok && slices.Contains(standardDirs, inHome) {
		return true
	}
	return unix.Access(path, unix.W_OK) != nil && unix.Access(existingAncestor(filepath.Dir(path)), unix.W_OK) != nil
}

// goUmaskProbe ends the name of a file that go makes for a moment, beside the one that it installs.
const goUmaskProbe = "-go-tmp-umask"

// PrivateInstall explains a program that go install has put among the private caches.
func (s Scene) PrivateInstall(path string) (r Refusal, ok bool) {
	dir := filepath.Dir(path)
	if !strings.HasSuffix(dir, "/gopath/bin") || !hostpath.Within(dir, s.Plan.Cache) {
		return Refusal{}, false
	}
	path = strings.TrimSuffix(path, goUmaskProbe)
	return refusal(Other, path, "", "GOPATH is the sandbox's own, so %s is not in PATH, and the user does not get it. "+
		"Run it by that path, or set GOBIN to a directory in the workspace.", shown(path)).causedBy(dir), true
}

// Write explains a write outside the writable paths. inPlace says that it would
// have changed only a file that exists, and no directory.
func (s Scene) Write(path string, inPlace bool) Refusal {
	pol := s.Policy
	path = strings.TrimSuffix(path, goUmaskProbe)
	if pol.IsCredential(path) || strings.Contains(path+"/", "/.gnupg/") {
		return s.credential(path)
	}
	if pol.ReadOnly && hostpath.WithinAny(path, s.Plan.Read) && !hostpath.WithinAny(path, pol.AllowRead) {
		r := refusal(Other, path, "",
			"The workspace is read-only (--read-only), so %s was not written. Write in $TMPDIR.", shown(path))
		return r.causedBy("--read-only")
	}
	if cache, _, isNpms := strings.Cut(path, "/_cacache/"); isNpms {
		return readOnlyNpmCache(path, cache)
	}
	grant := path
	if !inPlace {
		grant = existingAncestor(filepath.Dir(path))
	}
	if repository := repositoryAround(grant); repository != "" {
		return s.repositoryWrite(path, repository)
	}
	const refused = "Commands write only in the workspace and $TMPDIR, so writing %s was refused."
	switch {
	case hostpath.Within(path, pol.StateDir), unix.Access(grant, unix.W_OK) != nil:
		return refusal(Other, path, "", refused+" No flag can open it.", shown(path)).causedBy(grant)
	case strings.HasSuffix(path, "/.gitconfig.lock"), strings.HasSuffix(path, "/git/config.lock"):
		return refusal(Git, path, "", refused+" Use git config without --global, or git -c NAME=VALUE.", shown(path))
	case hostpath.Within(pol.RealHome(), grant): // too much to ask for
		return refusal(Write, path, "", refused+" The user can create it, and open it with --allow-write %[1]s.", shown(path))
	}
	return refusal(Write, path, grant,
		refused+" The user can allow that with --allow-write %s.", shown(path), shown(grant))
}

// MovedRoot explains a write that is refused because a root is no longer at its path.
func (Scene) MovedRoot(root string) Refusal {
	return refusal(Other, root, "", "%s was moved while the command ran, so a write was refused: it could not have been undone. "+
		"The user must move it back, or start loomtools in its new place.", shown(root))
}

// readOnlyNpmCache offers no grant, since a command that wrote there could plant code in other projects.
func readOnlyNpmCache(path, cache string) Refusal {
	return refusal(Other, path, "", "npm's cache %s is read-only here, so npm finds in it only what a lock file names. "+
		`Use npm ci, or --cache "$TMPDIR" for npm pack. To install more, the user can pass --allow-net @packages.`,
		shown(cache)).causedBy(cache)
}

func (s Scene) repositoryWrite(path, repository string) Refusal {
	if filepath.Base(repository) == ".git" && hostpath.Within(s.Policy.Root, filepath.Dir(repository)) {
		return partOfRepository(path, repository)
	}
	return refusal(Write, path, repository,
		"The repository %s lies outside the workspace, so writing %s was refused. "+
			"The user can allow that with --allow-write %[1]s.", shown(repository), shown(path))
}

func partOfRepository(path, repository string) Refusal {
	return refusal(Write, path, repository,
		"The workspace is only a part of a repository, whose %s is closed to commands. "+
			"To let them commit, the user can pass --allow-write %[1]s, which also opens its hooks and config.", shown(repository))
}

func existingAncestor(path string) string {
	for !hostpath.Exists(path) && path != "/" {
		path = filepath.Dir(path)
	}
	return path
}

// repositoryAround returns the git directory that holds a path, or "".
func repositoryAround(path string) string {
	for ; path != "/"; path = filepath.Dir(path) {
		if hostpath.Exists(path+"/HEAD") && hostpath.Exists(path+"/objects") && hostpath.Exists(path+"/refs") {
			return path
		}
	}
	return ""
}

func (s Scene) credential(path string) Refusal {
	if strings.Contains(path+"/", "/.gnupg/") {
		return signing(path)
	}
	r := refusal(Credential, path, "", "%s is a credential, and hidden from commands. "+
		"The user can show it with --allow-read %[1]s.", shown(path))
	return r.causedBy(filepath.Dir(path))
}

func signing(keys string) Refusal {
	if before, _, found := strings.Cut(keys, "/.gnupg/"); found {
		keys = before + "/.gnupg"
	}
	return refusal(Credential, keys, "", "Keys (%s) and their agents are hidden from commands, so nothing can be signed. "+
		"Leave a signed commit or tag to the user or, if they agree, pass --no-gpg-sign.", shown(keys)).causedBy("signing")
}

// GitFile explains a change to a path at or below one that a repository's guard covers.
func (s Scene) GitFile(path, guarded string) Refusal {
	if slices.ContainsFunc(s.Policy.Protect, func(own string) bool { return hostpath.Within(own, guarded) }) {
		return refusal(Other, path, "",
			"Changing %s was refused: it holds loomtools' own settings or records.", shown(path))
	}
	if repository := submoduleOf(guarded); repository != "" {
		return refusal(Git, path, "",
			"Changing %s was refused: git runs what a submodule's hooks and config name, so they are protected. "+
				"git config takes harmless settings. To remove the submodule's repository, the user must delete %s. "+
				"The user can lift the protection with --allow-write %[2]s.", shown(path), shown(repository)).causedBy(repository)
	}
	return refusal(Git, path, "",
		"Changing %s was refused: git runs what a repository's hooks and config name, so they and .git "+
			"are protected. git config takes harmless settings. The user can lift that with --allow-write %s.",
		shown(path), shown(guarded)).causedBy(guarded)
}

// submoduleOf returns the submodule's repository that a guarded path is, or is a file of, or "".
// The directories above it hold other submodules' too.
func submoduleOf(guarded string) string {
	for _, dir := range []string{guarded, filepath.Dir(guarded)} {
		if strings.Contains(dir, "/.git/modules/") && hostpath.Exists(filepath.Join(dir, "HEAD")) {
			return dir
		}
	}
	return ""
}

// SelfConfined explains a write that the supervisor does not make, since it would
// pass over the program's own rules.
func (s Scene) SelfConfined(path string) Refusal {
	return s.notDelegated(path, "Writing "+shown(path)+" was refused, since the program runs under Landlock rules of its own.")
}

func (s Scene) unreadable() Refusal {
	return s.notDelegated("", "A write could not be inspected, since the program is not dumpable or the path is over 4,096 bytes.")
}

func (s Scene) notDelegated(path, why string) Refusal {
	return refusal(Other, path, "", "%s To protect %s, the landlock sandbox lets such a program write only in $TMPDIR. "+
		"Work there, and copy the result.", why, shown(s.Plan.Exposed[0])).causedBy("not delegated")
}

// GitSetting explains a change to a setting that is not known to be harmless. The
// name is empty if the file was not valid.
func (Scene) GitSetting(config, name string) Refusal {
	if name == "" {
		return refusal(Git, config, "",
			"The change to %s was refused, since git could not read the file before or after it.", shown(config))
	}
	instead := "Pass it to one command with git -c NAME=VALUE."
	if strings.HasPrefix(name, "extensions.") { // git writes these by itself
		instead = "The user must run this command outside the sandbox."
	}
	if name == "core.hookspath" {
		instead = "So no hooks were installed; the user must do that outside the sandbox."
	}
	return refusal(Git, name, "",
		"The git setting %s was refused: only settings that can run no code and include no file are "+
			"accepted in %s. %s The user can lift that with --allow-write %[2]s.", shown(name), shown(config), instead)
}

// Unreachable explains a connection that the sandbox's network does not carry.
func (s Scene) Unreachable(to netip.AddrPort) Refusal {
	address := to.String()
	if to.Addr().IsLoopback() {
		r := refusal(Net, address, address,
			"Port %d belongs to a service of the host's, and commands reach only their own. "+
				"The user can open it with --allow-net %s.", to.Port(), address)
		return r.causedBy(fmt.Sprint("port ", to.Port()))
	}
	return refusal(Net, address, "", "The connection to %s was refused: %s", address, s.howToReach(address))
}

// NotReached explains why the proxy could not pass a request on to an allowed host.
func NotReached(address string, err error) Refusal {
	const longest = 400
	why := words.Shorten(words.OneLine(err.Error()), longest)
	if _, isUpstream := errors.AsType[*upstream.ProxyError](err); isUpstream {
		return refusal(Other, address, "", "The host is allowed, but %s.", why).causedBy(address)
	}
	return refusal(Other, address, "", "%s is allowed, but was not reached: %s.", shown(address), why).causedBy(address)
}

// Undeliverable explains a datagram for a service of the host's.
func (Scene) Undeliverable(to netip.AddrPort) Refusal {
	return refusal(Other, to.String(), "",
		"UDP port %d belongs to a program of the host's, and commands reach only their own. No flag can open it.", to.Port())
}

// LookedUp explains a name that does not resolve.
func (s Scene) LookedUp(host string) Refusal {
	return refusal(Net, host, "", "%s does not resolve here: %s", shown(host), s.howToReach(shown(host)))
}

func (s Scene) howToReach(host string) string {
	return "commands have no network but the proxy in $HTTPS_PROXY, which this program did not use. " +
		"For one that does, the user can open a host with --allow-net " + host + "."
}

// PortTaken explains a port on which a command cannot listen.
func (Scene) PortTaken(port uint16) Refusal {
	return refusal(Other, strconv.Itoa(int(port)), "", "A program outside the sandbox listens on port %d, "+
		"and the landlock sandbox shares the host's ports. Use another.", port)
}
