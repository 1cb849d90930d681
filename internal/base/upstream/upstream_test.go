package upstream

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/netrule"
	"example.com/loomtools/internal/testkit"
)

// upstream resolves names from a table, so that no test asks a name server.
func upstream(env ...string) *Upstream {
	u := New(env)
	u.lookUp = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		known := map[string]string{"inside.example.test": "10.0.0.5", "outside.example.test": "1.2.3.4"}
		addr, err := netip.ParseAddr(known[host])
		if err != nil {
			return nil, err
		}
		return []netip.Addr{addr}, nil
	}
	return u
}

func parse(t *testing.T, values ...string) netrule.Rules {
	t.Helper()
	rules, err := netrule.Parse(values)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestRoute(t *testing.T) {
	u := upstream("http_proxy=plain.test:1", "HTTPS_PROXY=http://secure.test:2\r", "NO_PROXY=.corp.test")
	rules := parse(t, "*", "named.example.test", "wiki", "10.0.0.9:443")
	for link, want := range map[string]string{
		"http://outside.example.test":  "plain.test:1",
		"https://outside.example.test": "secure.test:2",
		"https://unknown.example.test": "secure.test:2",
		"https://named.example.test":   "secure.test:2",
		"http://wiki":                  "plain.test:1",
		"https://10.0.0.9":             "secure.test:2",
		"https://git.corp.test":        "direct",
		"http://127.0.0.1:8080":        "direct",
		"https://inside.example.test":  "denied",
		"http://10.0.0.9":              "denied",
		"http://[::ffff:10.0.0.8]":     "denied",
		"http://2130706433":            "denied",
		"http://0x7f.1":                "denied",
		"http://intranet":              "denied",
		"http://LOCALHOST.":            "denied",
		"http://a.localhost":           "denied",
	} {
		target, _ := url.Parse(link)
		via, err := u.route(t.Context(), rules, target)
		got := "direct"
		if _, denied := errors.AsType[*netrule.Denied](err); denied {
			got = "denied"
		} else if via != nil {
			got = via.Host
		}
		if got != want {
			t.Errorf("%s: %s (%v), want %s", link, got, err, want)
		}
	}
}

func TestATunnelKeepsTheServersGreeting(t *testing.T) {
	listener := testkit.Listen(t)
	asked := make(chan *http.Request, 1)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		request, _ := http.ReadRequest(bufio.NewReader(conn))
		asked <- request
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nSSH-2.0") // the test checks what arrives
	}()
	u := upstream("HTTPS_PROXY=http://me:p%40ss@" + listener.Addr().String())
	conn, err := u.Tunnel(t.Context(), parse(t, "git.example.test"), "git.example.test:22")
	testkit.Must(t, err)
	defer conn.Close()
	greeting, _ := io.ReadAll(conn)
	request := <-asked
	login := request.Header.Get("Proxy-Authorization")
	if string(greeting) != "SSH-2.0" || request.Host != "git.example.test:22" || login != "Basic bWU6cEBzcw==" {
		t.Errorf("greeting %q after %+v", greeting, request)
	}
}

func TestAProxysRefusalNamesItAndNotItsPassword(t *testing.T) {
	mock := testkit.NewMock(t, testkit.Reply{Status: http.StatusProxyAuthRequired})
	address := "http://me:made-up@" + mock.Host()
	u := upstream("HTTP_PROXY="+address, "HTTPS_PROXY="+address)
	rules := parse(t, "a.example.test")
	_, tunnelErr := u.Tunnel(t.Context(), rules, "a.example.test:443")
	client := http.Client{Transport: u.Transport(func() netrule.Rules { return rules }, &http.Transport{})}
	_, getErr := client.Get("http://a.example.test/") //nolint:bodyclose // it fails
	for _, err := range []error{tunnelErr, getErr} {
		if err == nil || strings.Contains(err.Error(), "made-up") {
			t.Fatalf("got %v", err)
		}
		testkit.Contains(t, err.Error(), mock.Host(), "407")
	}
}

func TestASilentProxyIsGivenUpOnCancellation(t *testing.T) {
	listener := testkit.Listen(t)
	ctx, cancel := context.WithCancel(t.Context())
	accepted := make(chan net.Conn, 1)
	go func() {
		conn, _ := listener.Accept()
		accepted <- conn
		cancel()
	}()
	_, err := upstream("HTTPS_PROXY="+listener.Addr().String()).Tunnel(ctx, parse(t, "a.test"), "a.test:443")
	(<-accepted).Close()
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
