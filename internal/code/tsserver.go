package code

import (
	"context"
	"errors"

	"example.com/loomtools/internal/code/lsp"
	"example.com/loomtools/internal/files/tree"
)

func (s *session) callTSServer(ctx context.Context, request string, arguments lsp.Object, result any) error {
	params := lsp.Object{"command": tsserverCommand, "arguments": []any{request, arguments}}
	return s.conn.Call(ctx, "workspace/executeCommand", params, result)
}

func (s *session) askTSServer(ctx context.Context, rel string) (found []lsp.Diagnostic, err error) {
	severities := map[string]int{"error": lsp.SeverityError, "warning": lsp.SeverityWarning}
	for _, request := range []string{"syntacticDiagnosticsSync", "semanticDiagnosticsSync"} {
		var answer struct {
			Success bool
			Body    []struct {
				Start          struct{ Line, Offset int }
				Text, Category string
			}
		}
		if err := s.callTSServer(ctx, request, lsp.Object{"file": s.uri(rel)}, &answer); err != nil {
			return nil, err
		}
		if !answer.Success {
			return nil, &lsp.Refusal{Message: "tsserver gave no diagnostics"}
		}
		for _, d := range answer.Body {
			if severity, matters := severities[d.Category]; matters {
				start := lsp.Position{Line: d.Start.Line - 1, Character: d.Start.Offset - 1}
				found = append(found, lsp.Diagnostic{Range: lsp.Range{Start: start}, Severity: severity, Message: d.Text})
			}
		}
	}
	return found, nil
}

// reloadTSServer makes tsserver take in changes now. It ignores being told of them, and would
// find them by itself some time later.
func (s *session) reloadTSServer(ctx context.Context, diff tree.Diff) error {
	const fewerThanAReload = 20
	reload := len(diff.Added)+len(diff.Removed) > 0 || len(diff.Changed) > fewerThanAReload
	for _, rel := range diff.Changed {
		if !reload {
			_, err := s.show(rel)
			reload = err != nil || !s.language.isSource(rel)
		}
	}
	if !reload {
		return nil
	}
	err := s.callTSServer(ctx, "reloadProjects", lsp.Object{}, nil)
	if _, refused := errors.AsType[*lsp.Refusal](err); refused {
		return errRestart
	}
	return err
}
