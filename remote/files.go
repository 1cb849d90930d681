package remote

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/fault"
)

// Download is [loomtools.Toolset.Download]. If it fails, w may hold a part of the archive.
func (c *Client) Download(ctx context.Context, w io.Writer, options loomtools.DownloadOptions) error {
	query := url.Values{"dir": {options.Dir}, "skip_ignored": {strconv.FormatBool(options.SkipIgnored)}}
	return c.copyFrom(ctx, w, "/v1/files", query)
}

func (x *exchange) download() error {
	query := x.query()
	options := loomtools.DownloadOptions{Dir: query.Get("dir"), SkipIgnored: query.flag("skip_ignored")}
	if err := query.check(); err != nil {
		return err
	}
	return x.sendStream(tarType, func(w io.Writer) error {
		return x.session.tools.Download(x.r.Context(), w, options)
	})
}

// Upload is [loomtools.Toolset.Upload]. It is not tried again if the connection
// breaks, since r has been read; sending the same archive twice does no harm.
func (c *Client) Upload(ctx context.Context, r io.Reader, options loomtools.UploadOptions) (*loomtools.Uploaded, error) {
	done := new(loomtools.Uploaded)
	err := c.life.During(ctx, func(ctx context.Context) error {
		// This gets the connection and the session back, if need be, while r is still whole.
		if err := c.do(ctx, request{method: http.MethodGet, route: "/v1/session"}); err != nil {
			return err
		}
		return c.do(ctx, request{
			method: http.MethodPut,
			route:  "/v1/files",
			query:  url.Values{"dir": {options.Dir}, "unrecorded": {strconv.FormatBool(options.Unrecorded)}},
			upload: io.NopCloser(r),
			read:   intoJSON(done),
			once:   true,
		})
	})
	if err != nil {
		return nil, err
	}
	return done, nil
}

func (x *exchange) upload() error {
	query := x.query()
	options := loomtools.UploadOptions{Dir: query.Get("dir"), Unrecorded: query.flag("unrecorded")}
	if err := query.check(); err != nil {
		return err
	}
	done, err := x.session.tools.Upload(x.r.Context(), x.body(), options)
	if err != nil {
		return err
	}
	return x.sendJSON(done)
}

func (c *Client) copyFrom(ctx context.Context, w io.Writer, route string, query url.Values) error {
	return c.receive(ctx, request{route: route, query: query}, func(body io.Reader, started *bool) error {
		copied, err := io.Copy(w, body)
		*started = copied > 0
		return err
	})
}

// receive gets a reply that is passed on as it comes. It is asked for again only
// while read has not started to pass it on.
func (c *Client) receive(ctx context.Context, r request, read func(body io.Reader, started *bool) error) error {
	r.method = http.MethodGet
	r.read = func(body io.Reader) error {
		started := false
		err := read(body, &started)
		if isBroken(err) && started {
			// The cause is not wrapped, or the request would be tried again.
			return fault.New(fault.Unavailable, "The reply of %s broke off: %s", c.shown, err.Error()).
				WithHint("What was written is incomplete. Ask again.")
		}
		return err
	}
	return c.life.During(ctx, func(ctx context.Context) error { return c.do(ctx, r) })
}

// sendStream sends what write produces. An error after the first bytes can no longer
// be a status, so it breaks the connection, which no client can take for the end.
func (x *exchange) sendStream(contentType string, write func(io.Writer) error) error {
	x.w.Header().Set("Content-Type", contentType)
	out := &startedWriter{Writer: x.w}
	err := write(out)
	if err != nil && out.started {
		_ = http.NewResponseController(x.w).Flush() // so that the client does not ask again
		panic(http.ErrAbortHandler)
	}
	return err
}

type startedWriter struct {
	io.Writer
	started bool
}

func (w *startedWriter) Write(p []byte) (int, error) {
	w.started = w.started || len(p) > 0
	return w.Writer.Write(p)
}
