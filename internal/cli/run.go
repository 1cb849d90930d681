package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/content/jsonl"
	"example.com/loomtools/modelapi"
	"example.com/loomtools/remote"
	"example.com/loomtools/tool"
)

func formatFlag(cmd *cobra.Command, initial, usage string) *choice {
	format := &choice{value: initial}
	for _, f := range modelapi.Formats() {
		format.allowed = append(format.allowed, string(f))
	}
	cmd.Flags().Var(format, "format", fmt.Sprintf("%s, in `FORMAT` %v", usage, format.allowed))
	complete := cobra.FixedCompletions(format.allowed, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("format", complete) // the flag exists
	return format
}

// format returns the format that --format and --trained choose.
func (a *app) format(chosen *choice) modelapi.Format {
	if a.trained {
		return modelapi.Format(chosen.value).Trained()
	}
	return modelapi.Format(chosen.value)
}

func (a *app) run() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Make many calls: JSON Lines in, JSON Lines out",
		Long:  "Read one call a line from stdin, and write one outcome a line, in order.\nThe workspace stays open until the input ends, so jobs last from call to call.",
		Example: `  echo '{"id":"1","name":"list_files","arguments":{}}' | loomtools run -w ~/project
  loomtools run --format anthropic < tool_use.jsonl`,
	}
	chosen := formatFlag(cmd, "native", "read calls and write results")
	var asText bool
	cmd.Flags().BoolVar(&asText, "text", false, "print what the model would see, for a person to read")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		format := a.format(chosen)
		return a.withWorkspace(cmd.Context(), func(tools remote.Tools) error {
			input := &callReader{format: format}
			out := a.stdout
			if asText {
				out = safeWriter(out)
			}
			ctx := cmd.Context()
			if asText || format != modelapi.Native {
				ctx = budget.WithTextOnly(ctx)
			}
			for outcome := range tools.Stream(ctx, input.calls(ctx, a.stdin)) {
				line, err := format.Result(outcome)
				if asText {
					text := strings.TrimSuffix(outcome.Text, "\n")
					line = fmt.Appendf(nil, "── %s: %s\n%s\n", words.OneLine(outcome.Name), words.OneLine(outcome.ID), text)
				}
				if err == nil {
					_, err = out.Write(append(line, '\n'))
				}
				if err != nil {
					return err
				}
			}
			return input.err
		})
	}
	return cmd
}

type callReader struct {
	format modelapi.Format
	err    error // why the input ended early
}

// calls yields a call for each line. It ends with ctx, although a read cannot.
func (r *callReader) calls(ctx context.Context, in io.Reader) func(func(tool.Call) bool) {
	type item struct {
		call tool.Call
		err  error
	}
	items := make(chan item)
	go func() {
		lines := jsonl.NewReader(in)
		for {
			line, err := lines.Next()
			if err != nil {
				items <- item{err: err}
				return
			}
			items <- item{call: r.parse(line)}
		}
	}()
	return func(yield func(tool.Call) bool) {
		for {
			select {
			case <-ctx.Done():
				r.err = ctx.Err()
				return
			case next := <-items:
				if next.err != nil && !errors.Is(next.err, io.EOF) {
					r.err = next.err
				}
				if next.err != nil || !yield(next.call) {
					return
				}
			}
		}
	}
}

func (r *callReader) parse(line jsonl.Line) tool.Call {
	call := r.format.Call(line.Data)
	if line.TooLong {
		call.Err = jsonl.TooLarge()
	}
	if e := tool.AsError(call.Err); e != nil {
		message := fmt.Sprintf("%s (line %d)", e.Message, line.Number)
		call.Err = &tool.Error{Kind: e.Kind, Message: message, Hint: e.Hint}
	}
	return call
}
