package kernel

import (
	"strings"
	"testing"

	"example.com/loomtools/internal/confine/plan"
	"example.com/loomtools/internal/confine/policy"
)

func TestSeatbeltProfile(t *testing.T) {
	const root = `/work/a") (allow default) ("`
	args := seatbeltArgs(&plan.Plan{Mode: policy.Seatbelt, Write: []string{root}, Deny: []string{"/home/.ssh", "/state"},
		Protect: []string{root + "/.git/hooks"}, Temp: "/state/tmp", Cache: "/state/cache"})
	profile := args[len(args)-1]
	if args[len(args)-2] != "-p" || !strings.HasPrefix(profile, "(version 1)\n(deny default)\n") {
		t.Fatalf("arguments: %q", args)
	}
	if strings.Contains(profile, "allow default") || strings.Count(profile, "(") != strings.Count(profile, ")") {
		t.Errorf("a path got into the profile, or it is unbalanced:\n%s", profile)
	}
	for line := range strings.Lines(profile) {
		if strings.HasPrefix(line, "(allow") && strings.Contains(line, "network") && !strings.Contains(line, "(subpath") {
			t.Errorf("the network is open: %s", line)
		}
	}
	for i := 0; i < len(args)-2; i += 2 {
		name, path, _ := strings.Cut(args[i+1], "=")
		profile = strings.ReplaceAll(profile, `(param "`+name+`")`, path)
	}
	// A later rule overrides an earlier one, so the order matters.
	const write, deny = "(allow file-read* file-write* network-bind network-outbound (subpath ", "(deny file-read-data file-write* network-outbound (subpath "
	rest := profile
	for _, rule := range []string{write + root, deny + "/home/.ssh", deny + "/state", write + "/state/tmp", write + "/state/cache",
		"(deny file-write* (subpath " + root + "/.git/hooks", "(deny file-write-unlink (literal " + root + "/.git"} {
		var found bool
		if _, rest, found = strings.Cut(rest, rule+"))\n"); !found {
			t.Fatalf("%s is missing or out of order:\n%s", rule, profile)
		}
	}
	if strings.Contains(profile, "(param") {
		t.Errorf("a parameter is not defined:\n%s", profile)
	}
}
