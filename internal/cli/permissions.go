package cli

import (
	"errors"
	"fmt"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

const grantWords = "net HOST | read PATH | write PATH | dir DIR | env NAME"

func (a *app) allow() *cobra.Command {
	var always, asJSON bool
	cmd := &cobra.Command{
		Use:   "allow [" + grantWords + "]",
		Short: "Grant something to the loomtools that is running, or list the grants",
		Long: "Grant something to every loomtools that is open on the workspace, until it closes.\n" +
			"With no words, list what is granted, and what was lately refused.",
		Example: `  loomtools allow
  loomtools allow net example.com
  loomtools allow dir ../library --always`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !always {
				return nil
			}
			return takesGrant(cmd, args)
		},
		ValidArgsFunction: completeGrant,
		RunE: a.withPermissions(func(permissions *loomtools.Permissions, root string, args []string) error {
			if len(args) == 0 {
				return a.listPermissions(permissions, root, asJSON)
			}
			open, err := permissions.Allow(grantOf(args), always)
			if fault.Is(err, fault.Invalid) {
				return usageError{err}
			}
			switch {
			case err != nil:
				return err
			case always:
				fmt.Fprintf(a.stdout, "Allowed for %s from now on. It is open in %s.\n", root, processes(open))
			default:
				fmt.Fprintf(a.stdout, "Allowed for %s, in %s, until it closes.\n", root, processes(open))
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&always, "always", false, "keep the grant for this workspace")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	return cmd
}

func processes(count int) string {
	if count == 1 {
		return "1 process"
	}
	return strconv.Itoa(count) + " processes"
}

func (a *app) revoke() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke " + grantWords,
		Short: "Take a grant back",
		Long:  "Take a grant from every loomtools that is open on the workspace, and from those kept by --always.",
		Example: `  loomtools revoke net example.com
  loomtools revoke dir ../library`,
		Args:              takesGrant,
		ValidArgsFunction: completeGrant,
		RunE: a.withPermissions(func(permissions *loomtools.Permissions, root string, args []string) error {
			g := grantOf(args)
			if err := permissions.Revoke(g); err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "Revoked for %s.\n", root)
			if g.Kind != loomtools.GrantNet {
				fmt.Fprintln(a.stdout, "A command that is running keeps it until it ends.")
			}
			return nil
		}),
	}
	cmd.Flags().Bool("always", false, "accepted, since revoke always forgets a grant that is kept")
	return cmd
}

func takesGrant(_ *cobra.Command, args []string) error {
	if len(args) != 2 {
		return errors.New("name one grant: " + grantWords)
	}
	return nil
}

func grantOf(args []string) loomtools.Grant {
	return loomtools.Grant{Kind: loomtools.GrantKind(args[0]), Value: args[1]}
}

func completeGrant(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return []string{"net", "read", "write", "dir", "env"}, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveDefault
}

// withPermissions gives do the root as it is to be shown.
func (a *app) withPermissions(
	do func(permissions *loomtools.Permissions, root string, args []string) error,
) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		root, err := a.root()
		if err != nil {
			return usageError{err}
		}
		return do(loomtools.PermissionsOf(root, &a.options), words.Name(root), args)
	}
}

func (a *app) listPermissions(permissions *loomtools.Permissions, root string, asJSON bool) error {
	list, err := permissions.List()
	if err != nil {
		return err
	}
	if asJSON {
		return a.printJSON(list)
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s is open in %s.\n", root, processes(list.Open))
	section := func(heading string, count int) {
		if count > 0 {
			fmt.Fprintf(table, "\n%s:\n", heading)
		}
	}
	if len(list.Granted) == 0 {
		fmt.Fprintln(table, "Nothing is granted beyond it.")
	}
	section("Granted", len(list.Granted))
	for _, g := range list.Granted {
		fmt.Fprintf(table, "  %s\t(%s)\n", g.Grant, g.Source)
	}
	section("Waiting for an answer", len(list.Waiting))
	for _, q := range list.Waiting {
		fmt.Fprintf(table, "  %s\t%s\n", q.Grant, origin(q))
	}
	section("Answered no", len(list.Denied))
	for _, g := range list.Denied {
		fmt.Fprintf(table, "  %s\n", g)
	}
	section("Lately refused", len(list.Refused))
	for _, r := range list.Refused {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", r.Grant, r.Time.Local().Format(time.TimeOnly), origin(r.Question))
	}
	return table.Flush()
}

// origin quotes the command, which the model wrote.
func origin(q loomtools.Question) string {
	return q.Tool + " " + strconv.Quote(words.Shorten(q.Command, 80))
}
