package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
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
