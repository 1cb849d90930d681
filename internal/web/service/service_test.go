package service

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/secret"
	"example.com/loomtools/internal/testkit"
)

func serveTLS(t *testing.T, config *tls.Config) string {
	server := &httptest.Server{
		Listener: testkit.Listen(t),
		Config:   &http.Server{ErrorLog: log.New(io.Discard, "", 0)},
		TLS:      config,
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func TestWhichFailuresWithoutAReplyAreRetried(t *testing.T) {
	dropping := testkit.NewMock(t, testkit.Reply{})
	obsolete := &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS10}
	for name, c := range map[string]struct {
		endpoint  Endpoint
		transient bool
	}{
		"a dropped connection":     {Endpoint{URL: dropping.URL}, true},
		"an untrusted certificate": {Endpoint{URL: serveTLS(t, nil)}, false},
		"no common TLS version":    {Endpoint{URL: serveTLS(t, obsolete)}, false},
		"a key with a line break":  {Endpoint{URL: dropping.URL, Header: Bearer("first\nsecond")}, false},
	} {
		err := c.endpoint.Call(t.Context(), nil, nil, new(any))
		if err == nil || AsFailure(err).Transient != c.transient || strings.Contains(err.Error(), "second") {
			t.Errorf("%s: %#v", name, err)
		}
	}
}

func TestAShortKeyIsNotRedactedFromAnswers(t *testing.T) {
	endpoint := Endpoint{Secrets: []string{"key", "long/secret"}}
	got := endpoint.Redactor().Replace("key long/secret long%2Fsecret")
	if want := "key " + secret.Mark + " " + secret.Mark; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
