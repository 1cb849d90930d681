package gitconfig

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/loomtools/internal/testkit"
	_ "example.com/loomtools/internal/testkit/seed"
)

func TestObjection(t *testing.T) {
	const pager, hooks = "[core]\npager = less\n", "[core]\nhooksPath = /dev/null\n"
	const base = pager + hooks
	for after, want := range map[string]string{
		base + "[user]\nname = A\n":                                     "",
		base + "[remote \"o\"]\nurl = git@example.invalid:a/b.git\n":    "",
		base + "[remote \"o\"]\nurl = ssh://[::1]/a\n":                  "",
		base + "[branch \"a.b\"]\nremote = .\nvscode-merge-base = x\n":  "",
		base + "[submodule \"s\"]\nurl = ../s\nupdate = rebase\n":       "",
		base + "[CORE] FSMonitor = x":                                   "core.fsmonitor",
		base + "[user]\nname = a\\\\\n[alias]\nst = !x\n":               "alias.st",
		base + "[user]\nname = a # \\\n[alias]\nst = !x\n":              "alias.st",
		base + "[includeIf \"gitdir:/\"]\npath = x\n":                   "includeif.gitdir:/.path",
		base + "[remote.o]\nurl = \"e\"xt::x\n":                         "remote.o.url",
		base + "[remote \"o\"]\nurl = other://x\n":                      "remote.o.url",
		base + "[remote \"o\"]\nurl = ssh://-oProxyCommand=x/a\n":       "remote.o.url",
		base + "[remote \"o\"]\nuploadpack = x\n":                       "remote.o.uploadpack",
		base + "[branch \"b\"]\npushRemote = ext::x\n":                  "branch.b.pushremote",
		base + "[submodule \"s\"]\nupdate = !x\n":                       "submodule.s.update",
		base + "[diff \"algorithm\"]\ncommand = x\n":                    "diff.algorithm.command",
		base + "[core]\nworktree = /\n":                                 "core.worktree",
		base + pager:                                                    "core.pager",
		hooks + pager:                                                   "core.pager",
		pager:                                                           "core.hookspath",
		pager + "[user]\nname = a\\\n[core] hooksPath = /dev/null\n#\n": "core.hookspath",
	} {
		if got, err := Objection([]byte(base), []byte(after)); got != want || err != nil {
			t.Errorf("%q: %q, %v; want %q", after, got, err, want)
		}
	}
	if !Harmless([]byte(base+"[remote \"o\"]\nuploadpack = x\n"), []byte(base)) {
		t.Error("a remote cannot be removed")
	}
	for _, invalid := range []string{"[user", "[user]\nname = \"a\n", "[color \"\x00\"]\na = b\n"} {
		if Harmless(nil, []byte(invalid)) {
			t.Errorf("%q is accepted", invalid)
		}
	}
}

func TestParseAgreesWithGit(t *testing.T) {
	testkit.Need(t, "git")
	pieces := rapid.SampledFrom([]string{
		"\n", "\n", "\r\n", "\r", " ", "\\", "\\\n", `\\`, `\"`, `"`, `"q;"`, "#", ";", "=", "]", "x",
		"\nKey = v", "\nb-2=", "\nflag", "\n[Core]", "\n[a.B]", "\n[s \"S.\\\"t\"]", "[t]",
	})
	rapid.Check(t, func(t *rapid.T) {
		file := "[first]\nk = " + strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "pieces"), "")
		git := exec.Command("git", "config", "--null", "--list", "--file", "-")
		git.Dir = "/"
		git.Stdin = strings.NewReader(file)
		listed, gitErr := git.Output()
		settings, err := parse([]byte(file))
		if (err == nil) != (gitErr == nil) {
			t.Fatalf("%q: %v, but git says %v", file, err, gitErr)
		}
		if err != nil {
			return
		}
		// Versions of git differ in what they make of a CR inside a value.
		spaced := strings.NewReplacer("\r", " ")
		var ours, theirs []string
		for _, s := range settings {
			ours = append(ours, spaced.Replace(s.name()+"\n"+s.value))
		}
		for entry := range bytes.SplitSeq(bytes.TrimSuffix(listed, []byte{0}), []byte{0}) {
			if !bytes.Contains(entry, []byte("\n")) {
				entry = []byte(string(entry) + "\ntrue")
			}
			theirs = append(theirs, spaced.Replace(string(entry)))
		}
		if !slices.Equal(ours, theirs) {
			t.Fatalf("%q: %q, but git reads %q", file, ours, theirs)
		}
	})
}
