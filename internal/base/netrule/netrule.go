// Package netrule decides which hosts may be reached, for the sandbox's proxy
// and for web_fetch alike.
package netrule

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"example.com/loomtools/internal/base/fault"
)

type rule struct {
	host string // a name, "*.name", "*" or an address
	port int    // 0 for any
	// mirror lets the name lead to a private address, as a company's registry does.
	mirror bool
}

// Rules is a parsed list of --allow-net values.
type Rules []rule

// Packages is the value that stands for the user's package registries. It allows
// nothing until [Rules.Expand] has replaced it.
const Packages = "@packages"

// Parse reads values of the form HOST[:PORT], and [Packages].
func Parse(values []string) (Rules, error) {
	var rules Rules
	for _, value := range values {
		r, ok := parseRule(value)
		if !ok {
			return nil, fault.New(fault.Invalid, "--allow-net: %q is not HOST or HOST:PORT", value).
				WithHint("Give no scheme or path, as in example.com, *.example.com, 127.0.0.1:5432 or @packages.")
		}
		rules = append(rules, r)
	}
	return rules, nil
}

// Expand returns the rules with [Packages] replaced by the registries, each of
// which is a HOST:PORT. It asks for them only if it has to.
func (rules Rules) Expand(registries func() []string) Rules {
	isPreset := func(r rule) bool { return r.host == Packages }
	if !slices.ContainsFunc(rules, isPreset) {
		return rules
	}
	expanded := slices.DeleteFunc(slices.Clone(rules), isPreset)
	for _, address := range registries() {
		r, ok := parseRule(address)
		if ok && r.port != 0 && !strings.Contains(r.host, "*") {
			r.mirror = true
			expanded = append(expanded, r)
		}
	}
	return expanded
}

func parseRule(value string) (rule, bool) {
	if value == Packages {
		return rule{host: Packages}, true
	}
	host, portText, err := net.SplitHostPort(value)
	if err != nil {
		host = strings.Trim(value, "[]")
		return rule{host: canonical(host)}, isHostPattern(host)
	}
	port, _ := strconv.Atoi(portText) // what is no number is out of range
	return rule{host: canonical(host), port: port}, isHostPattern(host) && port > 0 && port < 1<<16
}

func isHostPattern(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Zone() == "" || isName(strings.ToLower(addr.Zone()))
	}
	if host == "*" {
		return true
	}
	return isName(strings.TrimPrefix(canonical(host), "*.")) && !strings.HasSuffix(host, "..")
}

func isName(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

func (r rule) coversPort(port int) bool { return r.port == 0 || r.port == port }

func canonical(host string) string {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// Allows reports whether a rule names the host.
func (rules Rules) Allows(host string, port int) bool {
	host = canonical(host)
	addr, err := netip.ParseAddr(host)
	isAddress := err == nil
	if isAddress && rules.names(addr, port) {
		return true
	}
	return slices.ContainsFunc(rules, func(r rule) bool {
		suffix, wild := strings.CutPrefix(r.host, "*")
		isSubdomain := wild && !isAddress && strings.HasSuffix(host, suffix)
		return r.coversPort(port) && (r.host == host || r.host == "*" || isSubdomain)
	})
}

// names reports whether a rule names the address itself.
func (rules Rules) names(addr netip.Addr, port int) bool {
	return slices.ContainsFunc(rules, func(r rule) bool {
		return r.coversPort(port) && (r.host == addr.String() || r.host == "localhost" && isLocalhost(addr))
	})
}

func isLocalhost(addr netip.Addr) bool {
	return addr == netip.IPv6Loopback() || addr == netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// LoopbackPorts returns the host:port of each rule that names a loopback port.
func (rules Rules) LoopbackPorts() (targets []string) {
	for _, r := range rules {
		if isLoopback(r.host) && r.port != 0 {
			targets = append(targets, net.JoinHostPort(r.host, strconv.Itoa(r.port)))
		}
	}
	return targets
}

// Denied is the refusal to reach a host or an address.
type Denied struct {
	Target string // as --allow-net would take it
	Local  bool   // the host was allowed, but this is its address
}

func (d *Denied) Error() string {
	if d.Local {
		return fmt.Sprintf("%s is a loopback or private address, which needs --allow-net %s", d.Target, d.Target)
	}
	return fmt.Sprintf("%s is not an allowed host; it needs --allow-net %s", d.Target, d.Target)
}

// Address returns the host:port that a URL leads to.
func Address(u *url.URL) string {
	port := u.Port()
	switch {
	case port != "":
	case u.Scheme == "http":
		port = "80"
	default:
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), port)
}

// Check returns a *Denied unless a rule names the host of address.
func (rules Rules) Check(address string) error {
	host, portText, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(portText)
	switch {
	case rules.Allows(host, port):
		return nil
	case (port == 80 || port == 443) && !isLoopback(host): // this machine's ports are named one by one
		return &Denied{Target: host}
	}
	return &Denied{Target: address}
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(canonical(host))
	return canonical(host) == "localhost" || err == nil && addr.IsLoopback()
}

// Dial connects to address, whose host the caller has checked. Each address is
// judged as it is dialled, so a name cannot resolve differently afterwards.
func (rules Rules) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	dialer := net.Dialer{Timeout: DialTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return &Denied{Target: resolved, Local: true}
		}
		return rules.checkResolved(host, target)
	}}
	return dialer.DialContext(ctx, "tcp", address)
}

// DialTimeout bounds the making of one connection.
const DialTimeout = 15 * time.Second

// checkResolved returns a *Denied unless an allowed host may lead to target.
func (rules Rules) checkResolved(host string, target netip.AddrPort) error {
	addr := target.Addr().Unmap()
	port := int(target.Port())
	isMirror := slices.ContainsFunc(rules, func(r rule) bool {
		return r.mirror && r.host == canonical(host) && r.port == port
	})
	// No registry lives at a link-local address, and a cloud's metadata service does.
	if IsPublic(addr) || rules.names(addr, port) || isMirror && !addr.IsLinkLocalUnicast() {
		return nil
	}
	return &Denied{Target: target.String(), Local: true}
}

// IsPublic reports whether an address belongs to the Internet at large.
func IsPublic(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if raw := addr.As16(); netip.MustParsePrefix("64:ff9b::/96").Contains(addr) { // NAT64
		addr = netip.AddrFrom4([4]byte(raw[12:]))
	}
	special := []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24",
		"198.18.0.0/15", "240.0.0.0/4",
		"::/96", "64:ff9b:1::/48", "2001::/32", "2001:db8::/32", "2002::/16", "fec0::/10",
	}
	isSpecial := slices.ContainsFunc(special, func(prefix string) bool {
		return netip.MustParsePrefix(prefix).Contains(addr)
	})
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !isSpecial
}
