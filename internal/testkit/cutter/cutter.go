// Package cutter is a TCP relay on loopback that breaks its connections on demand,
// for the tests and the benchmark of reconnecting.
package cutter

import (
	"io"
	"net"
	"sync"
)

// Relay passes connections on to one address.
type Relay struct {
	listener net.Listener
	pumps    sync.WaitGroup

	mu     sync.Mutex
	target string
	open   map[net.Conn]net.Conn
}

// New listens on a port of its own. The caller must Close it.
func New(target string) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{listener: listener, target: target, open: make(map[net.Conn]net.Conn)}
	r.pumps.Go(r.accept)
	return r, nil
}

// Address returns the host and port to connect to.
func (r *Relay) Address() string { return r.listener.Addr().String() }

// Aim sends later connections elsewhere.
func (r *Relay) Aim(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = target
}

// Cut breaks the connections that are open, and returns how many there were.
func (r *Relay) Cut() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	count := len(r.open)
	for near, far := range r.open {
		near.Close()
		far.Close()
	}
	clear(r.open)
	return count
}

// Close stops listening, and breaks every connection.
func (r *Relay) Close() {
	r.listener.Close()
	r.Aim("")
	r.Cut()
	r.pumps.Wait()
}

func (r *Relay) accept() {
	for {
		near, err := r.listener.Accept()
		if err != nil {
			return
		}
		r.connect(near)
	}
}

func (r *Relay) connect(near net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	far, err := net.Dial("tcp", r.target)
	if err != nil {
		near.Close()
		return
	}
	r.open[near] = far
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // a broken connection is the point
		near.Close()
		far.Close()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.open, near)
	}
	r.pumps.Go(func() { pump(near, far) })
	r.pumps.Go(func() { pump(far, near) })
}
