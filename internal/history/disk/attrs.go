package disk

import (
	"net/url"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/workspace"
)

// Attrs is a set of extended attributes, written as a URL's query is, so that it
// can be compared and stored as text.
type Attrs string

func readAttrs(abs string) Attrs {
	names := workspace.ReadSized(func(buf []byte) (int, error) { return unix.Llistxattr(abs, buf) })
	if len(names) == 0 {
		return ""
	}
	attrs := url.Values{}
	for name := range strings.SplitSeq(string(names), "\x00") {
		isDigest := name == "security.ima" || name == "security.evm" // the kernel keeps these itself
		if name != "" && !isDigest {
			attrs.Set(name, string(workspace.ReadSized(func(buf []byte) (int, error) { return unix.Lgetxattr(abs, name, buf) })))
		}
	}
	return Attrs(attrs.Encode())
}

// setAttrs turns the attributes from into to, and reports whether it could. A
// file's capabilities are given only if it has its owner.
func setAttrs(fd int, from, to Attrs, hasOwner bool) (ok bool) {
	present, _ := url.ParseQuery(string(from))
	wanted, _ := url.ParseQuery(string(to))
	ok = true
	for name := range present {
		if !wanted.Has(name) {
			_ = unix.Fremovexattr(fd, name) // the system may insist on a label of its own
		}
	}
	for name := range wanted {
		switch {
		case name == "security.capability" && !hasOwner:
			ok = false
		case unix.Fsetxattr(fd, name, []byte(wanted.Get(name)), 0) != nil:
			ok = ok && present.Has(name) && present.Get(name) == wanted.Get(name)
		}
	}
	return ok
}
