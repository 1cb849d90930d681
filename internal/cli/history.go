package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/remote"
)

type historyFlags struct {
	query                   loomtools.HistoryQuery
	asJSON, withDiff, prune bool
}

func (a *app) history() *cobra.Command {
	var flags historyFlags
	cmd := &cobra.Command{
		Use:   "history [ID]",
		Short: "List the calls that changed files or git",
		Example: `  loomtools history --limit 20
  loomtools history 12 --diff`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if flags.prune {
					return usagef("--prune takes no entry")
				}
				id, err := strconv.Atoi(args[0])
				if err != nil || id < 1 {
					return fmt.Errorf("the history has no entry %s", words.Name(args[0]))
				}
				flags.query.ID = id
			}
			if flags.prune && a.remote != "" {
				return usagef("--prune discards what every client could undo: run it on the workspace's own machine")
			}
			if flags.prune {
				return a.withTools(func(tools *loomtools.Toolset) error { return a.prune(cmd.Context(), tools) })
			}
			return a.withWorkspace(cmd.Context(), func(tools remote.Tools) error {
				return a.printHistory(cmd.Context(), tools, flags)
			})
		},
	}
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&flags.withDiff, "diff", false, "show the changes as diffs")
	cmd.Flags().IntVar(&flags.query.Limit, "limit", 0, "list only the newest `N` entries")
	cmd.Flags().IntVar(&flags.query.Before, "before", 0, "list only the entries older than `ID`")
	cmd.Flags().BoolVar(&flags.prune, "prune", false, "give the space back; only the latest small edits can then be undone")
	cmd.MarkFlagsMutuallyExclusive("json", "diff", "prune")
	return cmd
}

func (a *app) prune(ctx context.Context, tools *loomtools.Toolset) error {
	freed, err := tools.PruneHistory(ctx)
	if err == nil {
		_, err = fmt.Fprintf(a.stdout, "Freed %s.\n", words.Size(freed))
	}
	return err
}

func (a *app) printHistory(ctx context.Context, tools remote.Tools, flags historyFlags) error {
	page, err := tools.HistoryPage(ctx, flags.query)
	if err != nil {
		return err
	}
	if flags.asJSON {
		return a.printJSON(page.Entries)
	}
	if len(page.Entries) == 0 && flags.query.Before == 0 {
		const advice = "If the agent's workspace is another directory, name it with -w."
		fmt.Fprintf(a.stdout, "No call has changed %s. %s\n", words.Name(tools.Root()), advice)
	}
	if page.Next > 0 {
		fmt.Fprintf(a.stdout, "Older entries: loomtools history --limit %d --before %d\n", flags.query.Limit, page.Next)
	}
	for _, e := range page.Entries {
		a.printEntry(e, flags.query.ID > 0)
		if !flags.withDiff {
			continue
		}
		if err := tools.WriteDiff(ctx, safeWriter(a.stdout), e); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printEntry(e loomtools.HistoryEntry, whole bool) {
	const shown = 10
	out := safeWriter(a.stdout)
	fmt.Fprintln(out, entryHeading(e))
	var lines []string
	for _, f := range e.Files {
		lines = append(lines, fmt.Sprintf("%-6s %s", f.Action, words.Name(f.Path)))
	}
	for _, f := range e.Ignored {
		lines = append(lines, fmt.Sprintf("%-6s %s (ignored)", f.Action, words.Name(f.Path)))
	}
	if len(lines) > shown && !whole {
		lines = append(lines[:shown], fmt.Sprintf("and %d more: loomtools history %d", len(lines)-shown, e.ID))
	}
	if len(e.Git) > 0 {
		lines = append(lines, "git    "+strings.Join(e.Git, ", "))
	}
	for _, path := range e.Outside {
		lines = append(lines, "wrote  "+words.Name(path)+" (outside the workspace)")
	}
	for _, line := range lines {
		fmt.Fprintln(out, "    "+line)
	}
}

func entryHeading(e loomtools.HistoryEntry) string {
	parts := []string{strconv.Itoa(e.ID), e.Time.Local().Format(time.DateTime)}
	if e.Toolset != "" {
		parts = append(parts, strings.TrimSuffix(e.Toolset+"/"+words.Name(e.CallID), "/"))
	}
	if e.Undone {
		parts = append(parts, "(undone)")
	}
	parts = append(parts, e.Name)
	if e.Command != "" {
		parts = append(parts, words.Name(strings.Join(strings.Fields(e.Command), " ")))
	}
	if len(e.Undoes) > 0 {
		ids := make([]string, len(e.Undoes))
		for i, id := range e.Undoes {
			ids[i] = strconv.Itoa(id)
		}
		parts = append(parts, "of "+words.List(ids, 10))
	}
	if e.Path != "" {
		parts = append(parts, "at "+words.Name(e.Path))
	}
	return strings.Join(parts, "  ")
}

func (a *app) diff() *cobra.Command {
	var options loomtools.DiffOptions
	cmd := &cobra.Command{
		Use:   "diff [PATH]",
		Short: "Print what the agent has changed in all, as a patch",
		Long: "Print the net change of the recorded calls, as a patch that git apply takes.\n" +
			"Files that git ignores are left out. It exits 1 if any other had to be.",
		Example: `  loomtools diff > agent.patch
  loomtools diff --since 12 src`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Path = strings.Join(args, "")
			return a.withWorkspace(cmd.Context(), func(tools remote.Tools) error {
				result, err := tools.WriteNetDiff(cmd.Context(), safeWriter(a.stdout), options)
				if err != nil || len(result.Omitted) == 0 {
					return err
				}
				return fmt.Errorf("the patch lacks %s: the contents are no longer in the history, were an ignored file's, or lie in a further root",
					words.Name(words.List(result.Omitted, 10)))
			})
		},
	}
	cmd.Flags().IntVar(&options.Since, "since", 0, "start with the entry `ID`")
	cmd.Flags().IntVar(&options.Until, "until", 0, "end with the entry `ID`")
	return cmd
}

func (a *app) undo() *cobra.Command {
	var options loomtools.UndoOptions
	cmd := &cobra.Command{
		Use:   "undo",
		Short: "Restore what the last call changed",
		Long: "Restore what the last changing call altered, whichever agent made it. Run it again to go further back.\n" +
			"An undo is recorded too, so --id with its id takes it back.",
		Example: `  loomtools undo
  loomtools undo --to 12 --dry-run
  loomtools undo --id 12 --path src/main.go`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("say --steps %s, --to %[1]s or --id %[1]s", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			for flag, id := range map[string]int{"to": options.To, "id": options.ID} {
				if cmd.Flags().Changed(flag) && id < 1 {
					return usagef("--%s takes an id from 'loomtools history'", flag)
				}
			}
			return a.withWorkspace(cmd.Context(), func(tools remote.Tools) error {
				report, err := tools.Undo(cmd.Context(), options)
				if err == nil {
					_, err = fmt.Fprintln(a.stdout, report.Text)
				}
				return err
			})
		},
	}
	cmd.Flags().IntVar(&options.To, "to", 0, "restore the state before the entry `ID`")
	cmd.Flags().IntVar(&options.ID, "id", 0, "undo the entry `ID` alone")
	cmd.Flags().IntVar(&options.Steps, "steps", 0, "undo `N` calls")
	cmd.Flags().StringVar(&options.Path, "path", "", "restore only this file or directory, a `PATH` from the root")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "say what would change, and change nothing")
	cmd.Flags().BoolVar(&options.Force, "force", false, "overwrite what others changed since; the history keeps it")
	cmd.MarkFlagsMutuallyExclusive("to", "steps", "id")
	return cmd
}
