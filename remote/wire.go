package remote

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	fastjson "github.com/segmentio/encoding/json"

	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/tool"
)

const (
	clientHeader   = "Loom-Client"
	sessionHeader  = "Loom-Session"
	keyHeader      = "Idempotency-Key"
	receivedHeader = "Loom-Received"

	jsonType  = "application/json"
	tarType   = "application/x-tar"
	linesType = "application/x-ndjson"

	// usualReply is a size that most replies stay under.
	usualReply = 64 << 10

	// keepAlive is how often a stream with nothing to say gets an empty line.
	keepAlive = 10 * time.Second
	// silence is how long either side waits for the other's next byte.
	silence = 6 * keepAlive
)

// description is the reply of GET /v1/tools.
type description struct {
	Root     string          `json:"root"`
	IdleSecs float64         `json:"idle_secs"`
	Tools    []describedTool `json:"tools"`
}

type describedTool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"input_schema"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	ReadOnly     bool            `json:"read_only"`
	OpenWorld    bool            `json:"open_world"`
	Reason       string          `json:"reason,omitempty"`
}

func (d describedTool) definition() tool.Definition {
	return tool.Definition{
		Name:        d.Name,
		Description: d.Description,
		InputSchema: d.InputSchema,
		ReadOnly:    d.ReadOnly,
		OpenWorld:   d.OpenWorld,
	}
}

// line is one line of a stream. The last one has the reply, or the failure.
type line struct {
	Progress *progress       `json:"progress,omitempty"`
	Reply    json.RawMessage `json:"reply,omitempty"`
	Failure  *failure        `json:"failure,omitempty"`
}

type progress struct {
	Message string `json:"message,omitempty"`
	Output  []byte `json:"output,omitempty"`
}

// failure is a request that failed, as opposed to a call that did.
type failure struct {
	Message   string    `json:"error"`
	Kind      tool.Kind `json:"kind,omitempty"`
	Hint      string    `json:"hint,omitempty"`
	Retryable bool      `json:"retryable"`
}

func failureOf(err error) *failure {
	e := tool.AsError(err)
	return &failure{Message: e.Message, Kind: e.Kind, Hint: e.Hint}
}

func (f *failure) err() *tool.Error {
	return &tool.Error{Kind: f.Kind, Message: f.Message, Hint: f.Hint}
}

func (f *failure) status() int {
	switch f.Kind {
	case tool.InvalidArguments, tool.Serialization:
		return http.StatusBadRequest
	case tool.Denied, tool.PathOutsideWorkspace:
		return http.StatusForbidden
	case tool.NotFound, tool.FileNotFound:
		return http.StatusNotFound
	case tool.Conflict, tool.Canceled:
		return http.StatusConflict
	case tool.TooLarge:
		return http.StatusRequestEntityTooLarge
	case tool.Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

// outcomeExtras are the parts of an outcome that its own JSON leaves out.
type outcomeExtras struct {
	Images []tool.Image `json:"images,omitempty"`
	Notes  []string     `json:"notes,omitempty"`
}

func encodeOutcome(outcome tool.Outcome) ([]byte, error) {
	native, err := outcome.MarshalJSON()
	if err != nil || len(outcome.Images)+len(outcome.Notes) == 0 {
		return native, err
	}
	extras, err := jsontext.Marshal(outcomeExtras{outcome.Images, outcome.Notes})
	if err != nil {
		return nil, err
	}
	native[len(native)-1] = ','
	return append(native, extras[1:]...), nil
}

func decodeOutcome(data []byte) (outcome tool.Outcome, err error) {
	var fields struct {
		outcomeExtras
		OK     bool            `json:"ok"`
		Name   string          `json:"name"`
		Result json.RawMessage `json:"result"`
		Error  *tool.Error     `json:"error"`
		Text   string          `json:"text"`
	}
	// encoding/json scans a large reply twice, and slowly. The MCP SDK links this one anyway.
	if err := fastjson.Unmarshal(data, &fields); err != nil {
		return outcome, err
	}
	if fields.OK != (fields.Error == nil) {
		return outcome, errors.New("it has neither a result nor an error")
	}
	outcome = tool.Outcome{Name: fields.Name, Err: fields.Error, Text: fields.Text}
	outcome.Images, outcome.Notes = fields.Images, fields.Notes
	if fields.OK {
		outcome.Result = fields.Result
	}
	return outcome, nil
}

// encodeCall passes the arguments on as they are. Those that are not JSON go as a
// string, so that the far side refuses them as a local toolset would.
func encodeCall(call tool.Call) []byte {
	head, _ := jsontext.Marshal(struct { // strings always marshal
		ID   string `json:"id"`
		Name string `json:"name"`
		Form string `json:"form,omitempty"`
	}{call.ID, call.Name, call.Form})
	arguments := []byte(call.Arguments)
	if !json.Valid(arguments) {
		arguments, _ = jsontext.Marshal(string(arguments))
	}
	return slices.Concat(head[:len(head)-1], []byte(`,"arguments":`), arguments, []byte("}"))
}

func decodeCall(data []byte) (call tool.Call, err error) {
	var more struct {
		Form string `json:"form"`
	}
	if err := call.UnmarshalJSON(data); err != nil {
		return call, err
	}
	if call.Name == "" {
		return call, errors.New("it has no name")
	}
	err = json.Unmarshal(data, &more)
	call.Form = more.Form
	return call, err
}
