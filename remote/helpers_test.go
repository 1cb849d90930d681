package remote_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/internal/testkit/cutter"
	"example.com/loomtools/proxy"
	"example.com/loomtools/remote"
)

type args = testkit.Args

const token = "made-up"

// far is a served workspace, behind a relay that can break its connections.
type far struct {
	t       *testing.T
	root    string
	options loomtools.Options
	server  *remote.Server
	http    *httptest.Server
	relay   *cutter.Relay
}

func serve(t *testing.T, files map[string]string, options loomtools.Options, serving *remote.ServerOptions) *far {
	t.Helper()
	options.Env = testkit.Env(t)
	f := &far{t: t, root: testkit.Dir(t, files), options: options}
	if _, err := f.local().Sandbox().Status(t.Context()); err != nil {
		testkit.Unconfined(t, err)
		f.options.Sandbox.Mode = "off" // the protocol is the same in any mode
	}
	f.start(serving)
	relay, err := cutter.New(f.http.Listener.Addr().String())
	testkit.Must(t, err)
	t.Cleanup(relay.Close)
	f.relay = relay
	return f
}

func (f *far) open() (*loomtools.Toolset, error) { return loomtools.Open(f.root, &f.options) }

func (f *far) start(options *remote.ServerOptions) {
	server := remote.NewServer(f.open, options)
	guarded, err := proxy.New(&proxy.Options{Env: []string{"LOOM_SERVER_TOKEN=" + token}, Workspace: server})
	testkit.Must(f.t, err)
	f.server, f.http = server, testkit.Serve(f.t, guarded)
	f.t.Cleanup(func() { testkit.Must(f.t, server.Close()) })
}

// restart replaces the server by one that knows no session.
func (f *far) restart() {
	old := f.server
	f.start(nil)
	f.relay.Aim(f.http.Listener.Addr().String())
	f.relay.Cut()
	testkit.Must(f.t, old.Close())
}

func (f *far) local() *loomtools.Toolset {
	tools, err := f.open()
	testkit.Must(f.t, err)
	f.t.Cleanup(func() { testkit.Must(f.t, tools.Close()) })
	return tools
}

func (f *far) dial() *remote.Client {
	f.t.Helper()
	client, err := remote.Dial(f.t.Context(), "http://"+f.relay.Address(), &remote.Options{Token: token})
	testkit.Must(f.t, err)
	f.t.Cleanup(func() { testkit.Must(f.t, client.Close()) })
	return client
}

func (f *far) contents(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.root, name))
	return string(data)
}

func (f *far) awaitFile(name string) {
	f.t.Helper()
	testkit.Eventually(f.t, name+" is written", func() bool { return f.contents(name) != "" })
}

func (f *far) request(method, route, body string, header ...string) *http.Request {
	req, err := http.NewRequestWithContext(f.t.Context(), method, f.http.URL+route, strings.NewReader(body))
	testkit.Must(f.t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	return req
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (f *far) send(method, route, body string, header ...string) reply {
	resp, err := f.http.Client().Do(f.request(method, route, body, header...))
	if err != nil {
		f.t.Error(err)
		return reply{}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		f.t.Error(err)
	}
	return reply{resp.StatusCode, resp.Header, string(data)}
}

// gated is a command that counts its runs in "runs", and ends when "go" appears.
const gated = `echo x >> runs; until [ -e go ]; do sleep 0.01; done; echo finished`
