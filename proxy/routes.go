package proxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/internal/web/oracle"
	"example.com/loomtools/internal/web/service"
	"example.com/loomtools/search"
)

const maxSearchRequest = 64 << 10

type failure struct {
	Error     string `json:"error"`
	Retryable bool   `json:"retryable"`
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // a client that has gone needs no answer
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, failure{Error: message})
}

func health(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, map[string]string{"status": "ok"})
}

// decode reads the body, or refuses the request and returns false.
func decode(w http.ResponseWriter, r *http.Request, limit int64, into any) bool {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, "The request is larger than "+words.Size(limit))
		return false
	}
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(body, []byte(textfile.BOM)), into)
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, `The request is not JSON such as {"query":"…"}: `+err.Error())
	}
	return err == nil
}

// fail answers with an engine's error. The server has retried already, so the
// client is told not to.
func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	const clientClosed = 499
	cause, upstream := errors.AsType[*service.Failure](err)
	status := http.StatusServiceUnavailable
	f := fault.From(err)
	message := f.Message
	switch {
	case upstream:
		status = http.StatusBadGateway
		message = cause.Message
		if cause.TimedOut {
			status = http.StatusGatewayTimeout
		}
		s.logger.WarnContext(r.Context(), "upstream failed", "route", r.URL.Path, "cause", message)
	case f.Kind == fault.Invalid:
		status = http.StatusBadRequest
	case f.Kind == fault.TooLarge:
		status = http.StatusRequestEntityTooLarge
	case f.Kind == fault.Canceled:
		status = clientClosed
	}
	refuse(w, status, message)
}

func (s *Server) searching(client *search.Client) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var query search.Query
		if !decode(w, r, maxSearchRequest, &query) {
			return
		}
		response, err := client.Search(r.Context(), query)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		s.metrics.searches.WithLabelValues(response.Provider).Inc()
		reply(w, http.StatusOK, response)
	}
}

func (s *Server) asking(client *oracle.Client) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var question oracle.Question
		if !decode(w, r, oracle.MaxRequest, &question) {
			return
		}
		if client == nil {
			refuse(w, http.StatusServiceUnavailable, "No oracle is configured: the server needs ORACLE_URL and ORACLE_MODEL")
			return
		}
		answer, err := client.Ask(r.Context(), question)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		reply(w, http.StatusOK, answer)
	}
}
