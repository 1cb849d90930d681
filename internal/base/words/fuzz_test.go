package words

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// No text acts once it is escaped, a quoted name can be read back, and no size is negative.
func FuzzWords(f *testing.F) {
	f.Add("a\n\x1b[2J\u202e\xff\t")
	f.Add("caf\xe9\x9b2J")
	f.Add(" 1.5 GiB")
	f.Fuzz(func(t *testing.T, text string) {
		name := Name(text)
		if unquoted, _ := strconv.Unquote(name); strings.ContainsFunc(name, acts) || name != text && unquoted != text {
			t.Errorf("Name(%q) = %q", text, name)
		}
		if line := OneLine(text); strings.ContainsFunc(strings.ReplaceAll(line, "\t", " "), acts) {
			t.Errorf("OneLine(%q) = %q", text, line)
		}
		if !utf8.ValidString(name) || !utf8.ValidString(OneLine(text)) {
			t.Errorf("%q is shown as %q and %q, which are not UTF-8", text, name, OneLine(text))
		}
		if size, err := ParseSize(text); err == nil && size < 0 {
			t.Errorf("ParseSize(%q) = %d", text, size)
		}
	})
}
