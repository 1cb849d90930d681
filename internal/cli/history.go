package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/loomtools"
)

func (a *app) history() *cobra.Command {
	var asJSON, withDiff bool
	cmd := &cobra.Command{
		Use:   "history [ID]",
		Short: "List the calls that changed files",
		Example: `  loomtools history
  loomtools history 12 --diff`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withTools(func(tools *loomtools.Toolset) error {
				entries, err := selectEntries(cmd.Context(), tools, args)
				if err != nil {
					return err
				}
				if asJSON {
					return a.printJSON(entries)
				}
				if len(entries) == 0 {
					const advice = "If the agent's workspace is another directory, name it with -w."
					fmt.Fprintf(a.stdout, "No call has changed %s. %s\n", tools.Root(), advice)
				}
				for _, e := range entries {
					a.printEntry(e, len(args) == 1)
					if !withDiff {
						continue
					}
					if err := tools.WriteDiff(cmd.Context(), safeWriter(a.stdout), e); err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&withDiff, "diff", false, "show the changes as diffs")
	cmd.MarkFlagsMutuallyExclusive("json", "diff")
	return cmd
}

// selectEntries returns the entry whose id is the one argument, or all without one.
func selectEntries(ctx context.Context, tools *loomtools.Toolset, args []string) ([]loomtools.HistoryEntry, error) {
	entries, err := tools.History(ctx)
	if err != nil || len(args) == 0 {
		return entries, err
	}
	for _, e := range entries {
		if strconv.Itoa(e.ID) == args[0] {
			return []loomtools.HistoryEntry{e}, nil
		}
	}
	return nil, fmt.Errorf("the history has no entry %s", args[0])
}

func (a *app) printEntry(e loomtools.HistoryEntry, whole bool) {
	const shown = 10
	out := safeWriter(a.stdout)
	command := strings.Join(strings.Fields(e.Command), " ")
	heading := fmt.Sprintf("%d  %s  %s  %s", e.ID, e.Time.Local().Format(time.DateTime), e.Name, command)
	fmt.Fprintln(out, strings.TrimSpace(heading))
	for i, f := range e.Files {
		if i == shown && !whole {
			fmt.Fprintf(out, "    and %d more: loomtools history %d\n", len(e.Files)-shown, e.ID)
			break
		}
		fmt.Fprintf(out, "    %-6s %s\n", f.Action, f.Path)
	}
}

func (a *app) undo() *cobra.Command {
	var options loomtools.UndoOptions
	cmd := &cobra.Command{
		Use:   "undo",
		Short: "Restore what the last call changed",
		Long:  "Restore what the last changing call altered. Run it again to go further back.\nAn undo is recorded too, so --to with its id takes it back.",
		Example: `  loomtools undo
  loomtools undo --to 12`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("say --steps %s or --to %[1]s", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("to") && options.To < 1 {
				return usagef("--to takes an id from 'loomtools history'")
			}
			return a.withTools(func(tools *loomtools.Toolset) error {
				report, err := tools.Undo(cmd.Context(), options)
				if err == nil {
					_, err = fmt.Fprintln(a.stdout, report.Text)
				}
				return err
			})
		},
	}
	cmd.Flags().IntVar(&options.To, "to", 0, "restore the state before the entry `ID`")
	cmd.Flags().IntVar(&options.Steps, "steps", 0, "undo `N` calls")
	cmd.Flags().BoolVar(&options.Force, "force", false, "overwrite what others changed since; the history keeps it")
	cmd.MarkFlagsMutuallyExclusive("to", "steps")
	return cmd
}
