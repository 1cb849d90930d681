package builtin

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/code"
	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/tool"
)

// diagnosed is embedded in the result of each tool that writes.
type diagnosed struct {
	// Diagnostics is empty only if the change is known to have brought none. If it was
	// not checked, or not wholly, and none were found, it is absent.
	Diagnostics []code.Diagnostic `json:"diagnostics,omitzero"`
	Pending     bool              `json:"diagnostics_pending,omitempty"`
}

func (d diagnosed) isPending() bool { return d.Pending }

func diagnosedBy(report code.Report) diagnosed {
	d := diagnosed{report.Diagnostics, report.Pending}
	if len(d.Diagnostics) == 0 {
		d.Diagnostics = nil
		if report.Complete {
			d.Diagnostics = []code.Diagnostic{}
		}
	}
	return d
}

// diagnose finds what a write broke, and adds that to the call's text.
func (e *Engines) diagnose(ctx context.Context, req *tool.Request, written workspace.Written, text *shown) diagnosed {
	if len(written.Changes) == 0 {
		return diagnosed{}
	}
	report := e.Code.Brought(ctx, written.Changes)
	*text = e.withReport(*text, report, req.MaxText)
	return diagnosedBy(report)
}

// LateDiagnostics is middleware that adds to the text of any call the diagnostics that
// an earlier one left pending.
func (e *Engines) LateDiagnostics(next tool.Handler) tool.Handler {
	const leastRoom = 100
	return func(ctx context.Context, req *tool.Request) (*tool.Result, error) {
		result, err := next(ctx, req)
		if name := req.Definition.Name; name == "bash" || name == "job" {
			e.Code.CommandRan()
		}
		if err != nil || result.Text == "" || !e.Code.HasLate() {
			return result, err
		}
		if own, ok := result.Value.(interface{ isPending() bool }); ok && own.isPending() {
			return result, nil // its result says that they come later, so they must
		}
		if req.MaxText-utf8.RuneCountInString(result.Text) < max(leastRoom, min(req.MaxText/4, 1000)) {
			return result, nil // they wait for a shorter text
		}
		told := *result
		text := e.withReport(shown{result.Text, nil}, e.Code.Brought(ctx, nil), req.MaxText)
		told.Text = text.text
		if added := strings.TrimSpace(strings.TrimPrefix(text.text, result.Text)); added != "" {
			told.Notes = append(told.Notes[:len(told.Notes):len(told.Notes)], added)
		}
		return &told, nil
	}
}

// withReport appends a few of a report's diagnostics to a text, and its notes.
func (e *Engines) withReport(text shown, report code.Report, limit int) shown {
	const mostLines = 10
	p := page{notes: report.Notes}
	if report.Pending {
		p.note("Diagnostics are pending, and will come with a later call.")
	}
	if report.Late && !report.Pending && len(report.Diagnostics) == 0 {
		if report.Complete {
			p.note("The diagnostics that were pending found no new errors.")
		} else {
			p.note("The diagnostics that were pending could not check everything.")
		}
	}
	if len(p.notes) == 0 && len(report.Diagnostics) == 0 {
		return text
	}
	p.body.WriteString(text.text)
	if len(report.Diagnostics) > 0 {
		if !strings.HasSuffix(text.text, "\n") {
			p.printf("\n")
		}
		since := ""
		if report.Late {
			since = ", with those that were pending"
		}
		p.printf("%s%s:\n", countDiagnostics(report.Diagnostics, "new "), since)
		const forNotes = 150
		first := report.Diagnostics[:min(len(report.Diagnostics), mostLines)]
		if left := len(report.Diagnostics) - p.addDiagnostics(first, limit-forNotes); left > 0 && e.OffersCode() {
			p.note("%d more. code action=diagnostics lists all.", left)
		} else if left > 0 {
			p.note("%d more.", left)
		}
	}
	added := p.within(limit)
	return shown{added.text, append(text.notes, added.notes...)}
}

// countDiagnostics writes "2 errors and 1 warning".
func countDiagnostics(diagnostics []code.Diagnostic, adjective string) string {
	counts := make(map[string]int)
	for _, d := range diagnostics {
		counts[d.Severity]++
	}
	var parts []string
	for _, severity := range []string{code.Error, code.Warning} {
		if counts[severity] > 0 {
			parts = append(parts, words.Count(counts[severity], adjective+severity))
		}
	}
	return strings.Join(parts, " and ")
}

// addDiagnostics writes a line for each diagnostic that fits, and returns how many did.
func (p *page) addDiagnostics(diagnostics []code.Diagnostic, room int) int {
	const longestMessage = 240
	for i, d := range diagnostics {
		message := words.Shorten(words.OneLine(strings.Join(strings.Fields(d.Message), " ")), longestMessage)
		if d.Severity == code.Warning {
			message = "warning: " + message
		}
		line := fmt.Sprintf("%s:%d: %s\n", words.Name(d.Path), d.Line, message)
		if p.body.Len()+len(line) > room {
			return i
		}
		p.body.WriteString(line)
	}
	return len(diagnostics)
}
