package fetch

import (
	"net/url"
	"testing"
	"unicode/utf8"
)

// Both ways of converting a page give valid text.
func FuzzPage(f *testing.F) {
	f.Add([]byte(`<title>T</title><script>x</script><p>a &amp; <a href="../b">é</a><table><tr><td rowspan=2 colspan=3>c</table><pre>d`))
	f.Fuzz(func(t *testing.T, page []byte) {
		_, plain := plainText(page)
		_, markdown := toMarkdown(page, &url.URL{Scheme: "https", Host: "example.com", Path: "/a/"})
		if !utf8.ValidString(plain) || !utf8.ValidString(markdown) || len(plain) > 3*len(page) {
			t.Errorf("%q gave %q and %q", page, plain, markdown)
		}
	})
}
