package main

import (
	"context"
	"fmt"
	"io"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func (a *app) witnessCommand() *cobra.Command {
	var options client.WitnessOptions
	cmd := &cobra.Command{
		Use: "witness --state FILE", Short: "Check that the log only grows, and cosign its heads", Args: cobra.NoArgs,
		Long: `Check that the log only grows, and cosign its heads. Run it where the log's
operator cannot write, with a credential that reads every tenant's chains.

It prints each cosigned checkpoint, and keeps the last in FILE.checkpoint. It
exits 8, with evidence beside FILE, if the log forks, is rolled back or
replaced, loses entries, or stays silent. FILE holds the witness's secret key.`,
		Example: `  bailey audit witness --creds reader-witness --state /var/lib/witness/state
  bailey audit witness --state ~/witness --once`,
		PreRunE: func(*cobra.Command, []string) error {
			if options.State == "" || options.Recheck <= 0 || options.Patience <= 0 {
				return problem.Invalid("bad_usage", "--state must name a file, and --recheck and --patience must be positive").
					Fix("for example: bailey audit witness --state ~/witness --recheck 1h")
			}
			return nil
		},
		RunE: a.connected(func(ctx context.Context, c *client.Client, _ []string) error { return a.witness(ctx, c, options) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&options.State, "state", "", "`file` that keeps the last head; it is made at the first start")
	flags.BoolVar(&options.Once, "once", false, "check the whole log once, and exit")
	flags.DurationVar(&options.Recheck, "recheck", time.Hour, "how often to compute the whole tree again, which finds deleted runs")
	flags.DurationVar(&options.Patience, "patience", 15*time.Minute, "how long the log may be unreadable, behind or unsigned before that is an alarm")
	flags.StringVar(&options.Accept, "accept", "", "after a restore, give up the kept `head` that the alarm named, and take a new key")
	return cmd
}

func (a *app) witness(ctx context.Context, c *client.Client, options client.WitnessOptions) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	if _, pinned := c.AuditorKeys(); !pinned {
		a.note("the auditor's key is unauthenticated: it came from the bus; pass it with --key")
	}
	var key string
	options.Doubted = func(err error) { a.note("waiting: %v", err) }
	options.Cosigned = func(report client.WitnessReport) error {
		if report.Accepted != "" {
			a.note("accepted, with a new key: %s", report.Accepted)
		}
		if report.Key != key {
			key = report.Key
			a.chat("this witness's key is %s", key)
		}
		if report.Size == 0 {
			a.chat("the log has no head yet")
		}
		return result(&a.printer, report, func(w io.Writer) { fmt.Fprint(w, report.Cosigned) })
	}
	err := c.Witness(ctx, options)
	if ctx.Err() != nil && !options.Once && problem.From(err).Code != problem.PreconditionFailed {
		return nil
	}
	return err
}

// checkLog fails if the log contradicts the kept head, and only remarks on what kept it from telling.
func (a *app) checkLog(err error) error {
	if problem.Is(err, client.LogBehind) || problem.Is(err, client.HeadNotKept) {
		a.note("%v; %s", err, problem.From(err).Hint)
		return nil
	}
	return err
}

// briefRun is a run to which a second check of the log would add too much. The next command covers its lines.
const briefRun = time.Second

// glance checks the log against the kept head beside the run. Call ended when the run has.
func (s *session) glance(ctx context.Context) (ended func() error) {
	began, first := time.Now(), make(chan error, 1)
	go func() { first <- s.client.GlanceAtLog(ctx) }()
	return func() error {
		if err := <-first; time.Since(began) < briefRun || err != nil && problem.From(err).Code == problem.PreconditionFailed {
			return err
		}
		return s.run.KeepHead(ctx)
	}
}

// logAlarm warns if the log contradicts the kept head. The run's exit status stays its own.
func (s *session) logAlarm() *problem.Problem {
	if s.glanced == nil {
		return nil
	}
	return s.warnOfLog(s.glanced())
}

// warnOfLog reports what a check of the log found, and returns it if it is an alarm.
func (a *app) warnOfLog(err error) *problem.Problem {
	if err = a.checkLog(err); err == nil {
		return nil
	}
	why := problem.From(err)
	if why.Code != problem.PreconditionFailed || why.Reason == client.HeadDamaged {
		a.note("the log was not checked against its kept head: %v; %s", err, why.Hint)
		return nil
	}
	a.note("WARNING: THE AUDIT LOG CANNOT BE TRUSTED: %s", why.Message)
	a.note("WARNING: %s", why.Hint)
	return why
}
