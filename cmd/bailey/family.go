package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
)

// The most children that show prints: for one run, in all, and without --all.
const childrenShown, treeShown, treeOnScreen = 20, 100, 6

func (a *app) revokeCommand() *cobra.Command {
	cmd := a.onRun(&cobra.Command{
		Use: "revoke RUN TOOL", Short: "Take a tool away from a run, and kill its calls in flight", Args: cobra.ExactArgs(2),
		Long: `Take a tool away from a run and from its children, for as long as the run lasts.
Calls in flight are killed. It returns once the run's chain has the revocation.`,
	}, func(ctx context.Context, run subject) error {
		tool := manifest.ToolName(run.args[0])
		s, err := run.Revoke(ctx, tool)
		if err != nil {
			return err
		}
		return result(&a.printer, struct {
			RunID   event.RunID         `json:"run_id"`
			Tool    manifest.ToolName   `json:"tool"`
			Revoked []manifest.ToolName `json:"revoked"`
		}{s.RunID, tool, s.Revoked}, func(w io.Writer) { fmt.Fprintf(w, "revoked %s from run %s\n", tool, s.RunID) })
	})
	cmd.ValidArgsFunction = a.completeTool
	return cmd
}

func (a *app) completeTool(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		return a.completeRun(cmd, args, typed)
	}
	if c, err := a.connect(cmd.Context(), false); err == nil {
		defer c.Close()
		if run, err := c.Find(cmd.Context(), args[0]); err == nil && len(args) == 1 {
			s, _ := run.Status(cmd.Context()) // completion has no way to show an error
			names = texts(s.Run.Manifest().ToolNames())
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func describeParent(s client.Status) string {
	if s.Tool != "" {
		return fmt.Sprintf("%s, as a call of its tool %s", s.Parent, s.Tool)
	}
	return string(s.Parent)
}

func describeFamily(f client.Family) (parts []string) {
	if f.Spawns > 0 {
		parts = append(parts, plural(f.Spawns, "child run", "child runs"))
	}
	if f.ToolCalls > 0 {
		parts = append(parts, plural(f.ToolCalls, "tool call", "tool calls"))
	}
	if f.DeniedBelow > 0 {
		parts = append(parts, plural(f.DeniedBelow, "denial", "denials")+" among them")
	}
	return parts
}

// drawTree gives a line to each of the latest children, while there is room.
func drawTree(f client.Family, indent string, room *int) (lines []string) {
	shown := f.Children[len(f.Children)-min(len(f.Children), childrenShown, *room):]
	*room -= len(shown)
	branch := func(last bool) (string, string) {
		if last {
			return indent + "└─ ", indent + "   "
		}
		return indent + "├─ ", indent + "│  "
	}
	if earlier := f.Spawns + f.ToolCalls - uint64(len(shown)); earlier > 0 {
		first, _ := branch(len(shown) == 0)
		lines = append(lines, fmt.Sprintf("%s%d earlier (bailey ps --all --children)", first, earlier))
	}
	for i, child := range shown {
		first, below := branch(i == len(shown)-1)
		lines = append(append(lines, first+describeChild(child)), drawTree(child.Family, below, room)...)
	}
	return lines
}

func describeChild(c client.Child) string {
	what := "spawn " + printable.Clip(printable.Line(printable.Shell(c.Command...)), 24)
	if c.Tool != "" {
		what = "tool " + string(c.Tool)
	}
	if !c.Digest.IsZero() {
		what += "@" + c.Digest.Short()
	}
	state := string(cmp.Or(c.Outcome, "unsettled"))
	if c.ExitCode != nil {
		state += fmt.Sprintf(" (exit %d)", *c.ExitCode)
	}
	if c.Rung != "" {
		state += " on " + string(c.Rung)
	}
	parts := []string{state}
	if c.Rung != "" && !c.SecurityBoundary {
		parts = append(parts, "with NO security boundary")
	}
	if spent := money.Amount(c.Cost.MoneyMillionths); spent > 0 {
		parts = append(parts, "spent "+spent.String())
	}
	if c.Cost.APICalls > 0 {
		parts = append(parts, plural(c.Cost.APICalls, "API call", "API calls"))
	}
	if c.Denials > 0 {
		parts = append(parts, plural(c.Denials, "denial", "denials"))
	}
	if c.Irreversible > 0 {
		parts = append(parts, fmt.Sprintf("%d irreversible", c.Irreversible))
	}
	text := fmt.Sprintf("%s %s: %s", c.RunID, what, strings.Join(parts, ", "))
	if c.Problem != nil {
		text += "; " + printable.Clip(c.Problem.Message, 120)
	}
	return text
}

// unwalledTools lists the tools that name a rung which is no security boundary.
func unwalledTools(m manifest.Manifest) (names []manifest.ToolName) {
	for _, name := range m.ToolNames() {
		if rung := m.Tools[name].Rung; rung != "" && !rung.SecurityBoundary() {
			names = append(names, name)
		}
	}
	return names
}
