package review

import (
	"context"
	"encoding/json"
	"net/http"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/remote"
)

type nothing struct{}

func addRoutes(routes *http.ServeMux, tools remote.Tools, permissions *loomtools.Permissions) {
	route(routes, "workspace", func(context.Context, nothing) (map[string]any, error) {
		return map[string]any{"root": tools.Root(), "remote": permissions == nil}, nil
	})
	route(routes, "history", tools.HistoryPage)
	route(routes, "compare", tools.Compare)
	route(routes, "undo", tools.Undo)
	if permissions == nil {
		return
	}
	route(routes, "permissions", func(context.Context, nothing) (loomtools.PermissionList, error) {
		return permissions.List()
	})
	route(routes, "allow", func(_ context.Context, g loomtools.Grant) (int, error) {
		return permissions.Allow(g, false)
	})
	route(routes, "always", func(_ context.Context, g loomtools.Grant) (int, error) {
		return permissions.Allow(g, true)
	})
	route(routes, "deny", func(_ context.Context, g loomtools.Grant) (nothing, error) {
		return nothing{}, permissions.Deny(g)
	})
	route(routes, "revoke", func(_ context.Context, g loomtools.Grant) (nothing, error) {
		return nothing{}, permissions.Revoke(g)
	})
}

// route serves a function. Its reply is {"result": …} or {"error": …}.
func route[In, Out any](routes *http.ServeMux, name string, do func(context.Context, In) (Out, error)) {
	const longestRequest = 64 << 10
	routes.HandleFunc("POST /api/"+name, func(w http.ResponseWriter, r *http.Request) {
		var in In
		var reply struct {
			Result Out          `json:"result"`
			Error  *fault.Error `json:"error,omitempty"`
		}
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, longestRequest))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		var err error
		reply.Result, err = do(r.Context(), in)
		if err != nil {
			reply.Error = fault.From(err)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply) // a page that has gone needs no answer
	})
}
