package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/jsontext"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/modelapi"
	"example.com/loomtools/remote"
	"example.com/loomtools/tool"
)

func (a *app) tools() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools [NAME]",
		Short: "List the tools, or show one tool's arguments",
		Example: `  loomtools tools
  loomtools tools edit_file
  loomtools tools --format anthropic > tools.json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeCall,
	}
	format := formatFlag(cmd, "", "print the definitions on offer as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		show := func(tools remote.Tools) error {
			all, err := selectTools(tools.Status(), args)
			switch {
			case err != nil:
				return err
			case format.value != "":
				return a.printDefinitions(a.format(format), all)
			case len(args) == 1:
				return printTool(a.stdout, all[0])
			default:
				return printTools(a.stdout, all)
			}
		}
		if a.remote != "" {
			return a.withWorkspace(cmd.Context(), show)
		}
		return a.withAnyTools(func(tools *loomtools.Toolset) error { return show(tools) })
	}
	return cmd
}

func selectTools(all []loomtools.Status, args []string) ([]loomtools.Status, error) {
	if len(args) == 0 {
		return all, nil
	}
	var names []string
	for _, s := range all {
		if s.Name == args[0] {
			return []loomtools.Status{s}, nil
		}
		names = append(names, s.Name)
	}
	hint := "The tools are " + strings.Join(names, ", ") + "."
	return nil, &tool.Error{Kind: tool.NotFound, Message: "No such tool: " + words.Name(args[0]), Hint: hint}
}

func (a *app) printDefinitions(format modelapi.Format, all []loomtools.Status) error {
	var offered []tool.Definition
	for _, s := range all {
		if s.Reason == "" {
			offered = append(offered, s.Definition)
		}
	}
	definitions, err := format.Definitions(offered)
	if err != nil {
		return err
	}
	return a.printJSON(definitions)
}

func printTools(w io.Writer, all []loomtools.Status) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TOOL\tSTATUS\t")
	for _, s := range all {
		if s.Reason == "" {
			fmt.Fprintf(table, "%s\tready\t%s\n", s.Name, summary(s.Description))
		} else {
			fmt.Fprintf(table, "%s\toff\t%s\n", s.Name, s.Reason)
		}
	}
	return table.Flush()
}

func summary(description string) string {
	first, _, _ := strings.Cut(description, "\n")
	first, _, _ = strings.Cut(first, ". ")
	return words.Shorten(strings.TrimSuffix(first, "."), 90)
}

func printTool(w io.Writer, s loomtools.Status) error {
	fmt.Fprintf(w, "%s (%s)\n\n%s\n\n", s.Name, cmp.Or(s.Reason, "ready"), s.Description)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, p := range parameters(s.InputSchema, "") {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", p.name, p.kind, p.description)
	}
	return table.Flush()
}

type parameter struct{ name, kind, description string }

// parameters lists a schema's properties in their order, nested ones too.
func parameters(raw json.RawMessage, prefix string) (list []parameter) {
	type schema struct {
		Type              any
		Description       string
		Enum              []any
		Required          []string
		Properties, Items json.RawMessage
	}
	var parent schema
	if json.Unmarshal(raw, &parent) != nil {
		return nil
	}
	if parent.Items != nil {
		return parameters(parent.Items, strings.TrimSuffix(prefix, ".")+"[].")
	}
	for name, child := range jsontext.Fields(parent.Properties) {
		var s schema
		if json.Unmarshal(child, &s) != nil {
			continue
		}
		p := parameter{prefix + name, "any", s.Description}
		if s.Enum != nil {
			p.kind = strings.ReplaceAll(strings.Trim(fmt.Sprint(s.Enum), "[]"), " ", ", ")
		} else if s.Type != nil {
			p.kind = fmt.Sprint(s.Type)
		}
		if slices.Contains(parent.Required, name) {
			p.kind += " (required)"
		}
		list = append(list, p)
		list = append(list, parameters(child, p.name+".")...)
	}
	return list
}
