package gitconfig

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// plainKeys lists by section the keys that take any value. A star stands for all
// of a section's keys, and a section that ends in a dot has subsections.
var plainKeys = map[string]string{
	"add":       "ignoreerrors",
	"advice":    "*",
	"am":        "keepcr threeway",
	"apply":     "whitespace ignorewhitespace",
	"author":    "name email",
	"branch":    "autosetupmerge autosetuprebase sort",
	"checkout":  "defaultremote guess workers",
	"color":     "*",
	"color.":    "*",
	"column":    "*",
	"commit":    "cleanup gpgsign status verbose",
	"committer": "name email",
	"core": "abbrev autocrlf commentchar commitgraph compression eol filemode ignorecase logallrefupdates " +
		"longpaths multipackindex precomposeunicode preloadindex quotepath repositoryformatversion safecrlf " +
		"sparsecheckout sparsecheckoutcone symlinks untrackedcache whitespace",
	"diff": "algorithm colormoved colormovedws context ignoresubmodules indentheuristic interhunkcontext " +
		"mnemonicprefix noprefix relative renamelimit renames submodule wserrorhighlight",
	"feature":     "manyfiles",
	"fetch":       "all parallel prune prunetags recursesubmodules writecommitgraph",
	"format":      "pretty signoff subjectprefix",
	"gc":          "auto autodetach autopacklimit writecommitgraph",
	"grep":        "column extendedregexp linenumber patterntype",
	"http":        "lowspeedlimit lowspeedtime postbuffer version",
	"i18n":        "commitencoding logoutputencoding",
	"index":       "sparse threads version",
	"init":        "defaultbranch",
	"lfs":         "repositoryformatversion",
	"lfs.":        "access locksverify",
	"log":         "abbrevcommit date decorate follow",
	"maintenance": "auto",
	"merge":       "autostash conflictstyle ff log renamelimit renames stat",
	"pack":        "compression depth threads window",
	"pull":        "autostash ff rebase",
	"push":        "autosetupremote default followtags recursesubmodules",
	"rebase":      "abbreviatecommands autosquash autostash forkpoint stat updaterefs",
	"remote.":     "fetch gh-resolved mirror partialclonefilter promisor prune prunetags push skipfetchall tagopt",
	"rerere":      "autoupdate enabled",
	"stash":       "showpatch showstat",
	"status":      "branch relativepaths short showstash showuntrackedfiles submodulesummary",
	"submodule":   "active fetchjobs recurse",
	"submodule.":  "active branch fetchrecursesubmodules ignore shallow",
	"tag":         "gpgsign sort",
	"user":        "name email useconfigonly",
}

// addressKeys lists those that name a repository.
var addressKeys = map[string]string{
	"branch.":    "remote pushremote",
	"remote":     "pushdefault",
	"remote.":    "url pushurl",
	"submodule.": "url",
}

// helperAddress matches an address for which git starts a program named after
// its first word, such as ext::COMMAND.
var helperAddress = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([\w+.-]*):(?::|//)`) })

var builtInSchemes = []string{"https://", "http://", "ssh://", "git://", "file://", "git+ssh://", "ssh+git://"}

func isPlainAddress(address string) bool {
	// A host or a user that begins with a dash would be an option of ssh.
	hasOption := strings.HasPrefix(address, "-") || strings.Contains(address, "://-") || strings.Contains(address, "@-")
	if hasOption || strings.ContainsAny(address, "\r\n") {
		return false
	}
	scheme := helperAddress().FindString(address)
	return scheme == "" || slices.Contains(builtInSchemes, scheme)
}

func (s setting) listedIn(table map[string]string) bool {
	section := s.section
	if s.subsection != "" {
		section += "."
	}
	return table[section] == "*" || slices.Contains(strings.Fields(table[section]), s.key)
}

func (s setting) harmless() bool {
	switch {
	case s.listedIn(addressKeys):
		return isPlainAddress(s.value)
	case s.section == "branch" && s.subsection != "":
		// Editors keep keys of their own here, which move when a branch is renamed.
		return s.key != "mergeoptions"
	case s.section == "submodule" && s.key == "update":
		return slices.Contains([]string{"checkout", "rebase", "merge", "none"}, s.value)
	case s.name() == "core.bare":
		return s.value == "false"
	}
	return s.listedIn(plainKeys)
}

// goesWithItsOwner reports whether git removes the setting along with a branch,
// a remote or a submodule.
func (s setting) goesWithItsOwner() bool {
	return s.subsection != "" && slices.Contains([]string{"branch", "remote", "submodule"}, s.section)
}

// Objection returns the name of the first setting whose addition, change or
// removal is not known to be harmless, or "" if there is none. Removal counts
// because a setting may switch off what the user's own configuration switches on.
// The caller can accept further settings, by their name in lower case and their value.
func Objection(before, after []byte, accepted ...func(name, value string) bool) (name string, err error) {
	harmless := func(s setting) bool {
		return s.harmless() || slices.ContainsFunc(accepted, func(accepts func(string, string) bool) bool {
			return accepts(s.name(), s.value)
		})
	}
	was, err := parse(before)
	if err != nil {
		return "", err
	}
	now, err := parse(after)
	if err != nil {
		return "", err
	}
	// The order matters, since the last value of a key wins.
	was = slices.DeleteFunc(was, harmless)
	for _, s := range slices.DeleteFunc(now, harmless) {
		at := slices.Index(was, s)
		if at < 0 {
			return s.name(), nil
		}
		if name := firstMissed(was[:at]); name != "" {
			return name, nil
		}
		was = was[at+1:]
	}
	return firstMissed(was), nil
}

// firstMissed names the first of the removed settings that had to stay.
func firstMissed(removed []setting) string {
	for _, s := range removed {
		if !s.goesWithItsOwner() {
			return s.name()
		}
	}
	return ""
}

// Harmless reports whether both files are valid, and differ only in settings
// that are known to be harmless.
func Harmless(before, after []byte) bool {
	name, err := Objection(before, after)
	return name == "" && err == nil
}
