package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/daemon"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func (a *app) gcCommand() *cobra.Command {
	var (
		age     string
		options client.GCOptions
	)
	cmd := &cobra.Command{
		Use: "gc", Short: "Free unused images, and the output and files of old runs; records stay", Args: cobra.NoArgs,
		Example: `  bailey gc --older-than 24h --dry-run
  bailey gc --creds tenant-acme`,
		PreRunE: func(*cobra.Command, []string) (err error) {
			if options.OlderThan, err = duration(age); err != nil {
				return fmt.Errorf("--older-than: %w", err)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&age, "older-than", "7d", "how long ago a run must have ended, as a `duration`")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "say what would be freed")
	cmd.RunE = a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
		freed, err := c.GC(ctx, options)
		if err != nil {
			return err
		}
		if n := len(freed.BrokenTrees); n > 0 {
			a.chat("%s that recent runs name could not be read whole, and nothing more of them was removed", plural(n, "tree", "trees"))
		}
		return result(&a.printer, freed, func(w io.Writer) {
			verb := "freed"
			if options.DryRun {
				verb = "would free"
			}
			fmt.Fprintf(w, "%s %s of files and the output of %s\n", verb, size(freed.BlobBytes), plural(freed.OutputRuns, "run", "runs"))
			if freed.Images > 0 {
				fmt.Fprintf(w, "%s %s in %s\n", verb, size(freed.ImageBytes), plural(freed.Images, "image", "images"))
			}
		})
	})
	return cmd
}

type downReport struct {
	WasRunning bool          `json:"was_running"`
	Stopped    []event.RunID `json:"stopped"`
}

func (a *app) downCommand() *cobra.Command {
	var keep bool
	cmd := &cobra.Command{Use: "down", Short: "Stop the open runs, and the local daemon", Args: cobra.NoArgs}
	cmd.Flags().BoolVar(&keep, "keep-runs", false, "checkpoint the open runs, to go on when the daemon next starts, in place of stopping them")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := a.down(cmd.Context(), keep)
		if err != nil {
			return err
		}
		return result(&a.printer, report, func(w io.Writer) {
			for _, id := range report.Stopped {
				fmt.Fprintln(w, "stopped run", id)
			}
			if report.WasRunning {
				fmt.Fprintln(w, "the daemon is down")
			} else {
				fmt.Fprintln(w, "no daemon is running")
			}
		})
	}
	return cmd
}

func (a *app) down(ctx context.Context, keep bool) (downReport, error) {
	report := downReport{Stopped: []event.RunID{}}
	if options, _ := a.options(); options.Server != "" || member.Is(options.Creds) { // connecting reports the other errors
		return report, problem.Invalid("bad_usage", "down is for the local daemon").Fix("leave out --server and $BAILEY_SERVER")
	}
	// Runs that a crash or a restart left open would go on at the next command.
	dir, err := home.Find("")
	c, err := a.connect(ctx, err == nil && !keep && daemon.Unfinished(dir))
	if errors.Is(err, client.ErrNoDaemon) {
		return report, nil
	} else if err != nil {
		return report, err
	}
	defer c.Close()
	report.WasRunning = true
	if keep {
		return report, c.Down(ctx)
	}
	open, err := c.List(ctx, 0)
	// All are told first, so that their grace periods run together.
	for _, run := range open {
		err = errors.Join(err, c.Run(run.RunID).Stop(ctx, false))
	}
	for _, run := range open {
		if err == nil {
			_, err = c.Run(run.RunID).Follow(ctx, client.Watcher{})
			report.Stopped = append(report.Stopped, run.RunID)
		}
	}
	return report, errors.Join(err, c.Down(ctx))
}
