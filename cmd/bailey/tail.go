package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

type tailFlags struct {
	client.TailOptions
	types, verdicts, kinds []string
	since                  string
}

func (a *app) tailCommand() *cobra.Command {
	var f tailFlags
	cmd := &cobra.Command{
		Use: "tail [RUN]", Short: "Follow one run's chain to its seal, or every run's, as NDJSON", Args: cobra.MaximumNArgs(1),
		Long: `Print the lines of one run's chain up to its seal, or of every run's as they come.
Each is one line of JSON that the auditor signed, in either output mode.

With no run it begins with the next line. With --from-start, --since, --position or
--no-follow it begins with the oldest. A line must meet every filter that is given.

--position keeps the place in a file, so that no line is lost between readings. After
a crash some come again: an entry's "hash" and a seal's "seal" tell them apart.`,
		Example: `  bailey audit tail last
  bailey audit tail --denied --since 24h --no-follow
  bailey audit tail --position siem.position >> bailey.ndjson`,
		ValidArgsFunction: a.completeRun,
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.FromStart, "from-start", false, "with no run, begin with the oldest entry")
	flags.BoolVar(&f.NoFollow, "no-follow", false, "exit once the lines that are stored now are printed")
	flags.StringVar(&f.Position, "position", "", "`file` that keeps the place to go on from")
	flags.StringSliceVar(&f.types, "type", nil, "only events of these `types`, such as effect.allowed or run.ended")
	flags.StringSliceVar(&f.verdicts, "verdict", nil, "only entries with these `verdicts`: accepted, void or rejected")
	flags.StringSliceVar(&f.kinds, "kind", nil, "only effects of these `kinds`, such as connect, request or call")
	flags.BoolVar(&f.Denied, "denied", false, "only denied effects and refused runs")
	flags.StringVar(&f.since, "since", "", "only from this `time` on: 2026-01-31T08:00:00Z, 2026-01-31 (UTC), or 24h ago")
	offer(cmd, "type", converted[string](client.TailTypes())...)
	offer(cmd, "verdict", converted[string](client.TailVerdicts())...)
	offer(cmd, "kind", converted[string](client.TailKinds())...)
	follow := a.connected(func(ctx context.Context, c *client.Client, args []string) error {
		return a.tail(ctx, c, args, f.TailOptions)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.Changed("position") && f.Position == "" {
			return problem.Invalid("bad_usage", "--position names no file").Fix("name one, which need not exist yet")
		}
		if err := f.parse(time.Now()); err != nil {
			return err
		}
		return follow(cmd, args)
	}
	return cmd
}

func converted[To, From ~string](words []From) (all []To) {
	for _, word := range words {
		all = append(all, To(word))
	}
	return all
}

func (f *tailFlags) parse(now time.Time) error {
	f.Types, f.Verdicts, f.Kinds = converted[event.Type](f.types), converted[event.Verdict](f.verdicts), converted[event.EffectKind](f.kinds)
	if f.since == "" {
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, f.since); err == nil {
			f.Since = at
			return nil
		}
	}
	ago, err := time.ParseDuration(f.since)
	if err != nil || ago <= 0 {
		return problem.Invalid("bad_usage", "--since is %.80q", f.since).Fix("write 2026-01-31T08:00:00Z with its zone, 2026-01-31, or a duration such as 90m or 24h")
	}
	if f.Since = now.Add(-ago); f.Position != "" {
		return problem.Invalid("bad_usage", "--since %s would mean another time at each start, and a position has one filter", f.since).
			Fix("write --since %s", f.Since.UTC().Format(time.RFC3339))
	}
	return nil
}

func (a *app) tail(ctx context.Context, c *client.Client, args []string, options client.TailOptions) error {
	follow := c.Tail
	if len(args) == 1 {
		run, err := c.Find(ctx, args[0])
		if err != nil {
			return err
		}
		follow = run.Tail
	}
	if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() {
		options.Flush = os.Stdout.Sync
		if err := endTornLine(info.Size()); err != nil {
			return err
		}
	}
	var skipped uint64
	options.Skipped = func(m event.Stored, why error) {
		// At the 1st, 2nd, 4th and so on, since anyone who can publish there can send any number.
		if skipped++; skipped&(skipped-1) == 0 {
			a.note("skipped message %d on %s, which is not the auditor's (%d so far): %v", m.Sequence, m.Subject, skipped, why)
		}
	}
	if options.Position == "" {
		return follow(ctx, stdout(plainText), options)
	}
	// The first signal saves the place. A second one kills, should the output be stuck.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	err := follow(ctx, stdout(plainText), options)
	if ctx.Err() != nil && (errors.Is(err, context.Cause(ctx)) || errors.Is(err, context.Canceled)) {
		return nil
	}
	return err
}

// endTornLine keeps the first line from being joined to half of one, which a crash or a full disk left at the end of stdout's file.
func endTornLine(size int64) error {
	last := []byte{'\n'}
	if file, err := os.Open("/proc/self/fd/1"); err == nil {
		_, _ = file.ReadAt(last, size-1) // A file that is empty, or cannot be read, is left as it is.
		file.Close()
	}
	if last[0] == '\n' {
		return nil
	}
	_, err := os.Stdout.WriteString("\n")
	return err
}
