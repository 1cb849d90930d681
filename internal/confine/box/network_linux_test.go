package box

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/confine/supervisor"
)

func (f *fixture) webServer() (address string) {
	needProgram(f.T, "curl")
	freePort(f.T)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "got ", r.RequestURI) }))
	f.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestProxy(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		allowed, other := f.webServer(), f.webServer()
		f.config.AllowNet = []string{allowed}
		// NO_PROXY covers loopback, which is all that a test may aim at.
		for _, curl := range []string{"curl -fsS --noproxy ''", "curl -fsS --noproxy '' --proxytunnel", "curl -fsS"} {
			if got := f.succeeds(curl + " 'http://" + allowed + "/p?a=1;b=%zz'"); got != "got /p?a=1;b=%zz" {
				f.Errorf("%s: %q", curl, got)
			}
			if script := curl + " http://" + other; f.config.Mode == Off {
				f.succeeds(script)
			} else if strings.Contains(curl, "noproxy") {
				f.explains(f.fails(script), "--allow-net "+other)
			} else {
				f.explains(f.fails(script), "--allow-net ")
			}
		}
	})
}

func TestProxyNeedsAPrivateAddressNamed(t *testing.T) {
	eachMode(t, confining, func(f *fixture) {
		address := f.webServer()
		f.config.AllowNet = []string{"*"}
		for _, curl := range []string{"curl -fsS --noproxy ''", "curl -fsS --noproxy '' --proxytunnel"} {
			f.explains(f.fails(curl+" http://"+address), "private address")
		}
		if got := f.succeeds(`curl -s -o /dev/null -w '%{http_code}' "$HTTP_PROXY"`); got != "400" {
			f.Errorf("a request for the proxy itself: %s", got)
		}
	})
}

func TestServerAcrossCalls(t *testing.T) {
	eachMode(t, allModes, func(f *fixture) {
		port := freePort(f.T)
		p, r := f.start(fmt.Sprintf("$ACTOR act serve tcp 127.0.0.1:%d & echo $! >pid", port))
		address := f.line(r)
		f.await(p.Exited())
		f.succeeds("$ACTOR act dial tcp " + address + " | grep hello")
		conn, err := f.box.Dial(f.Context(), port)
		must(f.T, err)
		defer conn.Close()
		if got := f.rest(conn); got != "hello\n" {
			f.Errorf("Dial read %q", got)
		}
		// The host listens on that port only if the server is outside.
		if outside := hostListens(port); outside != (f.config.Mode != Namespaces) {
			f.Errorf("the host listens on %s: %v", address, outside)
		}
	})
}

func TestPublish(t *testing.T) {
	eachMode(t, mountsOnly, func(f *fixture) {
		port := freePort(f.T)
		f.config.Publish = []int{port, port}
		for range 2 { // and again after a restart
			_, r := f.start(fmt.Sprintf("exec $ACTOR act serve tcp 127.0.0.1:%d", port))
			conn, err := net.Dial("tcp", f.line(r))
			must(f.T, err)
			if got := f.rest(conn); got != "hello\n" {
				f.Errorf("read %q", got)
			}
			conn.Close()
			f.box.session.init.Close()
		}
		f.close()
		f.config.Publish = []int{f.listen("tcp", "127.0.0.1:0").(*net.TCPAddr).Port}
		f.refusesToRun("Cannot publish")
	})
}

func TestOnlyLoopbackExists(t *testing.T) {
	eachMode(t, mountsOnly, func(f *fixture) {
		f.succeeds("grep -q lo: /proc/net/dev; test $(wc -l </proc/net/route) -le 1")
	})
}

func hostListens(port int) bool {
	return slices.Contains(slices.Collect(maps.Values(supervisor.ListeningSockets(os.Getpid()))), uint16(port))
}
