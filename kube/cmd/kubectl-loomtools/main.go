// Command kubectl-loomtools is a kubectl plugin that starts loomtools workspaces on a
// cluster, serves them to an MCP client, and brings their changes back.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/duration"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/kube"
	"example.com/loomtools/mcpserver"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process
	if err := new(plugin).command().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", fault.Text(err))
		os.Exit(1)
	}
}

type plugin struct{ cluster kube.Cluster }

func (p *plugin) command() *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-loomtools",
		Short:         "Run an agent's workspaces on Kubernetes",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl loomtools"},
		SilenceErrors: true,
		SilenceUsage:  true,
		Example: `  kubectl loomtools up fix --image IMAGE --from .
  claude mcp add loomtools -- kubectl loomtools mcp fix
  kubectl loomtools diff fix | git apply
  kubectl loomtools down fix`,
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&p.cluster.Namespace, "namespace", "n", "", "the `NAMESPACE`, as for kubectl")
	flags.StringVar(&p.cluster.Context, "context", "", "the `CONTEXT`, as for kubectl")
	flags.StringVar(&p.cluster.Kubeconfig, "kubeconfig", "", "the `FILE`, as for kubectl")
	root.AddCommand(p.up(), p.ls(), p.mcp(), p.diff(), p.down())
	return root
}

func (p *plugin) up() *cobra.Command {
	var options kube.Options
	cmd := &cobra.Command{
		Use:     "up [NAME] --image IMAGE [-- FLAGS OF LOOMTOOLS…]",
		Short:   "Start a workspace, and print its name",
		Example: `  kubectl loomtools up fix --image IMAGE --from . --egress -- --allow-net @packages`,
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Image, "image", "", "the `IMAGE`, which has sh and loomtools")
	flags.StringVar(&options.From, "from", "", "fill it from the local `DIR`, less what git ignores")
	flags.BoolVar(&options.Egress, "egress", false, "let the pod open connections")
	flags.DurationVar(&options.Deadline, "deadline", kube.DefaultDeadline, "delete it after `TIME`")
	flags.DurationVar(&options.StartTimeout, "timeout", kube.DefaultStartTimeout, "wait for `TIME` at most")
	limits := map[corev1.ResourceName]*string{
		corev1.ResourceCPU:              flags.String("cpu", "", "limit it to `N` CPUs (default 2)"),
		corev1.ResourceMemory:           flags.String("memory", "", "limit its memory to `SIZE` (default 2Gi)"),
		corev1.ResourceEphemeralStorage: flags.String("disk", "", "limit its files to `SIZE` (default 10Gi)"),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, options.Flags = args[:dash], args[dash:]
		}
		if len(args) > 1 {
			return fmt.Errorf("give one name, not %s", strings.Join(args, " "))
		}
		options.Name = strings.Join(args, "")
		options.Cluster = p.cluster
		options.Resources.Limits, err = quantities(limits)
		if err != nil {
			return err
		}
		w, err := kube.Start(cmd.Context(), options)
		if err != nil {
			return err
		}
		if len(w.Skipped) > 0 {
			fmt.Fprintln(os.Stderr, "Left out:", words.List(w.Skipped, 3))
		}
		fmt.Println(w.Name())
		return w.Detach()
	}
	return cmd
}

func quantities(given map[corev1.ResourceName]*string) (corev1.ResourceList, error) {
	list := make(corev1.ResourceList)
	for name, text := range given {
		if *text == "" {
			continue
		}
		quantity, err := resource.ParseQuantity(*text)
		if err != nil {
			return nil, fmt.Errorf("%q is not an amount of %s, such as 2, 500m or 4Gi", *text, name)
		}
		list[name] = quantity
	}
	return list, nil
}

func (p *plugin) ls() *cobra.Command {
	return &cobra.Command{
		Use:   "ls",
		Short: "List the workspaces",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := kube.List(cmd.Context(), p.cluster)
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
			fmt.Fprintln(table, "NAME\tAGE\tLEFT\tIMAGE\tSTATE")
			for _, w := range all {
				age := duration.HumanDuration(time.Since(w.Started))
				left := duration.HumanDuration(max(time.Until(w.Expires), 0))
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", w.Name, age, left, w.Image, w.State)
			}
			return table.Flush()
		},
	}
}

// onWorkspace makes a command that works with the workspace of its one argument.
func (p *plugin) onWorkspace(name, short string, do func(context.Context, *kube.Workspace) error) *cobra.Command {
	return &cobra.Command{
		Use:   name + " NAME",
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			w, err := kube.Find(cmd.Context(), p.cluster, args[0])
			if err != nil {
				return err
			}
			return cmp.Or(do(cmd.Context(), w), w.Detach())
		},
	}
}

func (p *plugin) mcp() *cobra.Command {
	const short = "Serve a workspace's tools over MCP, on stdin and stdout"
	return p.onWorkspace("mcp", short, func(ctx context.Context, w *kube.Workspace) error {
		return mcpserver.New(w, nil).Serve(ctx, os.Stdin, os.Stdout)
	})
}

func (p *plugin) diff() *cobra.Command {
	const short = "Print what the agent changed, as a patch that git apply takes"
	return p.onWorkspace("diff", short, func(ctx context.Context, w *kube.Workspace) error {
		net, err := w.WriteNetDiff(ctx, os.Stdout, loomtools.DiffOptions{})
		if err == nil && len(net.Omitted) > 0 {
			fmt.Fprintln(os.Stderr, "Left out:", words.List(net.Omitted, 10))
		}
		return err
	})
}

func (p *plugin) down() *cobra.Command {
	return &cobra.Command{
		Use:   "down NAME…",
		Short: "Delete workspaces, with all their files",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			var errs []error
			for _, name := range names {
				errs = append(errs, kube.Delete(cmd.Context(), p.cluster, name))
			}
			return errors.Join(errs...)
		},
	}
}
