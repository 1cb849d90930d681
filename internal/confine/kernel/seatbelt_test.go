package kernel

import (
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

// seatbeltAllows judges a profile's rules on paths as Seatbelt is reported to: the
// last rule that names the operation itself decides, or else the last wildcard.
func seatbeltAllows(args []string, operation, path string) bool {
	params := make(map[string]string)
	for i := 0; i < len(args)-2; i += 2 {
		name, value, _ := strings.Cut(args[i+1], "=")
		params[name] = value
	}
	byName := ""
	byWildcard := map[bool]string{true: "allow"}[strings.HasPrefix(operation, "file-read")]
	for line := range strings.Lines(strings.TrimPrefix(args[len(args)-1], seatbeltBase)) {
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("()\" \n", r) })
		last := len(words) - 1
		operations := words[1 : last-2]
		param := params[words[last]]
		matches := map[string]bool{
			"subpath": hostpath.Within(path, param), "literal": path == param, "prefix": strings.HasPrefix(path, param),
		}
		isWildcardFor := func(name string) bool {
			family, isWildcard := strings.CutSuffix(name, "*")
			return isWildcard && strings.HasPrefix(operation, family)
		}
		switch {
		case !matches[words[last-2]]:
		case slices.Contains(operations, operation):
			byName = words[0]
		case slices.ContainsFunc(operations, isWildcardFor):
			byWildcard = words[0]
		}
	}
	return byName == "allow" || byName == "" && byWildcard == "allow"
}

func TestSeatbeltProfile(t *testing.T) {
	const root = `/work/a") (allow default) ("`
	args := seatbeltArgs(&plan.Plan{
		Mode:    policy.Seatbelt,
		Write:   []string{root},
		Deny:    []string{"/home/.ssh", "/state", root + "/.netrc"},
		Protect: []string{root + "/.git/hooks"},
		Temp:    "/state/tmp",
		Cache:   "/state/cache",
	}, "/var/T")
	profile := args[len(args)-1]
	if args[len(args)-2] != "-p" || !strings.HasPrefix(profile, "(version 1)\n(deny default)\n") {
		t.Fatalf("arguments: %q", args)
	}
	if strings.Contains(profile, "allow default") || strings.Count(profile, "(") != strings.Count(profile, ")") {
		t.Errorf("a path got into the profile, or it is unbalanced:\n%s", profile)
	}
	if strings.Contains(seatbeltBase, "network") {
		t.Error("the network is open")
	}
	for line := range strings.Lines(seatbeltBase) {
		if strings.Contains(line, "sysctl-read") && line != "(allow sysctl-read\n" {
			t.Errorf("every sysctl can be read: %s", line)
		}
	}
	for _, named := range strings.Split(seatbeltBase, `"`) {
		if named != "" && strings.HasPrefix("kern.procargs2", named) { //nolint:gocritic // the profile names prefixes
			t.Errorf("%s shows other processes' environments", named)
		}
	}
	const read, write, unlink, connect = "file-read-data", "file-write-data", "file-write-unlink", "network-outbound"
	for path, want := range map[string][]string{
		root + "/f":            {read, write, unlink, connect},
		"/state/tmp/f":         {read, write, unlink, connect},
		"/state/cache/f":       {read, write, unlink, connect},
		root + "/.git":         {read, write, connect},
		root + "/.git/hooks/h": {read, connect},
		"/var/T/tmp.a1":        {read, write, unlink},
		"/var/T/agent.sock":    {read},
		"/home/note":           {read},
		"/home/.ssh/id":        nil,
		"/state/history":       nil,
		root + "/.netrc":       nil,
	} {
		for _, operation := range []string{read, write, unlink, connect} {
			if got := seatbeltAllows(args, operation, path); got != slices.Contains(want, operation) {
				t.Errorf("%s on %s: allowed is %v", operation, path, got)
			}
		}
	}
}
