package netrule

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Resolver looks a host up, as net.Resolver's LookupNetIP does.
type Resolver func(ctx context.Context, network, host string) ([]netip.Addr, error)

// CheckProxied stands in for the checks of Dial where a proxy is to dial. The proxy resolves
// the name itself, so the addresses cannot be judged as they are dialled, and are judged
// here beforehand.
func (rules Rules) CheckProxied(ctx context.Context, address string, lookUp Resolver) error {
	host, portText, _ := net.SplitHostPort(address)
	port, _ := strconv.ParseUint(portText, 10, 16)
	host = canonical(host)
	var addrs []netip.Addr
	addr, err := netip.ParseAddr(host)
	switch {
	case err == nil:
		addrs = []netip.Addr{addr}
	case slices.ContainsFunc(rules, func(r rule) bool { return r.host == host && r.coversPort(int(port)) }):
		return nil // the user chose both this very name and the proxy
	case !isInternetName(host):
		return &Denied{Target: address, Local: true}
	default:
		// Behind a proxy, outside names often do not resolve. Inside ones do.
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		addrs, _ = lookUp(ctx, "ip", host)
	}
	for _, addr := range addrs {
		if err := rules.checkResolved(host, netip.AddrPortFrom(addr.Unmap(), uint16(port))); err != nil {
			return err
		}
	}
	return nil
}

// isInternetName is false of what a proxy would take for its own machine or
// network: a single label, *.localhost, or an address spelled like 0x7f.1.
func isInternetName(host string) bool {
	dot := strings.LastIndexByte(host, '.')
	last := host[dot+1:]
	return dot > 0 && last != "" && last != "localhost" && last[0] >= 'a' && last[0] <= 'z'
}
