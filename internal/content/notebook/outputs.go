package notebook

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/jsontext"
)

// Output is one thing that a cell displayed, or an image that is attached to it.
type Output struct {
	Span
	// Kind is "output", "stderr", "error" or "attachment".
	Kind string
	// Text may hold a terminal's control codes.
	Text string
	// Unshown names the type of the data, if that is neither text nor a plot.
	Unshown string

	plot json.RawMessage
}

// IsPlot reports whether the output has an image in a format that can be shown.
func (o Output) IsPlot() bool { return o.plot != nil }

// Plot returns the image file, or nil if it is damaged.
func (o Output) Plot() []byte {
	var text multiline
	if json.Unmarshal(o.plot, &text) != nil {
		return nil
	}
	file, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(text)))
	if err != nil {
		return nil
	}
	return file
}

// bundle holds one thing in several forms, by MIME type.
type bundle map[string]json.RawMessage

func (b *bundle) UnmarshalJSON(data []byte) error {
	const mostForms = 100
	*b = make(bundle)
	for name, form := range jsontext.Fields(data) {
		if len(*b) == mostForms {
			break
		}
		(*b)[name] = form
	}
	return nil
}

// traceback is the lines of an error.
type traceback []string

func (t *traceback) UnmarshalJSON(data []byte) error {
	if jsontext.HasTooManyValues(data) {
		return errNoText
	}
	return json.Unmarshal(data, (*[]string)(t))
}

// Outputs returns up to limit outputs and attachments of a cell, and how many it has.
func (n *Notebook) Outputs(cell Cell, limit int) (outputs []Output, total int) {
	collect := func(r *reader, read func([]byte) Output) error {
		at, err := r.skip()
		total++
		if err == nil && total <= limit {
			output := read(at.of(n.data))
			output.Span = at
			outputs = append(outputs, output)
		}
		return err
	}
	// A member that is absent, null or of the wrong type holds nothing.
	list := newReader(n.data, cell.outputs)
	_, _ = list.list(func() error { return collect(list, readOutput) })
	attached := newReader(n.data, cell.attachments)
	_ = attached.object(func(string) error { return collect(attached, readAttachment) })
	return outputs, total
}

func readOutput(object []byte) Output {
	var stored struct {
		Type      string    `json:"output_type"`
		Stream    string    `json:"name"`
		Text      multiline `json:"text"`
		Data      bundle    `json:"data"`
		Exception string    `json:"ename"`
		Message   string    `json:"evalue"`
		Traceback traceback `json:"traceback"`
	}
	if json.Unmarshal(object, &stored) != nil {
		return Output{Kind: "output", Unshown: "damaged data"}
	}
	switch {
	case stored.Type == "error":
		text := cmp.Or(strings.Join(stored.Traceback, "\n"), stored.Exception+": "+stored.Message)
		return Output{Kind: "error", Text: text}
	case stored.Stream == "stderr":
		return Output{Kind: "stderr", Text: string(stored.Text)}
	case stored.Type == "stream":
		return Output{Kind: "output", Text: string(stored.Text)}
	}
	return stored.Data.best("output")
}

func readAttachment(object []byte) Output {
	var forms bundle
	_ = json.Unmarshal(object, &forms) // a damaged one has no form
	return forms.best("attachment")
}

// best picks the form that tells a model the most.
func (b bundle) best(kind string) Output {
	for _, name := range []string{"image/png", "image/jpeg", "image/webp", "image/gif"} {
		if b[name] != nil {
			return Output{Kind: kind, plot: b[name]}
		}
	}
	var standIn string // such as <IPython.core.display.HTML object>
	for _, name := range []string{"text/markdown", "text/plain", "text/latex", "text/html"} {
		var text multiline
		if json.Unmarshal(b[name], &text) != nil {
			continue
		}
		if name != "text/plain" || !strings.HasPrefix(string(text), "<IPython.") {
			return Output{Kind: kind, Text: string(text)}
		}
		standIn = string(text)
	}
	if len(b) == 1 && standIn != "" {
		return Output{Kind: kind, Text: standIn}
	}
	return Output{Kind: kind, Unshown: strings.Join(slices.Sorted(maps.Keys(b)), ", ")}
}
