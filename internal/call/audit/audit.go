// Package audit appends a line of JSON to a file for each call, and for each
// change of the grants.
package audit

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/secret"
)

// Log is safe for concurrent use. Several processes may share its file, since
// each line is one write.
type Log struct {
	file   *os.File
	redact *strings.Replacer

	mu      sync.Mutex
	pending []byte // the end of a line that could not be written
}

// Open opens the file for appending. The secrets of env are kept out of it.
func Open(path string, env []string) (*Log, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, fault.Prefix("--audit", err)
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm() != 0o600 {
		if err := file.Chmod(0o600); err != nil {
			file.Close()
			return nil, fault.Prefix("--audit", err)
		}
	}
	return &Log{file: file, redact: secret.Redactor(secret.Values(env)...)}, nil
}

// Close closes the file.
func (l *Log) Close() error { return l.file.Close() }

// Check returns an error while an earlier call's line is still unwritten.
func (l *Log) Check() error { return l.write(nil) }

func (l *Log) write(line []byte) error {
	const mostPending = 1 << 20
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) < mostPending {
		l.pending = append(l.pending, line...)
	}
	if len(l.pending) == 0 {
		return nil
	}
	_ = l.file.SetWriteDeadline(time.Now().Add(5 * time.Second)) // only a pipe takes one
	n, err := l.file.Write(l.pending)
	l.pending = l.pending[n:]
	if err != nil {
		return fault.New(fault.Unavailable, "No call runs while the audit file cannot be written: %w", err).
			WithHint("Tell the user.")
	}
	l.pending = nil
	return nil
}

// callLine is the record of one call.
type callLine struct {
	Time       time.Time `json:"time"`
	ID         string    `json:"id"`
	Name       string    `json:"name"`
	Arguments  any       `json:"arguments"`
	OK         bool      `json:"ok"`
	ErrorKind  *string   `json:"error_kind"`
	DurationMS float64   `json:"duration_ms"`
}

// Record writes a call's line. errorKind is empty if the call succeeded.
func (l *Log) Record(start time.Time, id, name string, arguments json.RawMessage, errorKind string) {
	record := callLine{
		Time:       start.UTC(),
		ID:         l.redact.Replace(id),
		Name:       l.redact.Replace(name),
		Arguments:  l.clean(decode(arguments)),
		OK:         errorKind == "",
		DurationMS: float64(time.Since(start).Microseconds()) / 1000,
	}
	if errorKind != "" {
		record.ErrorKind = &errorKind
	}
	line, _ := jsontext.Marshal(record) // all of it came from JSON
	_ = l.write(append(line, '\n'))     // Check reports it before the next call
}

// grantLine is the record of a change of the grants.
type grantLine struct {
	Time   time.Time `json:"time"`
	Grant  string    `json:"grant"`
	Kind   string    `json:"kind"`
	Value  string    `json:"value"`
	Source string    `json:"source,omitempty"`
}

// RecordGrant writes the line of a grant. action is "allow", "revoke" or "deny".
func (l *Log) RecordGrant(action, kind, value, source string) {
	line, _ := jsontext.Marshal(grantLine{time.Now().UTC(), action, kind, l.redact.Replace(value), source}) // it is all text
	_ = l.write(append(line, '\n'))                                                                         // Check reports it before the next call
}

// decode returns the arguments as an object where they are one, or as text.
func decode(raw json.RawMessage) any {
	var value any = map[string]any{}
	if len(raw) > jsontext.MaxCall {
		return "[too large]"
	}
	for range 2 { // OpenAI sends them as a string
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if len(raw) > 0 && decoder.Decode(&value) != nil {
			return string(raw)
		}
		text, isText := value.(string)
		if !isText {
			break
		}
		raw = []byte(text)
	}
	return value
}

func (l *Log) clean(value any) any {
	switch v := value.(type) {
	case string:
		return l.redact.Replace(v)
	case []any:
		for i := range v {
			v[i] = l.clean(v[i])
		}
	case map[string]any:
		for key, field := range v {
			if _, isText := field.(string); isText && secret.IsName(key) {
				field = secret.Mark
			}
			v[key] = l.clean(field)
		}
	}
	return value
}
