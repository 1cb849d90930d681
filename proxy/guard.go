package proxy

import (
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// ServeHTTP checks a request, and passes it to its route.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	name := r.URL.Path
	if strings.HasPrefix(name, workspacePrefix) {
		name = workspacePrefix
	}
	route, known := s.routes[name]
	if !known {
		name = "other" // a path is the client's text, and would make labels without end
	}
	recorder := &statusRecorder{ResponseWriter: w, status: http.StatusOK}
	w = recorder
	switch {
	case s.isForeign(r):
		refuse(w, http.StatusForbidden, "Requests from another origin are refused")
	case name != "/healthz" && name != "/health" && !s.isAuthorized(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, http.StatusUnauthorized, "The token is missing or wrong: send LOOM_SERVER_TOKEN as a Bearer token")
	case !known:
		refuse(w, http.StatusNotFound, "No such route")
	case !route.takes(r.Method):
		w.Header().Set("Allow", route.method)
		refuse(w, http.StatusMethodNotAllowed, "Use "+route.method)
	case route.limited && s.limiter != nil && !s.limiter.Allow():
		w.Header().Set("Retry-After", "1")
		reply(w, http.StatusTooManyRequests, failure{Error: "Over the rate limit", Retryable: true})
	default:
		route.handler.ServeHTTP(w, r)
	}
	took := time.Since(start)
	s.metrics.observe(name, recorder.status, took)
	s.logger.LogAttrs(r.Context(), slog.LevelInfo, "request",
		slog.String("route", name), slog.Int("status", recorder.status),
		slog.Duration("duration", took), slog.String("client", r.RemoteAddr))
}

func (r route) takes(method string) bool {
	isHeadOfGet := method == http.MethodHead && r.method == http.MethodGet
	return r.method == "" || r.method == method || isHeadOfGet
}

// isForeign reports whether a web page elsewhere made the request. Without a
// token the host must be loopback too, or a name could be rebound to it.
func (s *Server) isForeign(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		if u, err := url.Parse(origin); err != nil || !strings.EqualFold(u.Host, r.Host) {
			return true
		}
	}
	if s.token != "" {
		return false
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	return host != "localhost" && !net.ParseIP(host).IsLoopback()
}

// isAuthorized compares digests, so that not even the token's length shows.
func (s *Server) isAuthorized(r *http.Request) bool {
	if s.token == "" {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	want := sha256.Sum256([]byte(s.token))
	return subtle.ConstantTimeCompare(given[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (r *statusRecorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

// Flush and Unwrap let MCP stream its replies.
func (r *statusRecorder) Flush() { _ = http.NewResponseController(r.ResponseWriter).Flush() }

func (r *statusRecorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
