package diagnose

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/confine/supervisor"
	"example.com/loomtools/internal/files/gitdir"
)

// Case is a command that has ended, or printed more.
type Case struct {
	Args []string
	// Dir is where it began.
	Dir    string
	Output string
	Failed bool
	// Known lists what it is known to have been refused.
	Known []Refusal
	// Incidental lists the paths of its refused writes that IsIncidental accepts.
	Incidental []string
	// Unheard says that it tried a write that the supervisor could not read, and so
	// could not have made for it.
	Unheard bool
	// LoginPath returns the PATH of the user's login shell. It may be nil.
	LoginPath func() []string
}

// inquiry is the search of one case for refusals.
type inquiry struct {
	Scene
	Case
	all   evidence
	found []Refusal
}

// Suspect finds the refusals that the supervisor does not hear of, such as reads,
// from what a command printed. Where a look at the machine bears the output out,
// the exit code does not matter. A mere guess is made only for a command that failed.
func (s Scene) Suspect(c Case) []Refusal {
	q := &inquiry{Scene: s, Case: c, all: newEvidence(c.Output)}
	q.incidentalWrites()
	if c.Unheard && (c.Failed || q.all.shows(saysDenied)) {
		q.add(s.unreadable())
	}
	q.namedCredentials()
	if c.Output == "" {
		return q.found
	}
	q.knownPrograms()
	q.missedLogins()
	q.failedQueries()
	q.eachLine()
	if c.Failed && len(q.found)+len(c.Known) == 0 {
		q.guess()
	}
	return q.found
}

// add keeps a refusal, unless a better one of its kind is known.
func (q *inquiry) add(r Refusal) {
	covers := func(known Refusal) bool {
		bothCredentials := known.Kind == Credential && r.Kind == Credential
		return known.sameCause(r) || bothCredentials && hostpath.Within(r.Target, known.Target)
	}
	// The supervisor and the proxy know more of these than the output can tell.
	heard := func(known Refusal) bool {
		return known.Kind == r.Kind && (r.Kind == Write || r.Kind == Net || r.Kind == Git)
	}
	if !slices.ContainsFunc(slices.Concat(q.Known, q.found), covers) && !slices.ContainsFunc(q.Known, heard) {
		q.found = append(q.found, r)
	}
}

func (q *inquiry) incidentalWrites() {
	complains := len(q.Incidental) > 0 && q.all.shows(saysReadOnly, saysDenied)
	for _, path := range q.Incidental {
		if complains && strings.Contains(q.Output, filepath.Base(path)) || q.Failed && q.Output == "" && isLock(path) {
			q.add(q.Write(path, false))
		}
	}
}

func isLock(path string) bool { return strings.HasSuffix(path, ".lock") }

// namedCredentials finds those that the command line names. With mounts they look
// empty, so reading one fails with no complaint.
func (q *inquiry) namedCredentials() {
	const most = 32
	var paths []string
	for _, arg := range q.Args[min(1, len(q.Args)):] {
		if !strings.Contains(arg, "/") {
			continue
		}
		plain := strings.NewReplacer("$HOME/", "~/", "${HOME}/", "~/", ";", " ", "<", " ", ">", " ", "|", " ", "&", " ").Replace(arg)
		for _, word := range splitWords(plain) {
			path := q.Policy.Env.Expand(word)
			if filepath.IsAbs(path) && len(paths) < most && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	for _, path := range paths {
		if hostpath.Exists(path) && q.Policy.IsCredential(hostpath.Real(path)) {
			q.add(q.credential(hostpath.Real(path)))
		}
	}
}

// knownPrograms recognises the complaints that name no path.
func (q *inquiry) knownPrograms() {
	switch {
	case q.all.shows(saysUnsignedGPG):
		q.add(signing(q.Policy.Env.Dir("GNUPGHOME", ".gnupg")))
	case q.all.shows(saysUnsignedSSH):
		q.add(signing(q.Policy.Env.Dir("", ".ssh")))
	}
	if q.all.shows(saysChromium) {
		q.add(refusal(Other, "", "", "Chromium's own sandbox cannot start inside this one. "+
			"Run it with --no-sandbox and --user-data-dir=$TMPDIR/chromium: it stays confined by this one."))
	}
	// Below the private /tmp, the rest of a repository is not even seen.
	if q.all.shows(saysNoRepository) && q.Plan.Mode == policy.Namespaces {
		for dir := filepath.Dir(q.Policy.Root); dir != "/"; dir = filepath.Dir(dir) {
			if dotGit := filepath.Join(dir, ".git"); hostpath.Exists(dotGit+"/HEAD") && q.isMasked(dotGit) {
				q.add(partOfRepository(dotGit, dotGit))
				break
			}
		}
	}
}

func (q *inquiry) eachLine() {
	const mostLines, longest = 50, 1000 // each costs a few looks at the disk
	telling := slices.Concat(saysReadOnly, saysDenied, saysBusy, saysMissing, saysSpecial, saysNoProgram)
	if !q.all.shows(telling) {
		return
	}
	looked := 0
	for text := range strings.Lines(q.Output) {
		line := newEvidence(text[:min(len(text), longest)])
		if !line.shows(telling) {
			continue
		}
		q.missingProgram(line)
		for _, path := range q.pathsIn(line) {
			if r, ok := q.judgePath(line, path); ok {
				q.add(r)
				break
			}
		}
		looked++
		if looked == mostLines {
			return
		}
	}
}

func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("'\"`‘’“”:,()[]", r)
	})
}

// pathsIn returns what each word of a line would be as a path.
func (q *inquiry) pathsIn(line evidence) (paths []string) {
	words := splitWords(line.text)
	// A line that starts with a program's path is not about that program.
	if len(words) > 1 && strings.HasPrefix(line.text, words[0]+": ") && strings.Contains(words[0], "/bin/") {
		words = words[1:]
	}
	for _, word := range words {
		path := q.Policy.Env.Expand(strings.TrimSuffix(word, "."))
		if !filepath.IsAbs(path) {
			path = filepath.Join(q.Dir, path)
		}
		paths = append(paths, hostpath.Real(path))
	}
	return paths
}

// judgePath returns the refusal that a line's complaint about a path points to.
func (q *inquiry) judgePath(line evidence, path string) (r Refusal, ok bool) {
	mounts := q.Plan.Mode == policy.Namespaces
	denied := line.shows(saysReadOnly, saysBusy) || !mounts && line.shows(saysDenied)
	info, err := os.Stat(path)
	exists := err == nil
	switch {
	case q.Policy.IsCredential(path) && (exists || denied):
		return q.credential(path), true
	case !line.shows(saysMissing, saysNoProgram) && q.isHidden(path, exists):
		r = refusal(Other, path, "", "The user's --hide rule covers %s. Leave it out.", shown(path))
		return r.causedBy("--hide"), true
	case exists && info.Mode().Type() == fs.ModeSocket && !hostpath.WithinAny(path, q.Plan.Write):
		return refusal(Other, path, "", "The host's Unix sockets are out of reach. "+
			"The user can open this one with --allow-write %s.", shown(path)), true
	case mounts && exists && line.shows(saysMissing) && q.isMasked(path) && repositoryAround(path) != "":
		return q.repositoryWrite(path, repositoryAround(path)), true
	case mounts && exists && line.shows(saysMissing) && q.isMasked(path):
		return refusal(Read, path, path, "/tmp here is the sandbox's own. "+
			"The user can show the host's %s with --allow-read %[1]s.", shown(path)), true
	case denied && !q.Supervised:
		return q.unheardWrite(path, exists)
	}
	return Refusal{}, false
}

func (q *inquiry) isHidden(path string, exists bool) bool {
	for _, root := range q.Policy.Roots() {
		rel, inside := strings.CutPrefix(path, root+"/")
		if inside && q.Policy.Hidden.Covers(rel) && (exists || strings.Contains(rel, "/")) {
			return true
		}
	}
	return false
}

// isMasked reports whether the private /tmp covers a path of the host's.
func (q *inquiry) isMasked(path string) bool {
	shown := slices.Concat(q.Plan.Read, q.Plan.Write, []string{q.Policy.Env.Expand("~"), q.Policy.StateDir})
	return strings.HasPrefix(path, "/tmp/") && !hostpath.WithinAny(path, shown)
}

// unheardWrite takes a denial for that of a write, where there is no supervisor to know.
func (q *inquiry) unheardWrite(path string, exists bool) (r Refusal, ok bool) {
	for _, guarded := range q.guarded() {
		if hostpath.Within(path, guarded) {
			return q.GitFile(path, guarded), true
		}
	}
	open := slices.Concat([]string{q.Plan.Temp, q.Plan.Cache}, q.Plan.Write)
	mayBeAWord := !exists && filepath.Dir(path) == q.Dir
	mayBeARead := exists && unix.Access(path, unix.W_OK) != nil || hostpath.Within(path, "/proc")
	if hostpath.WithinAny(path, open) || mayBeAWord || mayBeARead {
		return Refusal{}, false
	}
	return q.Write(path, false), true
}

func (q *inquiry) guarded() (paths []string) {
	for _, root := range q.Policy.Roots() {
		for _, path := range gitdir.Find(root).Guarded(q.Policy.AllowWrite) {
			paths = append(paths, hostpath.Real(path))
		}
	}
	return paths
}

// missingName matches what the shells, env and make say of a program that is not in PATH.
var missingName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|: )([\w.+-]+): (?:command )?not found\s*$|` +
		`(?:env|make(?:\[\d+\])?): ['‘]?([\w.+-]+)['’]?: No such file`)
})

func (q *inquiry) missingProgram(line evidence) {
	match := missingName().FindStringSubmatch(line.text)
	if match == nil || q.LoginPath == nil {
		return
	}
	name := match[1] + match[2]
	own := filepath.SplitList(q.Policy.Env.Get("PATH"))
	for _, dir := range q.LoginPath() {
		program := filepath.Join(dir, name)
		info, err := os.Stat(program)
		isProgram := err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
		if isProgram && filepath.IsAbs(dir) && !slices.Contains(own, dir) {
			q.add(refusal(Other, program, "", "%s is only on a login shell's PATH, which loomtools was not started with. "+
				"Put PATH=%s:$PATH before the command.", shown(program), shown(dir)))
			return
		}
	}
}

// guess names the rule that a failure's wording alone points to.
func (q *inquiry) guess() {
	const openHost = "The user can open a host with --allow-net HOST."
	mode := q.Plan.Mode
	noSockets := mode == policy.Seatbelt || mode == policy.Landlock && !q.Supervised
	switch {
	case noSockets && (q.all.shows(saysOffline, saysRefused) || q.all.shows(saysDenied) && q.all.shows(saysSocket)):
		q.add(refusal(Net, "", "",
			"The %s sandbox has no network and no loopback here. The user can pass --sandbox off.", mode))
	case mode == policy.Landlock && !supervisor.CarriesUDP() && q.all.shows(saysBrokenPipe) && q.mentionsDatagrams():
		q.add(refusal(Net, "", "",
			"The landlock sandbox carries no UDP here. `loomtools doctor` tells the user how to get namespaces."))
	case q.all.shows(saysOffline):
		q.add(refusal(Net, "", "", "Commands have no network but the proxy in $HTTPS_PROXY. "+openHost))
	case !q.Supervised && q.all.shows(saysRefused) && hostMayListen(q.Output):
		q.add(refusal(Net, "", "", "Loopback here is the sandbox's own. "+
			"For a service on the host, the user can pass --allow-net 127.0.0.1:PORT."))
	case q.all.shows(saysReadOnly) && q.Policy.ReadOnly:
		q.add(refusal(Other, "", "", "The workspace is read-only (--read-only). Write in $TMPDIR."))
	case q.all.shows(saysReadOnly):
		q.add(refusal(Write, "", "", "Commands write only in the workspace and $TMPDIR. "+
			"The user can open a path with --allow-write PATH."))
	default:
		q.withheldVariable()
	}
}

func (q *inquiry) mentionsDatagrams() bool {
	return q.all.shows(saysDatagram) || newEvidence(strings.Join(q.Args, " ")).shows(saysDatagram)
}

func (q *inquiry) withheldVariable() {
	for _, pair := range q.Policy.Env {
		name, _, _ := strings.Cut(pair, "=")
		if len(name) > 3 && hasWord(q.Output, name) && q.Policy.Withholds(pair, q.Plan.Mode) {
			q.add(refusal(Env, name, name, "The variable %s is withheld from commands. "+
				"The user can pass it with --pass-env %[1]s.", name))
			return
		}
	}
}

// hostMayListen is false if the output names loopback ports, and the host listens
// on none. It reads the kernel's tables, since connecting would disturb a service.
func hostMayListen(output string) bool {
	named := regexp.MustCompile(`(?:localhost|127\.0\.0\.1|::1\]?)(?::|/| port )(\d+)`).FindAllStringSubmatch(output, 16)
	for _, port := range supervisor.ListeningSockets(os.Getpid()) {
		if slices.ContainsFunc(named, func(match []string) bool { return match[1] == strconv.Itoa(int(port)) }) {
			return true
		}
	}
	return len(named) == 0
}
