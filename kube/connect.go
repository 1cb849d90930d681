package kube

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/remote"
)

// open waits until a workspace's server answers.
func (a *api) open(ctx context.Context, job *batchv1.Job, token string, timeout time.Duration) (*Workspace, error) {
	errLate := errors.New("late")
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errLate)
	defer cancel()
	changed := a.watchPods(ctx, job)
	options := &remote.Options{
		Token:   token,
		Connect: func(ctx context.Context) (net.Conn, error) { return a.dial(ctx, job) },
	}
	last := "waiting for the cluster to answer"
	for serverPause := 10 * time.Millisecond; ctx.Err() == nil; {
		pause := 2 * time.Second // for what no change of the pod announces
		s, err := a.inspect(ctx, job)
		switch {
		case apierrors.IsForbidden(err):
			return nil, a.explain("inspect", job.Name, err)
		case err != nil: // the API server may come back
		case s.over:
			return nil, s.asError(job.Name)
		case s.pod == "":
			last = s.text
		default:
			client, err := remote.Dial(ctx, "http://"+job.Name, options)
			if err == nil {
				return &Workspace{Client: client, name: job.Name, api: a}, nil
			}
			if fault.Is(err, fault.Denied) {
				return nil, err
			}
			if ctx.Err() == nil {
				last = "running, but does not answer: " + err.Error()
			}
			pause = min(serverPause, pause)
			serverPause = 2 * pause
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	if !errors.Is(context.Cause(ctx), errLate) {
		return nil, fault.From(ctx.Err())
	}
	return nil, fault.New(fault.Timeout, "After %v the workspace %s is still %s", timeout, job.Name, last)
}

func (s state) asError(name string) error {
	return fault.New(fault.Unavailable, "The workspace %s was %s", name, s.text).WithHint("%s", s.hint)
}

// watchPods signals changes of a Job's pod until ctx ends. It only makes waiting
// quicker, so a watch that fails or ends is not replaced.
func (a *api) watchPods(ctx context.Context, job *batchv1.Job) <-chan struct{} {
	changed := make(chan struct{}, 1)
	watch, err := a.pods.Watch(ctx, podsOf(job))
	if err != nil {
		return changed
	}
	go func() {
		defer watch.Stop()
		for range watch.ResultChan() {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}()
	return changed
}

// dial connects to a workspace's port. If the workspace is over, the error says why,
// and the client then stops trying.
func (a *api) dial(ctx context.Context, job *batchv1.Job) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	s, err := a.inspect(ctx, job)
	switch {
	case err != nil:
		return nil, err
	case s.over:
		return nil, s.asError(job.Name)
	case s.pod == "":
		return nil, errors.New("the workspace is " + s.text)
	}
	tunnel, err := a.forward(ctx, s.pod)
	if apierrors.IsForbidden(err) {
		return nil, a.explain("forward a port of", job.Name, err)
	}
	if err != nil {
		return nil, err
	}
	stream, err := openPort(tunnel)
	if err != nil {
		tunnel.Close()
		return nil, err
	}
	// A stream has no addresses or deadlines, so a pipe stands before it.
	near, far := net.Pipe()
	pump := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // the client sees any failure as the end of its connection
		far.Close()
		tunnel.Close()
	}
	go pump(stream, far)
	go pump(far, stream)
	return near, nil
}

func (a *api) forward(ctx context.Context, pod string) (httpstream.Connection, error) {
	transport, upgrader, err := spdy.RoundTripperFor(a.config)
	if err != nil {
		return nil, err
	}
	address := a.core.Post().Namespace(a.namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), nil)
	if err != nil {
		return nil, err
	}
	tunnel, _, err := spdy.NegotiateStreaming(upgrader, &http.Client{Transport: transport}, req, "portforward.k8s.io")
	return tunnel, err
}

// openPort opens the pair of streams that the kubelet expects for one connection.
func openPort(tunnel httpstream.Connection) (data httpstream.Stream, err error) {
	header := func(streamType string) http.Header {
		h := make(http.Header)
		h.Set(corev1.StreamType, streamType)
		h.Set(corev1.PortHeader, strconv.Itoa(port))
		h.Set(corev1.PortForwardRequestIDHeader, "0")
		return h
	}
	failures, err := tunnel.CreateStream(header(corev1.StreamTypeError))
	if err != nil {
		return nil, err
	}
	failures.Close() // this side only reads it
	go func() {
		if said, _ := io.Copy(io.Discard, failures); said > 0 {
			tunnel.Close()
		}
	}()
	return tunnel.CreateStream(header(corev1.StreamTypeData))
}
