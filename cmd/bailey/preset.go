package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/internal/preset"
)

func (a *app) presetCommand() *cobra.Command {
	return group("preset", "See what each --preset adds to a run", a.presetListCommand(), a.presetShowCommand())
}

func (a *app) presetListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the presets", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			var all []preset.Preset
			for _, name := range preset.Names() {
				if err := gather(&all, name, preset.Load); err != nil {
					return err
				}
			}
			return result(&a.printer, struct {
				Presets []preset.Preset `json:"presets"`
			}{all}, func(w io.Writer) {
				table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
				for _, p := range all {
					fmt.Fprintf(table, "%s\t%s\n", p.Name, p.Summary)
				}
				table.Flush()
			})
		},
	}
}

func (a *app) presetShowCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show NAME", Short: "Print a preset's keys, hosts, rules and variables", Args: cobra.ExactArgs(1), ValidArgs: preset.Names(),
		RunE: func(_ *cobra.Command, args []string) error {
			p, err := preset.Load(args[0])
			if err != nil {
				return err
			}
			return result(&a.printer, p, func(w io.Writer) {
				fmt.Fprintf(w, "%s: %s\n", p.Name, p.Summary)
				section(w, "Needs one of these secrets", p.Secrets)
				if p.KeyVariable != "" {
					fmt.Fprintf(w, "  (the box finds its placeholder in %s)\n", p.KeyVariable)
				}
				section(w, "Allows", p.Egress)
				section(w, "HTTP rules", p.HTTP)
				section(w, "Sets", p.Env)
				section(w, "Expects to be denied", p.ExpectedDenials)
			})
		},
	}
}

func section[T any](w io.Writer, title string, items []T) {
	if len(items) > 0 {
		fmt.Fprintf(w, "\n%s:\n", title)
	}
	for _, item := range items {
		fmt.Fprintf(w, "  %v\n", item)
	}
}
