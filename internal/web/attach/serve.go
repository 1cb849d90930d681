package attach

import (
	"context"
	"crypto/subtle"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

// Serve answers on the socket that the relay made, for the one client that has the
// secret. It returns when that client has ended its session, or has had no connection
// for the time of idle.
func Serve(ctx context.Context, handler http.Handler, idle time.Duration) error {
	secret := os.Getenv(secretVariable)
	defer os.Remove(os.Getenv(socketVariable))
	socket := os.NewFile(listenerFD, "socket")
	listener, err := net.FileListener(socket)
	socket.Close()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	absence := &absence{timer: time.AfterFunc(idle, stop), idle: idle}
	server := &http.Server{
		Protocols:         new(http.Protocols),
		HTTP2:             &http.HTTP2Config{SendPingTimeout: time.Minute, MaxConcurrentStreams: 2000},
		ReadHeaderTimeout: time.Minute,
	}
	server.Protocols.SetUnencryptedHTTP2(true)
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+secret)) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
		if r.Method == http.MethodDelete && r.URL.Path == "/v1/session" {
			stop()
		}
	})
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(&countingListener{listener, absence}) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(draining) // what is left is cut off
	return server.Close()
}

// absence runs a timer while there is no connection.
type absence struct {
	idle time.Duration

	mu    sync.Mutex
	timer *time.Timer
	open  int
}

func (a *absence) add(connections int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open += connections
	if a.open == 0 {
		a.timer.Reset(a.idle)
	} else {
		a.timer.Stop()
	}
}

type countingListener struct {
	net.Listener
	absence *absence
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.absence.add(1)
	return &countedConn{conn, sync.OnceFunc(func() { l.absence.add(-1) })}, nil
}

type countedConn struct {
	net.Conn
	gone func()
}

func (c *countedConn) Close() error {
	c.gone()
	return c.Conn.Close()
}
