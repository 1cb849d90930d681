package builtin_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/internal/web/fetch"
	"example.com/loomtools/internal/web/oracle"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

type fetched struct {
	Title, Contents string
	Status          int
	NextOffset      int `json:"next_offset"`
}

func allowing(t *testing.T, hosts ...string) *loomtools.Toolset {
	return open(t, nil, &loomtools.Options{Sandbox: sandbox.Policy{AllowNet: hosts}})
}

func typed(contentType, body string, header ...string) testkit.Reply {
	return testkit.Reply{Status: 200, Body: body, Header: append(header, "Content-Type", contentType)}
}

func gzipped(size int) testkit.Reply {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(bytes.Repeat([]byte("a"), size))
	w.Close()
	return typed("text/plain", packed.String(), "Content-Encoding", "gzip")
}

func TestPagesComeAsText(t *testing.T) {
	prose := "<p>" + strings.Repeat("Some words, and more of them. ", 40) + "</p>"
	for _, c := range []struct {
		reply        testkit.Reply
		want, absent string
	}{
		{typed("text/html", `<title>T</title><nav><a href="/">Menu</a></nav><article>`+prose+`<h2>Use</h2><pre><code class="language-go">a < b</code></pre>`+prose+"</article>"), "## Use\n\n```go\na < b\n```", "Menu"},
		{typed("text/html; charset=windows-1252", "<p>caf\xe9</p><script>hidden()</script>"), "café", "hidden"},
		{typed("text/html", "<meta charset=shift_jis><p>\x93\xfa\x96\x7b</p>"), "日本", "<p>"},
		{typed("text/html", prose+"<p>naïve</p>"), "naïve", "Ã"},
		{typed("text/html", strings.Repeat("<div>", 5000)+"deep<style>hidden</style>"), "deep", "hidden"},
		{typed("text/html", "<table><tr><th>h</th></tr><tr><td colspan=5000 rowspan=5000>vast</td></tr></table>"), "vast", "|"},
		{typed("text/html", "<table><tr><th>a</th><th>b</th></tr><tr><td>1</td><td>long</td></tr></table>"), "| 1 | long |", "<td>"},
		{typed("text/plain", `<meta charset="gbk"> café`), `<meta charset="gbk"> café`, "Title"},
		{typed("text/html", prose+"<p>café é \xff</p>"), "café", "Ã"},
		{typed("application/json", `{"a":"<b>é</b>"}`), `{"a":"<b>é</b>"}`, "Title"},
		{testkit.Reply{Status: 404, Body: "gone"}, "gone\n[HTTP status 404.]", "Title"},
		{gzipped(fetch.MaxPage), "Continue with offset=", "Title"},
	} {
		site := testkit.NewMock(t, c.reply)
		_, text := testkit.OK[fetched](t, allowing(t, site.Host()), "web_fetch", args{"url": site.URL})
		if testkit.Contains(t, text, c.want); strings.Contains(text, c.absent) {
			t.Errorf("%q in %.300s", c.absent, text)
		}
	}
	site := testkit.NewMock(t, gzipped(fetch.MaxPage+1), typed("image/png", "\x89PNG\x00"))
	testkit.Fails(t, allowing(t, site.Host()), tool.TooLarge, "web_fetch", args{"url": site.URL})
	testkit.Fails(t, allowing(t, site.Host()), tool.InvalidArguments, "web_fetch", args{"url": site.URL})
}

func TestASmallPageThatUnfoldsComesAsPlainText(t *testing.T) {
	var bold strings.Builder
	for n := range 300 {
		fmt.Fprintf(&bold, "<b id=%d>", n)
	}
	for path, page := range map[string]string{
		"/":                                     "<p>" + bold.String() + strings.Repeat("<p>word", 40_000),
		"/" + strings.Repeat("d", 60_000) + "/": strings.Repeat(`<p><a href="x">word</a> and some more`, 10_000),
	} {
		site := testkit.NewMock(t, typed("text/html", page))
		_, text := testkit.OK[fetched](t, allowing(t, site.Host()), "web_fetch", args{"url": site.URL + path})
		testkit.Contains(t, text, "word", "too complex for Markdown")
	}
}

func TestPagingThroughAPageGivesThePage(t *testing.T) {
	body := strings.Repeat("日本語 text\n", 10_000)
	site := testkit.NewMock(t, typed("text/plain", body), typed("text/plain", "it has changed"))
	tools, all := allowing(t, site.Host()), ""
	for offset, more := 0, true; more; more = offset > 0 {
		page, _ := testkit.OK[fetched](t, tools, "web_fetch", args{"url": site.URL, "offset": offset})
		all, offset = all+page.Contents, page.NextOffset
	}
	if all != body {
		t.Errorf("%d bytes of %d", len(all), len(body))
	}
}

func TestOnlyAllowedPlacesAreFetched(t *testing.T) {
	other := testkit.NewMock(t, typed("text/plain", "private"))
	site := testkit.NewMock(t, testkit.Reply{Status: 302, Header: []string{"Location", other.URL}})
	for _, url := range []string{other.URL, site.URL, "file:///made/up"} {
		testkit.Fails(t, allowing(t, site.Host()), tool.Denied, "web_fetch", args{"url": url})
	}
	// A wildcard or a search result allows the name, but not its loopback address.
	testkit.Contains(t, testkit.Fails(t, allowing(t, "*"), tool.Denied, "web_fetch", args{"url": other.URL}), "loopback or private", "--allow-net "+other.Host())
	server := testkit.NewMock(t, testkit.Reply{Status: 200, Body: fmt.Sprintf(`{"results":[{"url":%q}]}`, other.URL+"/found")})
	tools := open(t, nil, &loomtools.Options{Env: []string{"LOOM_SERVER_URL=" + server.URL}})
	testkit.Contains(t, testkit.Fails(t, tools, tool.Denied, "web_fetch", args{"url": other.URL + "/found"}), "not an allowed host")
	testkit.OK[any](t, tools, "web_search", args{"query": "q"})
	testkit.Contains(t, testkit.Fails(t, tools, tool.Denied, "web_fetch", args{"url": other.URL + "/found#part"}), "loopback or private")
	testkit.Contains(t, testkit.Fails(t, tools, tool.Denied, "web_fetch", args{"url": other.URL + "/found?leak=1"}), "not an allowed host")
	if len(other.Requests()) != 0 {
		t.Fatal("it was reached")
	}
	if page, _ := testkit.OK[fetched](t, allowing(t, site.Host(), other.Host()), "web_fetch", args{"url": site.URL}); page.Contents != "private" {
		t.Errorf("%+v", page)
	}
}

func TestOracle(t *testing.T) {
	model := testkit.NewMock(t,
		testkit.Reply{Status: 500},
		testkit.Reply{Status: 200, Body: `{"choices":[{"message":{"content":"half of made-up-key"},"finish_reason":"length"}]}`},
		testkit.Reply{Status: 200, Body: `{"choices":[{"message":{"content":null}}]}`},
		testkit.Reply{Status: 401, Body: `{"error":{"message":"bad key made-up-key"}}`})
	tools := open(t, map[string]string{"a.go": "package marker", "big": strings.Repeat("x", oracle.MaxRequest), ".env": "", "bin": "\x00"},
		&loomtools.Options{Hide: []string{".env"}, Env: []string{"ORACLE_URL=" + model.URL + "/v1/", "ORACLE_MODEL=m", "ORACLE_API_KEY=made-up-key"}})
	answer, text := testkit.OK[oracle.Answer](t, tools, "oracle", args{"query": "why?", "files": "a.go"})
	sent := model.Requests()[1]
	testkit.Contains(t, text+sent.URL.Path+sent.Text+sent.Header.Get("Authorization"), "cut off", "/v1/chat/completions", "package marker", "why?", "Bearer made-up-key")
	if answer.Model != "m" || answer.Answer != "half of [redacted]" {
		t.Errorf("%+v", answer)
	}
	testkit.Contains(t, testkit.Fails(t, tools, tool.Unavailable, "oracle", args{"query": "q"}), "no answer")
	testkit.Contains(t, testkit.Fails(t, tools, tool.Unavailable, "oracle", args{"query": "q"}), "bad key [redacted]")
	for file, kind := range map[string]tool.Kind{"big": tool.TooLarge, ".env": tool.Denied, "bin": tool.InvalidArguments} {
		testkit.Fails(t, tools, kind, "oracle", args{"query": "q", "files": file})
	}
	if n := len(model.Requests()); n != 4 {
		t.Errorf("%d requests", n)
	}
}
