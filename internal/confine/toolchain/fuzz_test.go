package toolchain

import (
	"encoding/xml"
	"strings"
	"testing"
)

// Maven's settings come out without logins, and ssh's values are parts of the file.
func FuzzSettings(f *testing.F) {
	f.Add(`<settings><servers><server><password>p</password></server></servers>` +
		`<mirrors><mirror><url>https://u:p@example.com/${env.A}</url><mirrorOf>*</mirrorOf></mirror></mirrors></settings>`)
	f.Add("Host a\n  IdentityFile=\"~/a b\" c\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		ParseMavenSettings(text, nil)
		public := PublicMavenSettings(text)
		decoder := xml.NewDecoder(strings.NewReader(public))
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			if start, ok := token.(xml.StartElement); ok && (start.Name.Local == "servers" || start.Name.Local == "password") {
				t.Errorf("%q keeps a login", public)
			}
		}
		for _, value := range SSHValues(text, "identityfile") {
			if !strings.Contains(text, value) || strings.Contains(value, "\n") {
				t.Errorf("the value %q", value)
			}
		}
	})
}
