package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	recentRuns = 20
	// envelopeText is the most of a log or a diff that JSON mode holds.
	envelopeText = 16 << 20
)

func (a *app) psCommand() *cobra.Command {
	var all, children bool
	cmd := &cobra.Command{Use: "ps", Short: "List the open runs and the latest ended ones", Args: cobra.NoArgs}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "list every run")
	cmd.Flags().BoolVar(&children, "children", false, "list child runs and tool calls too")
	cmd.RunE = a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
		ended := recentRuns
		if all {
			ended = -1
		}
		list := c.List
		if children {
			list = c.ListWithChildren
		}
		runs, err := list(ctx, ended)
		if err != nil {
			return err
		}
		return result(&a.printer, struct {
			Runs []client.Status `json:"runs"`
		}{runs}, func(w io.Writer) {
			table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
			defer table.Flush()
			parent := func(text string) string {
				if !children {
					return ""
				}
				return cmp.Or(printable.Clip(printable.Line(text), 64), "-") + "\t"
			}
			fmt.Fprintf(table, "RUN\t%sSTATE\tEXIT\tRUNG\tREQUESTED\tTIME\tCOMMAND\n", parent("PARENT"))
			for _, s := range runs {
				exit, took := "-", "-"
				if s.ExitCode != nil {
					exit = fmt.Sprint(*s.ExitCode)
				}
				if !s.StartedAt.IsZero() {
					took = span(elapsed(s))
				}
				fmt.Fprintf(table, "%s\t%s%s\t%s\t%s\t%s\t%s\t%s\n", s.RunID, parent(string(s.Parent)), describeState(s), exit, cmp.Or(s.Rung, "-"),
					s.RequestedAt.Local().Format(time.DateTime), took, commandLine(s))
			}
		})
	})
	return cmd
}

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show RUN", Short: "Show what a run's record says", Long: "Show what a run's record says. RUN is an id, a unique prefix of one, or last."}
	return a.onRun(cmd, func(ctx context.Context, run subject) error {
		s, err := run.Tree(ctx)
		if err != nil {
			return err
		}
		changes, unreadable := run.client.Changes(ctx, s)
		data := struct {
			client.Status
			Manifest     manifest.Manifest `json:"manifest"`
			ChangedFiles *int              `json:"changed_files,omitempty"`
		}{Status: s, Manifest: s.Run.Manifest()}
		if unreadable == nil {
			data.ChangedFiles = new(len(changes.Files))
		}
		return result(&a.printer, data, func(w io.Writer) { show(w, s, describeChanges(s, changes, unreadable)) })
	})
}

func show(w io.Writer, s client.Status, changes string) {
	row := func(name, value string) {
		if value != "" {
			fmt.Fprintf(w, "%-12s %s\n", name, printable.Line(value))
		}
	}
	row("run", string(s.RunID))
	row("parent", describeParent(s))
	row("state", describeOutcome(s))
	if s.Problem != nil {
		row("why", s.Problem.Message)
		row("hint", s.Problem.Hint)
	}
	for _, finding := range s.Findings {
		row("finding", fmt.Sprintf("%s: %s", finding.Place, finding.Message))
	}
	row("waiting", waitingFor(s.Run))
	row("command", printable.Clip(printable.Shell(s.Command...), 1000))
	row("goal", printable.Clip(s.Run.Manifest().Goal.Description, 1000))
	row("requested", s.RequestedAt.Local().Format(time.DateTime))
	row("workspace", s.Run.Request.Workspace.Origin)
	row("continues", string(s.Run.Request.Workspace.From))
	if admitted := s.Run.Admission; admitted != nil {
		row("manifest", admitted.ManifestID.Short())
		row("checked", describeCheck(s))
	}
	if c := s.Capsule; c != nil {
		row("capsule", fmt.Sprintf("%s@%s, archive %s, signed by %s", c.Name, c.Version, c.ContentHash.Short(), c.Signer))
	}
	row("revoked", strings.Join(texts(s.Revoked), ", "))
	if s.Image != "" {
		row("image", printable.Shell(string(s.Run.Request.Image())))
	}
	if s.Run.Started != nil {
		row("box", fmt.Sprintf("%s on %s", s.Rung, s.Host))
		row("limits", describeLimits(s.Run.Manifest(), s.Rung, s.Limits)+describeLexLimit(s))
		row("used", describeUse(s))
		for _, line := range describeDenials(s, 100) {
			row("denied", line)
		}
		row("checkpoints", fmt.Sprint(s.Checkpoints))
		if s.Run.Death != nil {
			row("last death", s.Run.Death.Message)
		}
		row("files", changes)
	}
	heading, room := "children", treeShown
	for _, line := range drawTree(s.Family, "", &room) {
		row(heading, line)
		heading = ""
	}
	row("audit", describeAudit(s))
}

func (a *app) logsCommand() *cobra.Command {
	var follow, raw bool
	cmd := &cobra.Command{Use: "logs RUN", Short: "Print a run's stdout and stderr"}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the run ends")
	cmd.Flags().BoolVar(&raw, "raw", false, "pass control characters to a terminal too")
	return a.onRun(cmd, func(ctx context.Context, run subject) error {
		read := run.Logs
		if follow {
			read = run.Follow
		}
		if !a.json {
			out, errs := stdout(colouredText), guarded(os.Stderr, colouredText)
			watcher := client.Watcher{Stdout: out, Stderr: errs, Gap: a.gap}
			if raw {
				watcher.Stdout, watcher.Stderr = os.Stdout, os.Stderr
			}
			_, err := read(ctx, watcher)
			return errors.Join(err, out.Close(), errs.Close())
		}
		out, errs, gaps := &tail{limit: envelopeText}, &tail{limit: envelopeText}, false
		s, err := read(ctx, client.Watcher{Stdout: out, Stderr: errs, Gap: func(event.Stream, uint64) { gaps = true }})
		if err != nil {
			return err
		}
		return result(&a.printer, struct {
			RunID     event.RunID   `json:"run_id"`
			Rung      manifest.Rung `json:"rung,omitzero"`
			Stdout    string        `json:"stdout"`
			Stderr    string        `json:"stderr"`
			Truncated bool          `json:"truncated"`
		}{s.RunID, s.Rung, out.String(), errs.String(), gaps || out.cut() || errs.cut()}, nil)
	})
}

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "wait RUN", Short: "Wait for a run to end, and exit as `run` would have"}
	return a.onRun(cmd, func(ctx context.Context, run subject) error {
		s := a.newSession(run.client, run.Run)
		status, err := run.Follow(ctx, client.Watcher{Stdout: &s.stdout, Stderr: &s.stderr})
		if problem.Is(err, client.NotPermitted) {
			// The outcome is a reader's to see, though the output is not.
			status, err = run.Follow(ctx, client.Watcher{})
		}
		if err != nil {
			return s.lost(status, err)
		}
		return s.conclude(ctx, status)
	})
}

func (a *app) stopCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use: "stop RUN", Short: "Stop a run and keep its files",
		Long: "Stop a run and keep its files. The program gets SIGTERM, and SIGKILL ten seconds later.",
	}
	cmd.Flags().BoolVar(&force, "force", false, "kill the program at once")
	return a.onRun(cmd, func(ctx context.Context, run subject) error {
		status, err := a.stop(ctx, run.client, run.Run, force)
		if err != nil {
			return err
		}
		return result(&a.printer, status, func(w io.Writer) { fmt.Fprintf(w, "%s %s\n", status.RunID, describeOutcome(status)) })
	})
}

// stop returns once the run has ended.
func (a *app) stop(ctx context.Context, c *client.Client, run *client.Run, force bool) (client.Status, error) {
	if status, err := run.Status(ctx); err == nil && status.Ended() {
		return status, nil
	}
	if err := run.Stop(ctx, force); err != nil {
		return client.Status{}, err
	}
	s := a.newSession(c, run)
	defer s.explainWaiting(ctx)()
	return run.Follow(ctx, client.Watcher{Event: func(_ event.Data, status client.Status) { s.latest.Store(&status) }})
}
