package review_test

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/cli/review"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
)

type args = testkit.Args

// site is a workspace with an agent in it, and its page, which has a toolset of its own
// as it would in another process.
type site struct {
	t     *testing.T
	agent *loomtools.Toolset
	page  *review.Server
}

func newSite(t *testing.T, files map[string]string, options loomtools.Options) *site {
	t.Helper()
	root := testkit.Dir(t, files)
	options.Env = testkit.Env(t)
	open := func() *loomtools.Toolset {
		tools, err := loomtools.Open(root, &options)
		testkit.Must(t, err)
		t.Cleanup(func() { testkit.Must(t, tools.Close()) })
		return tools
	}
	s := &site{t: t, agent: open()}
	if _, err := s.agent.Sandbox().Status(t.Context()); err != nil {
		testkit.NoMode(t, "landlock", err)
	}
	var err error
	s.page, err = review.Listen(open(), loomtools.PermissionsOf(root, &options))
	testkit.Must(t, err)
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- s.page.Serve(ctx) }()
	t.Cleanup(func() {
		stop()
		testkit.Must(t, <-served)
	})
	return s
}

func (s *site) sh(command string) string {
	s.t.Helper()
	_, text := testkit.OK[any](s.t, s.agent, "bash", args{"command": command})
	return text
}

// wantFiles takes names and contents in turn. "" stands for no file.
func (s *site) wantFiles(pairs ...string) {
	s.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if data, _ := os.ReadFile(filepath.Join(s.agent.Root(), pairs[i])); string(data) != pairs[i+1] {
			s.t.Errorf("%s holds %q, not %q", pairs[i], data, pairs[i+1])
		}
	}
}

func TestTheDoor(t *testing.T) {
	s := newSite(t, map[string]string{"a": "one\n"}, loomtools.Options{})
	s.sh("rm a")
	address, _ := url.Parse(s.page.URL())
	origin := "http://" + address.Host
	status := func(method, target, host, from string) int {
		req, err := http.NewRequestWithContext(t.Context(), method, target, strings.NewReader("{}"))
		testkit.Must(t, err)
		req.Host = host
		if from != "" {
			req.Header.Set("Origin", from)
		}
		resp, err := http.DefaultTransport.RoundTrip(req)
		testkit.Must(t, err)
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		testkit.Contains(t, resp.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		if resp.StatusCode == http.StatusForbidden && strings.Contains(string(body), address.Path) {
			t.Errorf("a refusal gives the secret away: %s", body)
		}
		return resp.StatusCode
	}
	undo := s.page.URL() + "api/undo"
	for _, c := range []struct {
		method, target, host, origin string
		want                         int
	}{
		{"GET", s.page.URL(), "", "", 200},
		{"GET", origin + "/", "", "", 403},
		{"GET", origin + "/app.js", "", "", 403},
		{"POST", origin + "/api/undo", "", origin, 403},
		{"POST", origin + strings.ToLower(address.Path) + "api/undo", "", origin, 403},
		{"GET", s.page.URL(), "rebound.example:" + address.Port(), "", 403},
		{"POST", undo, "", "https://other.example", 403},
		{"POST", undo, "", "http://127.0.0.1:1", 403},
		{"POST", undo, "", "null", 403},
		{"GET", undo, "", "", 404},
		{"GET", s.page.TicketURL(), "", "", 303},
		{"GET", s.page.TicketURL(), "", "", 403},
	} {
		if got := status(c.method, c.target, c.host, c.origin); got != c.want {
			t.Errorf("%+v gives %d", c, got)
		}
	}
	s.wantFiles("a", "")
	status("POST", undo, "", origin)
	s.wantFiles("a", "one\n")
}

func TestACommandCannotGetInEvenWithTheAddress(t *testing.T) {
	testkit.Need(t, "python3")
	fetch := func(s *site) string {
		const get = `import sys, urllib.request as u; print("status", u.urlopen(sys.argv[1], timeout=20).status)`
		return s.sh("python3 -c '" + get + "' " + s.page.URL() + " 2>&1 | tail -n 1")
	}
	for _, mode := range []sandbox.Mode{sandbox.Auto, sandbox.Landlock, sandbox.Off} {
		s := newSite(t, nil, loomtools.Options{Sandbox: sandbox.Policy{Mode: mode}})
		if said := fetch(s); strings.Contains(said, "status 200") != (mode == sandbox.Off) {
			t.Errorf("in %s mode: %s", mode, said)
		}
	}
}
