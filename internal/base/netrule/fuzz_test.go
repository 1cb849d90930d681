package netrule

import (
	"strings"
	"testing"
)

// A rule allows what it names, and one without a star allows no other name. Nothing is dialled.
func FuzzParse(f *testing.F) {
	for _, value := range []string{"Example.com.", "*.example.com:443", "*", "[::ffff:127.0.0.1]:80", "::1", Packages} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		rules, err := Parse([]string{value})
		if err != nil || value == Packages {
			return
		}
		r := rules[0]
		port := max(r.port, 1)
		if strings.ContainsAny(r.host, " /@\r\n\x1b") {
			t.Errorf("%q names the host %q", value, r.host)
		}
		if !rules.Allows(strings.Replace(r.host, "*", "a", 1), port) {
			t.Errorf("%q does not allow its own host", value)
		}
		if r.port != 0 && rules.Allows(r.host, port+1) {
			t.Errorf("%q allows another port", value)
		}
		if !strings.HasPrefix(r.host, "*") && rules.Allows("other."+r.host, port) {
			t.Errorf("%q allows a subdomain", value)
		}
	})
}
