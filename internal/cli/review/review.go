// Package review serves the page on which a person sees what the agent did, takes any
// of it back, and answers for permissions. It holds no logic of its own: each route is
// one method of the Go API, with its options and its result as JSON.
//
// The page can grant permissions, so it is guarded. Its address holds a secret, it
// answers only to its own host and origin, and its content security policy lets nothing
// run or load but its own files.
package review

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/remote"
)

//go:embed page
var files embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// Server is the page of one workspace, on a port of its own.
type Server struct {
	listener net.Listener
	secret   string
	routes   *http.ServeMux

	ticket     string
	ticketUsed atomic.Bool
}

// Listen opens a port on loopback. permissions is nil for a workspace on another machine.
func Listen(tools remote.Tools, permissions *loomtools.Permissions) (*Server, error) {
	page, err := fs.Sub(files, "page")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, secret: rand.Text(), ticket: rand.Text(), routes: http.NewServeMux()}
	s.routes.Handle("GET /", http.FileServerFS(page))
	addRoutes(s.routes, tools, permissions)
	return s, nil
}

func (s *Server) origin() string { return "http://" + s.listener.Addr().String() }

// URL returns the page's address, with its secret.
func (s *Server) URL() string { return s.origin() + "/" + s.secret + "/" }

// TicketURL returns an address that leads to the page once. It is the one to give to a
// browser, whose arguments other processes can read for as long as it runs.
func (s *Server) TicketURL() string { return s.origin() + "/" + s.ticket }

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           s,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	err := server.Serve(s.listener)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // being told to stop is no failure
	}
	return err
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	given, _, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	origin := r.Header.Get("Origin")
	isForeign := r.Host != s.listener.Addr().String() || origin != "" && origin != s.origin()
	switch {
	case isForeign:
		http.Error(w, "This page answers only at its own address.", http.StatusForbidden)
	case same(given, s.secret) && hasSlash:
		http.StripPrefix("/"+s.secret, s.routes).ServeHTTP(w, r)
	case same(given, s.secret), same(given, s.ticket) && !s.ticketUsed.Swap(true):
		http.Redirect(w, r, s.URL(), http.StatusSeeOther)
	default:
		http.Error(w, "Open the whole address that `loomtools review` printed.", http.StatusForbidden)
	}
}

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}
