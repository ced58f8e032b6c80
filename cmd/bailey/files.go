package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func (a *app) diffCommand() *cobra.Command {
	var namesOnly bool
	cmd := &cobra.Command{Use: "diff RUN", Short: "Show what a run changed, as a unified diff"}
	cmd.Flags().BoolVar(&namesOnly, "name-status", false, "list the changed files only")
	return a.onRun(cmd, func(ctx context.Context, run subject) error {
		s, err := run.Status(ctx)
		if err != nil {
			return err
		}
		if current, err := run.Current(ctx, s); err != nil {
			a.note("warning: this is the last checkpoint of run %s, since a new one failed: %v", s.RunID, err)
		} else if s = current; !s.Ended() && (!s.Idle || s.Phase != fold.Running) {
			a.chat("run %s has not ended; this is its last checkpoint", s.RunID)
		}
		a.warnUnsaved(s)
		changes, err := run.client.Changes(ctx, s)
		if err != nil {
			return err
		}
		if len(changes.Files) == 0 {
			a.chat("%s", describeChanges(s, changes, nil))
		}
		if !a.json && !namesOnly {
			out := stdout(plainText)
			return errors.Join(run.client.Diff(ctx, s, out), out.Close())
		}
		diff := &tail{limit: envelopeText}
		if !namesOnly {
			if err := run.client.Diff(ctx, s, diff); err != nil {
				return err
			}
		}
		if diff.cut() {
			return problem.Refused("diff_too_large", "the diff is %s, and JSON mode holds %s", size(diff.total), size(envelopeText)).
				Fix("use text mode, or --name-status")
		}
		return result(&a.printer, struct {
			RunID event.RunID `json:"run_id"`
			client.Changes
			Diff string `json:"diff"`
		}{s.RunID, changes, diff.String()}, func(w io.Writer) { listChanges(w, changes.Files) })
	})
}

func (a *app) warnUnsaved(s client.Status) {
	if exit := s.Run.Exit; exit != nil && exit.Unsaved != nil {
		a.note("warning: %s", exit.Unsaved.Message)
	}
}

func listChanges(w io.Writer, files []client.Change) {
	for _, file := range files {
		fmt.Fprintf(w, "%-9s %s\n", file.Action, printable.Line(file.Path))
	}
}

func (a *app) applyCommand() *cobra.Command {
	var options client.ApplyOptions
	cmd := &cobra.Command{
		Use: "apply RUN [DIR]", Short: "Bring a run's changes into a directory", Args: cobra.RangeArgs(1, 2),
		Long: `Bring a run's changes into DIR, which is by default the directory that the run
was given. Your own edits since then are kept. If any conflicts, nothing is changed.`,
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "check and list the changes, and make none")
	return a.onRun(cmd, func(ctx context.Context, run subject) error {
		s, err := run.Status(ctx)
		if err != nil {
			return err
		}
		if options.Dir, err = destination(run, s); err != nil {
			return err
		}
		if s, err = run.Current(ctx, s); err != nil {
			return err
		}
		a.warnUnsaved(s)
		applied, err := run.client.Apply(ctx, s, options)
		for _, conflict := range applied.Conflicts {
			a.chat("conflict: %s: %s", conflict.Path, conflict.Why)
		}
		if err != nil {
			return err
		}
		return result(&a.printer, struct {
			RunID  event.RunID `json:"run_id"`
			Dir    string      `json:"dir"`
			DryRun bool        `json:"dry_run"`
			client.Applied
		}{s.RunID, options.Dir, options.DryRun, applied}, func(w io.Writer) { listApplied(w, applied, options) })
	})
}

// destination believes a request's own word for where it came from only on
// the local daemon: on a shared bus, someone else may have written it.
func destination(run subject, s client.Status) (string, error) {
	switch origin := s.Run.Request.Workspace.Origin; {
	case len(run.args) > 0:
		return run.args[0], nil
	case origin != "" && run.client.DaemonVersion() != "":
		return origin, nil
	default:
		return "", problem.Invalid("bad_usage", "run %s did not come from a directory that is known to be on this machine", s.RunID).
			Fix("name one: bailey apply %s DIR", s.RunID)
	}
}

func listApplied(w io.Writer, applied client.Applied, options client.ApplyOptions) {
	listChanges(w, applied.Files)
	for _, ref := range applied.Refs {
		fmt.Fprintf(w, "%-9s %s\n", "ref", printable.Line(fmt.Sprintf("%s %.12s -> %.12s", ref.Name, ref.Old, ref.New)))
	}
	for _, note := range applied.Skipped {
		fmt.Fprintf(w, "%-9s %s\n", "skipped", printable.Line(note.Path+": "+note.Why))
	}
	verb := "applied"
	if options.DryRun {
		verb = "would apply"
	}
	if len(applied.Files)+len(applied.Refs) == 0 {
		fmt.Fprintf(w, "nothing to apply to %s\n", printable.Line(options.Dir))
		return
	}
	fmt.Fprintf(w, "%s %s to %s\n", verb, plural(len(applied.Files), "file", "files"), printable.Line(options.Dir))
}
