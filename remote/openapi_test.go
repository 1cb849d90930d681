package remote_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/remote"
)

// checker stands before the server, and holds each request and reply to the OpenAPI file.
type checker struct {
	t      *testing.T
	spec   *openapi3.T
	server http.Handler

	mu        sync.Mutex
	succeeded map[string]bool
}

func (c *checker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	item := c.spec.Paths.Find(r.URL.Path)
	operation := item.GetOperation(r.Method)
	for name := range r.URL.Query() {
		if operation.Parameters.GetByInAndName("query", name) == nil {
			c.t.Errorf("%s has no parameter %s", r.URL.Path, name)
		}
	}
	request := &openapi3filter.RequestValidationInput{
		Request: r,
		Route:   &routers.Route{Spec: c.spec, Path: r.URL.Path, PathItem: item, Method: r.Method, Operation: operation},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
	}
	if err := openapi3filter.ValidateRequest(r.Context(), request); err != nil {
		c.t.Errorf("%s %s: %v", r.Method, r.URL, err)
	}
	got := httptest.NewRecorder()
	c.server.ServeHTTP(got, r)
	response := &openapi3filter.ResponseValidationInput{RequestValidationInput: request, Status: got.Code, Header: got.Header()}
	if err := openapi3filter.ValidateResponse(r.Context(), response.SetBodyBytes(got.Body.Bytes())); err != nil {
		c.t.Errorf("the reply to %s %s: %v", r.Method, r.URL, err)
	}
	if got.Code < 300 {
		c.checkNothingIsUndescribed(operation, got)
		c.mu.Lock()
		c.succeeded[r.Method+" "+r.URL.Path] = true
		c.mu.Unlock()
	}
	maps.Copy(w.Header(), got.Header())
	w.WriteHeader(got.Code)
	_, _ = w.Write(got.Body.Bytes())
}

// The file lets replies gain fields, so the validator would pass one that it does not name.
func (c *checker) checkNothingIsUndescribed(operation *openapi3.Operation, got *httptest.ResponseRecorder) {
	var value any
	if got.Header().Get("Content-Type") != "application/json" || json.Unmarshal(got.Body.Bytes(), &value) != nil {
		return
	}
	var check func(*openapi3.SchemaRef, any)
	check = func(schema *openapi3.SchemaRef, value any) {
		if list, ok := value.([]any); ok && schema.Value.Items != nil {
			for _, item := range list {
				check(schema.Value.Items, item)
			}
		}
		if object, ok := value.(map[string]any); ok && len(schema.Value.Properties) > 0 {
			for name, field := range object {
				if described := schema.Value.Properties[name]; described != nil {
					check(described, field)
				} else {
					c.t.Errorf("%s: the field %s is not described", operation.Summary, name)
				}
			}
		}
	}
	check(operation.Responses.Status(got.Code).Value.Content["application/json"].Schema, value)
}

func TestTheOpenAPIFileDescribesTheServer(t *testing.T) {
	spec, err := openapi3.NewLoader().LoadFromFile("../docs/openapi.yaml")
	testkit.Must(t, err)
	testkit.Must(t, spec.Validate(t.Context()))
	for _, contentType := range []string{"application/x-ndjson", "application/x-tar", "text/x-diff"} {
		openapi3filter.RegisterBodyDecoder(contentType, openapi3filter.FileBodyDecoder)
	}
	f := serve(t, map[string]string{"a": "one\n"}, loomtools.Options{}, nil)
	check := &checker{t: t, spec: spec, server: f.server, succeeded: make(map[string]bool)}
	f.http = testkit.Serve(t, check)
	f.relay.Aim(f.http.Listener.Addr().String())

	client, ctx := f.dial(), t.Context()
	testkit.OK[any](t, client, "bash", args{"command": "echo two >> a"})
	_, err = client.Upload(ctx, pack(t, "b", ".git/config"), loomtools.UploadOptions{})
	testkit.Must(t, err)
	testkit.Must(t, client.Download(ctx, io.Discard, loomtools.DownloadOptions{}))
	_, err = client.Undo(ctx, loomtools.UndoOptions{})
	testkit.Must(t, err)
	entries, err := client.History(ctx)
	testkit.Must(t, err)
	testkit.Must(t, client.WriteDiff(ctx, io.Discard, entries[0]))
	_, err = client.WriteNetDiff(ctx, new(bytes.Buffer), loomtools.DiffOptions{})
	testkit.Must(t, err)
	_, err = client.Compare(ctx, loomtools.CompareOptions{})
	testkit.Must(t, err)
	testkit.Must(t, client.Close())
	post := func(route, body string) reply {
		return f.send(http.MethodPost, route, body, "Content-Type", "application/json")
	}
	f.want(post("/v1/calls", bashCall("exit 3")), http.StatusOK, `"notes"`)
	f.want(post("/v1/calls", `{"id":1,"name":"read_file","arguments":{"path":"no"}}`), http.StatusOK, `"error"`)
	f.want(f.send(http.MethodGet, "/v1/diff", ""), http.StatusOK, "+two")
	f.want(post("/v1/undo", `{"steps":1}`), http.StatusOK, `"files"`)
	f.want(post("/v1/undo", `{"id":99}`), http.StatusNotFound)
	f.want(f.send(http.MethodDelete, "/v1/calls", "", "Idempotency-Key", "k"), http.StatusNoContent)

	var described []string
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	sorted := func(routes []string) string { return strings.Join(slices.Sorted(slices.Values(routes)), "\n") }
	served, tried := sorted(remote.Routes()), sorted(slices.Collect(maps.Keys(check.succeeded)))
	if served != sorted(described) || served != tried {
		t.Errorf("served:\n%s\n\ndescribed:\n%s\n\ntried:\n%s", served, sorted(described), tried)
	}
}
