// Package grants holds what the user has allowed beyond the workspace, and asks
// for more. Commands, the file tools and web_fetch all obey one [Set].
//
// Each open toolset keeps its set in a record in the state directory, which no
// command or tool can write. Another process changes the set by changing that
// record, through a [Store].
package grants

import (
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/netrule"
)

// Kind says what a grant opens.
type Kind string

// The kinds. Stored grants depend on the values.
const (
	Net   Kind = "net"   // a host, as --allow-net
	Read  Kind = "read"  // a path, as --allow-read
	Write Kind = "write" // a path, as --allow-write
	Dir   Kind = "dir"   // a further root, as --add-dir
	Env   Kind = "env"   // a variable, as --pass-env
)

// Deps is the value of a Read grant that stands for the toolchains' sources.
const Deps = "@deps"

// Grant is one thing that is allowed. A path is absolute, and holds no symlink.
type Grant struct {
	Kind  Kind   `json:"kind"`
	Value string `json:"value"`
}

// String returns the words that `loomtools allow` takes, quoted for a shell.
func (g Grant) String() string { return string(g.Kind) + " " + shellWord(g.Value) }

// AllowLine returns the command that gives the grant to the workspace at root.
func (g Grant) AllowLine(root string) string {
	return "loomtools allow " + g.String() + " -w " + shellWord(root)
}

// shellWord quotes text so that a shell takes it as one word, and a reader as one line.
func shellWord(text string) string {
	isPlain := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("/._-:@+,=", r)
	}
	isPrintable := utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
	switch {
	case text != "" && !strings.ContainsFunc(text, func(r rune) bool { return !isPlain(r) }):
		return text
	case isPrintable:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	escaped := strconv.Quote(text)
	return "$'" + strings.ReplaceAll(escaped[1:len(escaped)-1], "'", `\'`) + "'"
}

func (g Grant) isPath() bool {
	return g.Kind == Write || g.Kind == Dir || g.Kind == Read && g.Value != Deps
}

// Spelled returns the grant as it is kept: a path absolute and resolved, and a host in lower case.
func (g Grant) Spelled(env hostpath.Env) Grant {
	switch {
	case g.isPath():
		g.Value = hostpath.Real(env.Expand(g.Value))
	case g.Kind == Net:
		g.Value = strings.ToLower(g.Value)
	}
	return g
}

// Check refuses a grant, as the user wrote it, that cannot be given to the workspace at root.
func (g Grant) Check(env hostpath.Env, root string) error {
	switch {
	case !slices.Contains([]Kind{Net, Read, Write, Dir, Env}, g.Kind):
		return fault.New(fault.Invalid, "%q is not a kind of grant", g.Kind).WithHint("Use net, read, write, dir or env.")
	case g.Value == "" || !utf8.ValidString(g.Value):
		return fault.New(fault.Invalid, "The value of a %s grant is empty, or is not UTF-8", g.Kind)
	case g.Kind == Net:
		if _, err := netrule.Parse([]string{g.Value}); err != nil {
			return fault.New(fault.Invalid, "%q is not HOST or HOST:PORT", g.Value).WithHint("%s", fault.From(err).Hint)
		}
	case g.Kind == Env && strings.ContainsAny(g.Value, "= \x00"):
		return fault.New(fault.Invalid, "The name of a variable cannot hold = or a space").
			WithHint("Give the name alone. Its value is the one that loomtools was started with.")
	case g.isPath():
		return g.checkPath(env, root)
	}
	return nil
}

func (g Grant) checkPath(env hostpath.Env, root string) error {
	named, _ := filepath.Abs(env.Expand(g.Value))
	target := hostpath.Real(named)
	switch {
	case hostpath.Within(target, root):
		return nil
	case hostpath.Within(named, root):
		// A command could have made that link, to widen what the user then allows.
		return fault.New(fault.Invalid, "%s is a link out of the workspace", g.Value).
			WithHint("Name its target, %s, if that is meant.", target)
	case !hostpath.Exists(target):
		return fault.New(fault.Invalid, "%s does not exist", g.Value).WithHint("Create it first.")
	case g.Kind == Dir && !isDir(target):
		return fault.New(fault.Invalid, "%s is not a directory", g.Value)
	case g.Kind == Dir && target == "/":
		return fault.New(fault.Invalid, "The whole machine cannot be added to a workspace").
			WithHint("Name the directory that is needed.")
	}
	return nil
}

// covers reports whether whoever has g has no need of wanted.
func (g Grant) covers(wanted Grant) bool {
	switch {
	case g == wanted:
		return true
	case g.Kind == Net && wanted.Kind == Net:
		return coversHost(g.Value, wanted.Value)
	case g.isPath() && wanted.isPath():
		strength := []Kind{Read, Write, Dir}
		strongEnough := slices.Index(strength, g.Kind) >= slices.Index(strength, wanted.Kind)
		return strongEnough && hostpath.Within(wanted.Value, g.Value)
	}
	return false
}

// rulesOut reports whether a no to g is also a no to wanted.
func (g Grant) rulesOut(wanted Grant) bool {
	if g.isPath() && wanted.isPath() {
		return hostpath.Within(wanted.Value, g.Value) && (g.Kind == Read || wanted.Kind != Read)
	}
	return g.covers(wanted)
}

func coversHost(rule, target string) bool {
	host, port := splitTarget(target)
	if addr, err := netip.ParseAddr(host); err == nil && !netrule.IsPublic(addr) && strings.HasPrefix(rule, "*") {
		return false // such an address must be named itself
	}
	rules, err := netrule.Parse([]string{rule})
	return err == nil && rules.Allows(host, port)
}

// splitTarget returns port 0, which only a rule for every port covers, if target has none.
func splitTarget(target string) (host string, port int) {
	host, portText, err := net.SplitHostPort(target)
	if err != nil {
		return target, 0
	}
	port, _ = strconv.Atoi(portText)
	return host, port
}
