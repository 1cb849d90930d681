package netrule

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"testing"
)

func parse(t *testing.T, values ...string) Rules {
	t.Helper()
	rules, err := Parse(values)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestParseRefuses(t *testing.T) {
	// The first three are what an unset shell variable leaves.
	for _, value := range []string{"", "*.", "127.0.0.1:", ":80", "a:0", "a:65536", "a:http", "https://a", "a/b", "a b", "*a.com", "a.*.com", "10.0.0.0/8"} {
		if rules, err := Parse([]string{value}); err == nil {
			t.Errorf("Parse(%q) = %v", value, rules)
		}
	}
}

func TestCheck(t *testing.T) {
	rules := parse(t, "Example.com", "*.example.org:443", "localhost:5432", "[2001:db8::1]", "10.0.0.1:80", "*.3")
	for link, want := range map[string]string{
		"http://EXAMPLE.com.:81":       "",
		"https://a.b.example.org":      "",
		"http://127.0.0.1:5432":        "",
		"http://[::1]:5432":            "",
		"http://[2001:DB8:0::1]":       "",
		"http://[::ffff:10.0.0.1]":     "",
		"https://a.example.com":        "a.example.com",
		"https://example.org":          "example.org",
		"https://notexample.org":       "notexample.org",
		"http://a.example.org":         "a.example.org",
		"http://example.com@other.net": "other.net",
		"http://localhost:5433":        "localhost:5433",
		"http://127.0.0.2:5432":        "127.0.0.2:5432",
		"http://10.1.2.3":              "10.1.2.3",
	} {
		u, _ := url.Parse(link)
		got := ""
		if denied, ok := errors.AsType[*Denied](rules.Check(Address(u))); ok {
			got = denied.Target
		}
		if got != want {
			t.Errorf("%s: denied %q, want %q", link, got, want)
		}
	}
	if got := rules.LoopbackPorts(); !slices.Equal(got, []string{"localhost:5432"}) {
		t.Errorf("LoopbackPorts = %q", got)
	}
}

func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool][]string{
		true: {"1.2.3.4", "172.32.0.1", "2600::1", "::ffff:1.2.3.4", "64:ff9b::102:304"},
		false: {"0.0.0.0", "0.1.2.3", "127.9.9.9", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1", "192.0.2.1", "224.0.0.1",
			"255.255.255.255", "::", "::1", "::ffff:127.0.0.1", "::7f00:1", "fe80::1%eth0", "fd00::1", "ff02::1", "64:ff9b::a00:1", "2002:a00:1::"},
	} {
		for _, address := range addresses {
			if IsPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("IsPublic(%s) = %v", address, !want)
			}
		}
	}
}

func TestDialNeedsLoopbackNamed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Skipf("there is no loopback here: %v", err)
	}
	defer listener.Close()
	address := listener.Addr().String()
	for rule, want := range map[string]bool{address: true, "127.0.0.1": true, "localhost": true, "*": false, "127.0.0.1:1": false} {
		conn, err := parse(t, rule).Dial(t.Context(), "tcp", address)
		if err == nil {
			conn.Close()
		}
		if _, denied := errors.AsType[*Denied](err); want && err != nil || !want && !denied {
			t.Errorf("under %s: %v", rule, err)
		}
	}
}

func TestMirrorsMayBePrivate(t *testing.T) {
	never := func() []string { panic("the toolchains were asked for nothing") }
	parse(t, "a.test").Expand(never)

	preset := parse(t, Packages, "other.corp.test")
	rules := preset.Expand(func() []string { return []string{"npm.corp.test:443", "*:443", "portless.test"} })
	if preset.Allows("npm.corp.test", 443) || !rules.Allows("NPM.corp.test", 443) {
		t.Error("the preset must allow its registries once it is expanded, and not before")
	}
	if rules.Allows("npm.corp.test", 22) || rules.Allows("portless.test", 443) || rules.Allows("10.0.0.5", 443) {
		t.Error("the preset allows more than its registries")
	}
	for _, c := range []struct {
		host, resolved string
		want           bool
	}{
		{"npm.corp.test", "10.0.0.5:443", true},
		{"npm.corp.test", "169.254.1.1:443", false},
		{"other.corp.test", "10.0.0.5:443", false},
	} {
		if err := rules.checkResolved(c.host, netip.MustParseAddrPort(c.resolved)); (err == nil) != c.want {
			t.Errorf("%s at %s: %v", c.host, c.resolved, err)
		}
	}
}
