package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/call/budget"
	"example.com/loomtools/internal/content/textfile"
	"example.com/loomtools/remote"
	"example.com/loomtools/tool"
)

func (a *app) call() *cobra.Command {
	var asText bool
	cmd := &cobra.Command{
		Use:   "call TOOL [JSON | - | key=value…]",
		Short: "Make one call",
		Long:  "Make one call, and print its result as JSON. A failed call exits 1.\nJobs end with the process: use 'run' or 'mcp' to keep them.",
		Example: `  loomtools call read_file path=README.md limit=20 --text
  loomtools call edit_file path=a.txt old_str=one new_str=two dry_run=true --text
  echo '{"command":"go test ./..."}' | loomtools call bash -`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeCall,
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments, err := a.arguments(cmd.Context(), args[1:])
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			if asText {
				ctx = budget.WithTextOnly(ctx)
			}
			if isTerminal(a.stderr) {
				ctx = tool.WithProgress(ctx, a.showProgress())
			}
			return a.withWorkspace(cmd.Context(), func(tools remote.Tools) error {
				outcome := tools.Execute(ctx, tool.Call{ID: "call", Name: args[0], Arguments: arguments})
				var job struct {
					ID string `json:"job_id"`
				}
				if args[0] == "bash" && outcome.Decode(&job) == nil && job.ID != "" {
					defer fmt.Fprintln(a.stderr, "Jobs and their logs end with this process. Use 'loomtools run' or 'mcp' to keep them.")
				}
				return a.printOutcome(outcome, asText)
			})
		},
	}
	cmd.Flags().BoolVar(&asText, "text", false, "print what the model would see")
	return cmd
}

// arguments gives each value as a string, which the registry types by the schema.
func (a *app) arguments(ctx context.Context, args []string) (json.RawMessage, error) {
	if len(args) == 1 && args[0] == "-" {
		return a.readArguments(ctx)
	}
	if len(args) == 1 && strings.HasPrefix(strings.TrimSpace(args[0]), "{") {
		return json.RawMessage(args[0]), nil
	}
	fields := make(map[string]any)
	for _, arg := range args {
		key, value, ok := strings.Cut(arg, "=")
		if !ok || key == "" || !utf8.ValidString(arg) {
			return nil, usagef("%q is not key=value in UTF-8, a JSON object or -", arg)
		}
		switch earlier := fields[key].(type) {
		case string:
			fields[key] = []string{earlier, value}
		case []string:
			fields[key] = append(earlier, value)
		default:
			fields[key] = value
		}
	}
	return jsontext.Marshal(fields)
}

// readArguments reads all of stdin. It ends with ctx, although a read cannot.
func (a *app) readArguments(ctx context.Context) (json.RawMessage, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(io.LimitReader(textfile.NewReader(a.stdin), jsontext.MaxCall+1))
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// showProgress copies a command's output to the terminal as it comes.
func (a *app) showProgress() func(tool.Progress) {
	var mu sync.Mutex
	printing := false
	return func(p tool.Progress) {
		mu.Lock()
		defer mu.Unlock()
		printing = printing || len(p.Output) > 0
		if printing {
			fmt.Fprintf(a.stderr, "%s", p.Output)
		} else if p.Message != "" {
			fmt.Fprintln(a.stderr, p.Message)
		}
	}
}

func (a *app) printOutcome(o tool.Outcome, asText bool) error {
	var err error
	switch {
	case !o.OK() && isTerminal(a.stdout) && isTerminal(a.stderr): // a person needs it once
	case asText:
		_, err = io.WriteString(safeWriter(a.stdout), strings.TrimSuffix(o.Text, "\n")+"\n")
	case o.OK():
		err = a.printJSON(o.Result)
	default:
		err = a.printJSON(map[string]any{"error": o.Err})
	}
	if o.OK() {
		return err
	}
	fmt.Fprintln(safeWriter(a.stderr), o.Text)
	return errReported
}

// printJSON indents for a person, and writes one line for a program.
func (a *app) printJSON(v any) error {
	data, err := jsontext.Marshal(v)
	if err != nil {
		return err
	}
	if isTerminal(a.stdout) {
		var indented bytes.Buffer
		if err := json.Indent(&indented, data, "", "  "); err != nil {
			return err
		}
		data = indented.Bytes()
	}
	_, err = a.stdout.Write(append(data, '\n'))
	return err
}

// completeCall offers the tools' names, and then a tool's arguments.
func (a *app) completeCall(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var found []string
	directive := cobra.ShellCompDirectiveNoFileComp
	if a.configure(cmd) != nil {
		return nil, directive
	}
	a.options.Audit = ""
	_ = a.withAnyTools(func(tools *loomtools.Toolset) error { // completion has nowhere to report
		for _, s := range tools.Status() {
			if len(args) == 0 {
				found = append(found, s.Name+"\t"+summary(s.Description))
			} else if s.Name == args[0] && cmd.Name() == "call" {
				directive |= cobra.ShellCompDirectiveNoSpace
				for _, p := range parameters(s.InputSchema, "") {
					if !strings.Contains(p.name, ".") {
						found = append(found, p.name+"=")
					}
				}
			}
		}
		return nil
	})
	return found, directive
}
