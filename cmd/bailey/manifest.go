package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func (a *app) manifestCommand() *cobra.Command {
	return group("manifest", "Write, identify, compare and tighten manifests", a.sampleCommand(), a.hashCommand(), a.narrowCommand(), a.suggestCommand())
}

func (a *app) sampleCommand() *cobra.Command {
	var flags manifestFlags
	cmd := &cobra.Command{
		Use: "sample [flags]", Short: "Print a manifest to start from, or the one that run would make of these flags", Args: cobra.NoArgs,
		Example: "  bailey manifest sample --preset claude-code --preset npm --max-money 5 > agent.json",
	}
	flags.register(a, cmd)
	// The manifest stands alone in either mode, so that it can be redirected into a file.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		base := manifest.Sample()
		if flags.edits != nil {
			base = manifest.Default()
		}
		plan, err := flags.build(base, toLookAt)
		if err != nil {
			return err
		}
		if a.tell(plan.Notices); len(plan.Env) > 0 {
			a.note("a manifest holds no variables; to get %s, give --preset beside it too", printable.Shell(plan.Env...))
		}
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(plan.Manifest)
	}
	return cmd
}

func (a *app) hashCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{Use: "hash --manifest FILE", Short: "Print a manifest's id", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&path, "manifest", "", "manifest `file`")
	cobra.CheckErr(cmd.MarkFlagRequired("manifest"))
	cmd.RunE = func(*cobra.Command, []string) error {
		m, err := readManifest(path)
		if err != nil {
			return err
		}
		return result(&a.printer, struct {
			ID digest.Digest `json:"manifest_id"`
		}{m.ID()}, func(w io.Writer) { fmt.Fprintln(w, m.ID()) })
	}
	return cmd
}

func (a *app) narrowCommand() *cobra.Command {
	var parentPath, childPath string
	cmd := &cobra.Command{Use: "narrow --parent FILE --child FILE", Short: "Check that one manifest allows no more than another", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&parentPath, "parent", "", "the wider manifest's `file`")
	cmd.Flags().StringVar(&childPath, "child", "", "the narrower manifest's `file`")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("parent"), cmd.MarkFlagRequired("child")))
	cmd.RunE = func(*cobra.Command, []string) error {
		parent, err := readManifest(parentPath)
		if err != nil {
			return err
		}
		child, err := readManifest(childPath)
		if err != nil {
			return err
		}
		if err := manifest.Narrow(parent, child); err != nil {
			return err
		}
		return result(&a.printer, struct {
			Narrows bool          `json:"narrows"`
			Parent  digest.Digest `json:"parent_id"`
			Child   digest.Digest `json:"child_id"`
		}{true, parent.ID(), child.ID()}, func(w io.Writer) { fmt.Fprintf(w, "%s allows no more than %s\n", childPath, parentPath) })
	}
	return cmd
}
