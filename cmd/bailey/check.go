package main

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/internal/lex/gate"
	"github.com/bailey-runtime/bailey/internal/lex/load"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// checked is a program that passed.
type checked struct {
	OK    bool        `json:"ok"`
	Grant grant.Grant `json:"grant"`
	lexicon.Report
}

func (a *app) checkCommand() *cobra.Command {
	var flags manifestFlags
	cmd := &cobra.Command{
		Use:   "check [--grant MANIFEST] PROGRAM.lex [FN]",
		Short: "Check a Lex program's types, and its effects against a grant",
		Example: `  bailey check report.lex
  bailey check --fs read-only --allow api.example.com report.lex
  bailey check --grant manifest.json --output json report.lex`,
		Args: cobra.RangeArgs(1, 2),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return []string{"lex"}, cobra.ShellCompDirectiveFilterFileExt
		},
		RunE: func(_ *cobra.Command, args []string) error {
			plan, err := flags.build(manifest.Default(), toLookAt)
			if err != nil {
				return err
			}
			request := gate.Request{Manifest: plan.Manifest}
			if len(args) > 1 {
				request.Function = args[1]
			}
			return a.check(args[0], request)
		},
	}
	flags.register(a, cmd)
	cmd.Flags().StringVar(&flags.path, "grant", "", "manifest `file` to check against (the same as --manifest)")
	cmd.MarkFlagsMutuallyExclusive("grant", "manifest")
	return cmd
}

func (a *app) check(path string, request gate.Request) (err error) {
	// Nearly all that a check allocates is in use until the process ends, so collecting early only costs time.
	debug.SetGCPercent(1000)
	debug.SetMemoryLimit(1 << 30)
	if request.Bundle, err = load.FromDisk(path); err != nil {
		return err
	}
	report, refusal := gate.Check(request)
	if refusal != nil {
		report.Findings = lexicon.Within(filepath.Dir(path), report.Findings)
		return &lexicon.Error{Problem: cmp.Or(report.Problem(), refusal), Findings: report.Findings}
	}
	if len(report.Unimplemented) > 0 {
		a.chat("the interpreter does not have %s; `bailey run` refuses a function that reaches one", strings.Join(report.Unimplemented, ", "))
	}
	if report.ExamplesSkipped > 0 {
		a.chat("%s not run, for want of a library function", plural(report.ExamplesSkipped, "example was", "examples were"))
	}
	list := func(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }
	return result(&a.printer, checked{OK: true, Grant: request.Manifest.Grant, Report: report}, func(w io.Writer) {
		fmt.Fprintf(w, "%s is within the grant\ngrant    %s\nneeds    %s\neffects  %s\nhosts    %s\n",
			path, request.Manifest.Grant, report.Needs, list(report.Effects), list(report.Hosts))
	})
}
