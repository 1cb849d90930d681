package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/version"
	"example.com/loomtools/internal/cli/doctor"
)

type report struct {
	Version string                     `json:"version"`
	Sandbox doctor.Sandbox             `json:"sandbox"`
	State   doctor.Check               `json:"state"`
	Undo    doctor.Undo                `json:"undo"`
	Servers []loomtools.LanguageServer `json:"language_servers"`
	Network doctor.Network             `json:"network"`
	// Off says why each tool that is not on offer is not.
	Off map[string]string `json:"tools_off"`
}

func (a *app) doctor() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try the sandbox, and say what works here and how to mend what does not",
		Long:  "Try the sandbox on files and a port of its own, and say what is enforced.\nIt exits 1 if commands cannot be confined or a guard does not hold.",
		Example: `  loomtools doctor
  loomtools doctor --sandbox landlock --json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withAnyTools(func(tools *loomtools.Toolset) error {
				servers, err := tools.TryLanguageServers(cmd.Context())
				if err != nil {
					return err
				}
				r := report{
					Servers: servers,
					Version: version.String(),
					Sandbox: doctor.TrySandbox(cmd.Context(), tools.Sandbox()),
					State:   doctor.TryState(hostpath.Env(os.Environ()).StateDir()),
					Undo:    doctor.DescribeUndo(cmd.Context(), tools.Sandbox(), tools.ID() != ""),
					Network: doctor.DescribeNetwork(tools.Sandbox()),
					Off:     map[string]string{},
				}
				for _, s := range tools.Status() {
					if s.Reason != "" {
						r.Off[s.Name] = s.Reason
					}
				}
				if !asJSON {
					a.printReport(r, tools.Status())
				} else if err := a.printJSON(r); err != nil {
					return err
				}
				if !r.Sandbox.OK {
					return errReported
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (a *app) printReport(r report, tools []loomtools.Status) {
	printCheck := func(c doctor.Check) {
		verdict := "ok"
		if !c.OK {
			verdict = "NO"
		}
		fmt.Fprintln(a.stdout, strings.TrimSuffix(fmt.Sprintf("  %s  %s: %s", verdict, c.Name, c.Detail), ": "))
	}
	fmt.Fprintf(a.stdout, "loomtools %s\n\nSandbox: %s\n", r.Version, r.Sandbox.Mode)
	if r.Sandbox.Advice != "" {
		fmt.Fprintln(a.stdout, "  "+strings.ReplaceAll(r.Sandbox.Advice, "\n", "\n  "))
	}
	for _, c := range r.Sandbox.Checks {
		printCheck(c)
	}
	for _, limit := range r.Sandbox.Limits {
		fmt.Fprintln(a.stdout, "  Limit: "+limit)
	}
	if len(r.Network.Proxies) > 0 {
		fmt.Fprintln(a.stdout, "  Allowed hosts are reached through: "+strings.Join(r.Network.Proxies, ", "))
	}
	if len(r.Network.Registries) > 0 {
		fmt.Fprintln(a.stdout, "  @packages opens: "+strings.Join(r.Network.Registries, ", "))
	}
	fmt.Fprintln(a.stdout, "\nState:")
	printCheck(r.State)
	fmt.Fprintln(a.stdout, "\nUndo:\n  "+r.Undo.Covers)
	fmt.Fprintln(a.stdout, "\nLanguage servers, which are optional:")
	for _, server := range r.Servers {
		if server.Program != "" {
			fmt.Fprintf(a.stdout, "  ok  %s: %s\n", server.Language, server.Program)
		} else {
			fmt.Fprintf(a.stdout, "  --  %s: %s\n", server.Language, server.Problem)
		}
	}
	if len(r.Off) > 0 {
		fmt.Fprintln(a.stdout, "\nTools that are off:")
	}
	for _, s := range tools {
		if s.Reason != "" {
			fmt.Fprintf(a.stdout, "  %s: %s\n", s.Name, s.Reason)
		}
	}
}
