package cli

import (
	"fmt"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/loomtools"
	"example.com/loomtools/internal/cli/review"
	"example.com/loomtools/remote"
)

func (a *app) review() *cobra.Command {
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "review",
		Short: "Open a page that shows what the agent did, and takes any of it back",
		Long: "Serve a page on loopback with the timeline, the changes, undo and the permissions.\n" +
			"Its address is the first line that is printed. Whoever has it can undo and grant.",
		Example: `  loomtools review -w ~/project
  loomtools review --remote ssh://devbox/srv/project`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withWorkspace(cmd.Context(), func(tools remote.Tools) error {
				// A history that is off, or cannot be read, is better told here than on the page.
				if _, err := tools.HistoryPage(cmd.Context(), loomtools.HistoryQuery{Limit: 1}); err != nil {
					return err
				}
				var permissions *loomtools.Permissions
				if a.remote == "" {
					permissions = loomtools.PermissionsOf(tools.Root(), &a.options)
				}
				page, err := review.Listen(tools, permissions)
				if err != nil {
					return err
				}
				fmt.Fprintln(a.stdout, page.URL())
				if !noOpen && openInBrowser(page.TicketURL()) != nil {
					fmt.Fprintln(a.stderr, "No browser could be started. Open that address yourself.")
				}
				if isTerminal(a.stderr) {
					fmt.Fprintln(a.stderr, "Press Ctrl-C to stop.")
				}
				return page.Serve(cmd.Context())
			})
		},
	}
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the address")
	return cmd
}

func openInBrowser(address string) error {
	opener := exec.Command("xdg-open", address)
	if runtime.GOOS == "darwin" {
		opener = exec.Command("open", address)
	}
	opener.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that Ctrl-C spares the browser
	if err := opener.Start(); err != nil {
		return err
	}
	go opener.Wait() //nolint:errcheck // it may last as long as the browser
	return nil
}
