package builtin_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

// companyProxy starts tinyproxy, which wants a password. It hands every request to a
// server of the test's, so no name is resolved. asked returns the hosts seen there.
func companyProxy(t *testing.T) (address string, asked func() string) {
	testkit.Need(t, "tinyproxy")
	var mu sync.Mutex
	var hosts strings.Builder
	beyond := testkit.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		hosts.WriteString(r.Host + " ")
		mu.Unlock()
		if r.Method != http.MethodConnect {
			_, _ = io.WriteString(w, "plain") // the test checks what arrives
			return
		}
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ntunnelled")
		}
	}))
	free := testkit.Listen(t)
	free.Close()
	config := fmt.Sprintf("Listen 127.0.0.1\nPort %d\nTimeout 60\nBasicAuth me made-up\nUpstream http %s\n",
		free.Addr().(*net.TCPAddr).Port, beyond.Listener.Addr())
	proxy := exec.CommandContext(t.Context(), "tinyproxy", "-d", "-c", testkit.Dir(t, map[string]string{"c": config})+"/c")
	testkit.Must(t, proxy.Start())
	t.Cleanup(func() { _ = proxy.Wait() }) // it is killed
	testkit.Eventually(t, "tinyproxy", func() bool {
		conn, err := net.Dial("tcp", free.Addr().String())
		return err == nil && conn.Close() == nil
	})
	return free.Addr().String(), func() string {
		mu.Lock()
		defer mu.Unlock()
		return hosts.String()
	}
}

func TestAllowedHostsGoThroughTheUsersProxy(t *testing.T) {
	testkit.Need(t, "curl")
	testkit.NeedSupervisor(t)
	t.Parallel()
	address, asked := companyProxy(t)
	local := testkit.NewMock(t, testkit.Reply{Status: http.StatusOK, Body: "direct"})
	behind := func(mode sandbox.Mode, password string) *loomtools.Toolset {
		url := "http://me:" + password + "@" + address
		tools := open(t, nil, &loomtools.Options{
			Env:     []string{"http_proxy=" + url, "HTTPS_PROXY=" + url},
			Sandbox: sandbox.Policy{Mode: mode, AllowNet: []string{"pkg.example.test", local.Host()}},
		})
		if _, err := tools.Sandbox().Status(t.Context()); err != nil {
			testkit.NoMode(t, string(mode), err)
		}
		return tools
	}
	for _, mode := range []sandbox.Mode{sandbox.Namespaces, sandbox.Landlock} {
		tools := behind(mode, "made-up")
		r, text := shell(t, tools, "curl -sS http://pkg.example.test/; curl -sSp http://pkg.example.test:443/; "+
			"curl -sS "+local.URL+"; curl -sf http://other.example.test/; env | grep made-up")
		if r.Stdout != "plaintunnelleddirect" {
			t.Errorf("%s: %s", mode, text)
		}
		if page, _ := testkit.OK[fetched](t, tools, "web_fetch", args{"url": "http://pkg.example.test/"}); page.Contents != "plain" {
			t.Errorf("%s: fetched %+v", mode, page)
		}
		testkit.Fails(t, tools, tool.Denied, "web_fetch", args{"url": "http://other.example.test/"})
	}
	if hosts := asked(); strings.Contains(hosts, "other") || strings.Contains(hosts, local.Host()) {
		t.Errorf("the proxy was asked for %s", hosts)
	}
	_, text := shell(t, behind(sandbox.Landlock, "wrong"), "curl -sSp http://pkg.example.test:443/")
	testkit.Contains(t, text, "[Sandbox:", "the user's proxy "+address)
}

func TestThePackagesPresetOpensTheUsersMirrorAlone(t *testing.T) {
	testkit.Need(t, "curl", "npm")
	testkit.NeedSupervisor(t)
	t.Parallel()
	mirror := testkit.NewMock(t, testkit.Reply{Status: http.StatusOK, Body: "package"})
	other := testkit.NewMock(t, testkit.Reply{Status: http.StatusOK, Body: "other"})
	byName := strings.Replace(mirror.URL, "127.0.0.1", "localhost", 1)
	options := &loomtools.Options{Sandbox: sandbox.Policy{AllowNet: []string{"@packages"}}}
	tools := open(t, map[string]string{".npmrc": "registry=" + other.URL}, options)
	testkit.Write(t, hostpath.Env(options.Env).Home(), map[string]string{".npmrc": "registry=" + byName})
	r, text := shell(t, tools, "curl -sf "+byName+"; curl -sf --noproxy '' "+byName+"; curl -sf --noproxy '' "+other.URL)
	if r.Stdout != "packagepackage" || len(other.Requests()) > 0 {
		t.Errorf("%s", text)
	}
	testkit.OK[fetched](t, tools, "web_fetch", args{"url": byName})
	testkit.Fails(t, tools, tool.Denied, "web_fetch", args{"url": other.URL})
}
