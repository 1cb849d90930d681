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
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/secret"
	"example.com/loomtools/tool"
)

// Log is safe for concurrent use. Several processes may share its file, since
// each line is one write.
type Log struct {
	file       *os.File
	redact     *strings.Replacer
	unfinished unfinished

	mu      sync.Mutex
	pending []byte // the end of a line that could not be written
}

// Open opens the file for appending, and adds the lines of calls that a kill cut short.
// The secrets of env are kept out of it.
func Open(path, stateDir string, env []string) (*Log, error) {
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
	l := &Log{file: file, redact: secret.Redactor(secret.Values(env)...)}
	l.unfinished.stateDir = stateDir
	l.unfinished.key = hostpath.Key(hostpath.Real(path))
	l.unfinished.recover(func(line []byte) error {
		if err := checkRoom(file, len(line)); err != nil {
			return err
		}
		return l.write(line)
	})
	return l, nil
}

// Close closes the file.
func (l *Log) Close() error {
	l.unfinished.close()
	return l.file.Close()
}

func unwritable(cause error) error {
	return fault.New(fault.Unavailable, "No call runs while the audit file cannot be written: %w", cause).
		WithHint("Tell the user.")
}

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
		return unwritable(err)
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

// Entry is a call that has begun.
type Entry struct {
	log    *Log
	start  time.Time
	record callLine
	held   *os.File // nil if the line could not be saved
}

// Begin makes sure that a call will get its line, and returns an error if it must not run.
// Either way the caller then calls End. A call that only reads may run although its line
// would not outlast a kill.
func (l *Log) Begin(call tool.Call, onlyReads bool) (*Entry, error) {
	e := &Entry{log: l, start: time.Now()}
	e.record = callLine{
		Time:      e.start.UTC(),
		ID:        l.redact.Replace(call.ID),
		Name:      l.redact.Replace(call.Name),
		Arguments: l.clean(decode(call.Arguments)),
	}
	if err := l.write(nil); err != nil { // an earlier line is still unwritten
		return e, err
	}
	line := e.line(interrupted, 0)
	if err := checkRoom(l.file, len(line)); err != nil {
		return e, unwritable(err)
	}
	var err error
	e.held, err = l.unfinished.hold(line)
	if err != nil && !onlyReads {
		return e, fault.New(fault.Unavailable, "The call's audit line cannot be saved in the state directory: %w", err).
			WithHint("Tell the user.")
	}
	return e, nil
}

// interrupted is the error_kind of a call during which the process was killed.
const interrupted = "interrupted"

// End writes the call's line. errorKind is empty if the call succeeded.
func (e *Entry) End(errorKind string) {
	_ = e.log.write(e.line(errorKind, time.Since(e.start))) // Begin reports it to the next call
	if e.held != nil {
		e.log.unfinished.release(e.held)
	}
}

func (e *Entry) line(errorKind string, took time.Duration) []byte {
	record := e.record
	record.OK = errorKind == ""
	record.DurationMS = float64(took.Microseconds()) / 1000
	if errorKind != "" {
		record.ErrorKind = &errorKind
	}
	line, _ := jsontext.Marshal(record) // all of it came from JSON
	return append(line, '\n')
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
	_ = l.write(append(line, '\n'))                                                                         // Begin reports it
}

// decode returns the arguments as an object where they are one, or as text.
func decode(raw json.RawMessage) any {
	var value any = map[string]any{}
	for range 2 { // OpenAI sends them as a string
		if len(raw) > jsontext.MaxCall || jsontext.HasTooManyValues(raw) {
			return "[too large]"
		}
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
