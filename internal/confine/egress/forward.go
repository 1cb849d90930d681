// Package egress holds the ways through the sandbox's network boundary: the proxy
// to allowed hosts, and forwarded ports.
package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// maxConnections bounds those that one port of the sandbox has at a time.
const maxConnections = 512

// Forward joins each connection that a listener accepts to one from dial, in the
// background. It goes on until the listener is closed; ctx ends the connections.
func Forward(ctx context.Context, listener net.Listener, dial func() (net.Conn, error)) {
	slots := make(chan struct{}, maxConnections)
	go func() {
		for {
			slots <- struct{}{}
			from, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil { // out of descriptors, for now
				time.Sleep(50 * time.Millisecond)
				<-slots
				continue
			}
			go func() {
				defer func() { <-slots }()
				defer from.Close()
				if to, err := dial(); err == nil {
					splice(ctx, from, from, to)
				}
			}()
		}
	}()
}

// splice copies both ways until both are done, then closes b. What a sends is
// read from fromA.
func splice(ctx context.Context, a net.Conn, fromA io.Reader, b net.Conn) {
	defer b.Close()
	stop := context.AfterFunc(ctx, func() {
		a.Close()
		b.Close()
	})
	defer stop()
	var done sync.WaitGroup
	done.Go(func() { pour(a, b) })
	pour(b, fromA)
	done.Wait()
}

// pour copies one way, and passes the end of the stream on.
func pour(to net.Conn, from io.Reader) {
	_, err := io.Copy(to, from)
	half, canHalfClose := to.(interface{ CloseWrite() error })
	if err != nil || !canHalfClose || half.CloseWrite() != nil {
		to.Close()
	}
}
