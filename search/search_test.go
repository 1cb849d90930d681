package search_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/search"
	"example.com/loomtools/tool"
)

type reply = testkit.Reply

const key = "made-up+key"

func settings(provider, url string) []string {
	return map[string][]string{
		"google":  {"GOOGLE_CSE_URL=" + url, "GOOGLE_CSE_API_KEY=" + key, "GOOGLE_CSE_CX=cx"},
		"serper":  {"SERPER_URL=" + url, "SERPER_API_KEY=" + key + "\r"},
		"brave":   {"BRAVE_URL=" + url, "BRAVE_API_KEY=" + key},
		"searxng": {"SEARXNG_URL=" + url + "/"},
		"server":  {"LOOM_SERVER_URL=" + url, "LOOM_SERVER_TOKEN=" + key},
	}[provider]
}

var hits = map[string]string{
	"google":  `{"items":[{"title":"T","link":"https://example.com/a","snippet":"Vec<T>\n & more","displayLink":"example.com"}]}`,
	"serper":  `{"organic":[{"title":"no link"},{"title":"T","link":"https://example.com/a","snippet":"Vec<T> & more\u001b","position":2}]}`,
	"brave":   `{"web":{"results":[{"title":"T","url":"https://example.com/a","description":"<strong>Vec</strong>&lt;T&gt; &amp; more"}]}}`,
	"searxng": `{"results":[{"title":"T","url":"https://example.com/a","content":"Vec<T> & more"}],"unresponsive_engines":[["x","timeout"]]}`,
	"server":  `{"results":[{"title":"T","url":"https://example.com/a","snippet":"Vec<T> & more"}]}`,
}

func client(t *testing.T, env ...string) *search.Client {
	t.Helper()
	c, err := search.FromEnv(env)
	testkit.Must(t, err)
	return c
}

func ask(c *search.Client, text string) (*search.Response, error) {
	return c.Search(context.Background(), search.Query{Text: text})
}

func TestEachProvidersFormat(t *testing.T) {
	for provider, want := range map[string]string{
		"google":  "GET /?cx=cx&key=made-up%2Bkey&num=5&q=a+%26+b  ",
		"serper":  `POST / {"num":5,"q":"a & b"} ` + key,
		"brave":   "GET /?count=5&q=a+%26+b&text_decorations=false  " + key,
		"searxng": "GET /search?format=json&q=a+%26+b  ",
		"server":  `POST /proxy/cse {"query":"a & b","max_results":5} Bearer ` + key,
	} {
		mock := testkit.NewMock(t, reply{Status: 200, Body: hits[provider]})
		response, err := ask(client(t, settings(provider, mock.URL)...), "a & b")
		testkit.Must(t, err)
		hit := search.Result{Title: "T", URL: "https://example.com/a", Snippet: "Vec<T> & more", DisplayLink: "example.com", Rank: 1}
		if len(response.Results) != 1 || response.Results[0] != hit || response.Provider != provider {
			t.Errorf("%s: %+v", provider, response)
		}
		r := mock.Requests()[0]
		if got := fmt.Sprint(r.Method, " ", r.URL, " ", r.Text, " ", r.Header.Get("X-Api-Key"), r.Header.Get("X-Subscription-Token"), r.Header.Get("Authorization")); got != want {
			t.Errorf("%s was sent %q", provider, got)
		}
	}
}

func TestWhichFailuresAreRetriedAndWhichRestAProvider(t *testing.T) {
	const retried, final, rested = "retried", "final", "rested"
	for _, c := range []struct {
		provider string
		reply    reply
		verdict  string
	}{
		{"google", reply{Status: 400, Body: `{"error":{"code":400,"message":"key made-up%2Bkey, or ` + key + `, is not valid"}}`}, rested},
		{"google", reply{Status: 429, Body: `{"error":{"message":"Quota exceeded for limit 'Queries per day'"}}`}, rested},
		{"google", reply{Status: 429, Body: `{"error":{"message":"Quota exceeded for limit 'Queries per minute'"}}`}, retried},
		{"google", reply{Status: 400, Body: `{"error":{"message":"Invalid Value"}}`}, final},
		{"google", reply{Status: 500}, retried},
		{"searxng", reply{Status: 429, Header: []string{"Retry-After", "1"}}, retried},
		{"google", reply{}, retried},
		{"google", reply{Status: 302, Header: []string{"Location", "/elsewhere"}}, final},
		{"serper", reply{Status: 400, Body: `{"message":"Not enough credits","statusCode":400}`}, rested},
		{"serper", reply{Status: 400, Body: `{"message":"Bad query"}`}, final},
		{"serper", reply{Status: 200}, final},
		{"serper", reply{Status: 200, Body: "<html>" + key}, final},
		{"serper", reply{Status: 200, Body: `{"organic":"none"}`}, final},
		{"serper", reply{Status: 200, Body: `{"x":"` + strings.Repeat("x", 5<<20) + `"}`}, final},
		{"brave", reply{Status: 422, Body: `{"error":{"code":"SUBSCRIPTION_TOKEN_INVALID"}}`}, rested},
		{"brave", reply{Status: 429, Body: `{"error":{"code":"QUOTA_LIMITED"}}`}, rested},
		{"brave", reply{Status: 429, Body: `{"error":{"code":"RATE_LIMITED"}}`}, retried},
		{"brave", reply{Status: 503, Header: []string{"Retry-After", "120"}}, rested},
		{"searxng", reply{Status: 403}, rested},
		{"server", reply{Status: 408}, retried},
		{"server", reply{Status: 500}, final},
		{"server", reply{Status: 502, Body: `{"error":"no","retryable":false}`}, final},
	} {
		t.Run(fmt.Sprint(c.provider, c.reply.Status), func(t *testing.T) {
			t.Parallel()
			mock := testkit.NewMock(t, c.reply, reply{Status: 200, Body: hits[c.provider]})
			searcher := client(t, settings(c.provider, mock.URL)...)
			_, first := ask(searcher, "one")
			_, second := ask(searcher, "two")
			got := map[[2]bool]string{{true, true}: retried, {false, true}: final, {false, false}: rested}[[2]bool{first == nil, second == nil}]
			if got != c.verdict || first != nil && (tool.AsError(first).Kind != tool.Unavailable || strings.Contains(first.Error(), "made-up")) {
				t.Errorf("%s, want %s: %v, then %v", got, c.verdict, first, second)
			}
		})
	}
}

func TestPlainSnippetsStayAsTheyAre(t *testing.T) {
	const text = "<a>: <b>?x=1&region=eu&amp;</b>"
	hit := `[{"title":"` + text + `","link":"https://example.com/","snippet":"` + text + `"}]`
	for provider, list := range map[string]string{"google": "items", "serper": "organic", "searxng": "results"} {
		mock := testkit.NewMock(t, reply{Status: 200, Body: `{"` + list + `":` + hit + `}`})
		response, err := ask(client(t, settings(provider, mock.URL)...), "q")
		testkit.Must(t, err)
		if r := response.Results[0]; r.Title != text || r.Snippet != text {
			t.Errorf("%s: %+v", provider, r)
		}
	}
}

func TestNoHitsBesideASuspendedEngineIsAnAnswer(t *testing.T) {
	mock := testkit.NewMock(t, reply{Status: 200, Body: `{"results":[],"unresponsive_engines":[["x","Suspended"]]}`})
	response, err := ask(client(t, settings("searxng", mock.URL)...), "q")
	testkit.Must(t, err)
	testkit.Contains(t, response.Text(), "No results", "[1 of SearXNG's engines did not answer")
	if n := len(mock.Requests()); n != 1 {
		t.Errorf("%d requests", n)
	}
}

func TestLoomsVariables(t *testing.T) {
	mock := testkit.NewMock(t, reply{Status: 200, Body: hits["google"]})
	_, err := ask(client(t, "GOOGLE_CSE_URL="+mock.URL, "LOOM_SERVER_GOOGLE_CSE_API_KEY=k", "LOOM_SERVER_GOOGLE_CSE_CX=c"), "q")
	testkit.Must(t, err)
	testkit.Contains(t, mock.Requests()[0].URL.String(), "cx=c&key=k&")
}

func TestAKeyInTheURLStaysOutOfConnectionErrors(t *testing.T) {
	mock := testkit.NewMock(t, reply{Status: 200})
	_, err := ask(client(t, settings("google", strings.Replace(mock.URL, "http", "https", 1))...), "q")
	if err == nil || strings.Contains(err.Error(), "made-up") {
		t.Error(err)
	}
}

type provider struct {
	name   string
	search func(ctx context.Context, attempt int32) error
	calls  atomic.Int32
}

func (p *provider) Name() string { return p.name }

func (p *provider) Search(ctx context.Context, _ search.Query) (*search.Response, error) {
	return &search.Response{Results: []search.Result{{URL: "https://example.com/"}}}, p.search(ctx, p.calls.Add(1))
}

func hangs(ctx context.Context, _ int32) error {
	<-ctx.Done()
	return search.Transient(ctx.Err(), 0)
}

// These run on a fake clock.
func TestTimeIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timed := func(ctx context.Context, providers ...search.Provider) (time.Duration, error) {
			start := time.Now()
			_, err := search.NewClient(providers...).Search(ctx, search.Query{Text: "q"})
			return time.Since(start), err
		}
		var at []time.Time
		busy := &provider{search: func(context.Context, int32) error {
			at = append(at, time.Now())
			return search.Transient(errors.New("busy"), 0)
		}}
		if _, err := timed(t.Context(), busy); err == nil || len(at) != 5 || at[4].Sub(at[3]) < 4*at[1].Sub(at[0]) {
			t.Errorf("%v after tries at %v", err, at)
		}
		later := &provider{search: func(context.Context, int32) error { return search.Transient(errors.New("later"), 20*time.Second) }}
		if took, err := timed(t.Context(), later); took != 20*time.Second || later.calls.Load() != 2 || !strings.Contains(err.Error(), "wait of 20s") {
			t.Errorf("a wait that cannot fit: %v, %v", took, err)
		}
		if took, err := timed(t.Context(), &provider{search: hangs}); took > 30*time.Second || !errors.Is(err, tool.Unavailable) {
			t.Errorf("a slow provider: %v, %v", took, err)
		}
		if took, err := timed(t.Context(), &provider{name: "slow", search: hangs}, &provider{search: func(context.Context, int32) error { return nil }}); took > 10*time.Second || err != nil {
			t.Errorf("failing over: %v, %v", took, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if took, err := timed(ctx, &provider{search: hangs}); took != time.Second || !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled: %v, %v", took, err)
		}
		time.Sleep(time.Minute) // lets the shared request run out
	})
}

func TestEqualQueriesShareARequestForADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &provider{search: func(context.Context, int32) error {
			time.Sleep(time.Second)
			return nil
		}}
		c := search.NewClient(p)
		for _, step := range []struct {
			after time.Duration
			calls int32
		}{{0, 1}, {23 * time.Hour, 1}, {2 * time.Hour, 2}} {
			time.Sleep(step.after)
			var all sync.WaitGroup
			for range 20 {
				all.Go(func() {
					response, err := ask(c, "q")
					if err != nil || response.Results[0].Rank != 1 {
						t.Errorf("%+v, %v", response, err)
						return
					}
					response.Results[0].Rank = 9 // which must not reach the cache
				})
			}
			if all.Wait(); p.calls.Load() != step.calls {
				t.Errorf("%d requests, want %d", p.calls.Load(), step.calls)
			}
		}
	})
}

func TestPinning(t *testing.T) {
	mock := testkit.NewMock(t, reply{Status: 200, Body: hits["brave"]})
	response, err := ask(client(t, append(settings("google", mock.URL), append(settings("brave", mock.URL), "LOOM_SEARCH_PROVIDER=brave")...)...), "q")
	if testkit.Must(t, err); response.Provider != "brave" || client(t, "LOOM_SEARCH_PROVIDER=brave") != nil {
		t.Errorf("%+v", response)
	}
	if _, err := search.FromEnv([]string{"LOOM_SEARCH_PROVIDER=../mcp"}); err == nil {
		t.Error("any name was accepted")
	}
}

func TestAgainstARealSearx(t *testing.T) {
	testkit.Need(t, "searx-run")
	listener := testkit.Listen(t)
	listener.Close()
	dir := testkit.Dir(t, map[string]string{"settings.yml": fmt.Sprintf(`
general: {instance_name: test}
search: {}
server: {bind_address: 127.0.0.1, port: %d, secret_key: made-up, base_url: false}
ui: {default_theme: oscar, static_path: /usr/share/python3-searx/static, templates_path: /usr/share/python3-searx/templates}
outgoing: {request_timeout: 20.0}
locales: {en: English}
doi_resolvers: {none: none}
default_doi_resolver: none
engines:
- name: echo
  shortcut: e
  engine: sqlite
  database: ":memory:"
  query_str: "select :query title, 'https://example.com/echo' url, 'what was asked' content"
`, listener.Addr().(*net.TCPAddr).Port)})
	searx := exec.CommandContext(t.Context(), "searx-run")
	searx.Env = append(os.Environ(), "SEARX_SETTINGS_PATH="+dir+"/settings.yml", "TMPDIR="+dir)
	testkit.Must(t, searx.Start())
	t.Cleanup(func() { _ = searx.Wait() })
	url := "http://" + listener.Addr().String()
	testkit.Eventually(t, "searx", func() bool {
		resp, err := http.Get(url)
		return err == nil && resp.Body.Close() == nil
	})
	response, err := ask(client(t, "SEARXNG_URL="+url), "grüß & more")
	if testkit.Must(t, err); len(response.Results) != 1 || response.Results[0].Title != "grüß & more" || response.Results[0].DisplayLink != "example.com" {
		t.Errorf("%+v", response)
	}
}
