package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/demo"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

type demoFlags struct {
	manifest manifestFlags
	auditOut string
}

// demoReport is the data of the demo's envelope.
type demoReport struct {
	report
	Steps []demoStep `json:"steps"`
}

func (a *app) demoCommand() *cobra.Command {
	f := demoFlags{manifest: manifestFlags{app: a}}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch one real run in which an agent is refused, rebuilt and audited",
		Long: `Run a small built-in agent in a real box. It tries four things that it may not
do, destroys its box, and meets its goal in the next one. Each numbered line is
an entry of the run's chain, shown as it is recorded.

The demo needs no set-up and no network, and touches none of your files. It
fails if a step does not happen.`,
		Example: `  bailey demo
  bailey demo --floor gvisor --audit-out demo.ndjson`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.demo(cmd.Context(), f) },
	}
	f.manifest.registerLadder(cmd)
	cmd.Flags().StringVar(&f.auditOut, "audit-out", "", "write the run's chain to this `file` when it ends")
	return cmd
}

func (f demoFlags) job() (client.Job, error) {
	d, err := f.manifest.parse(manifest.Manifest{
		Goal:   manifest.Goal{Description: "Keep your notes through the loss of your box", DoneSignal: new(demo.DoneSignal)},
		Grant:  grant.Grant{Filesystem: grant.FilesystemReadWrite, Network: grant.NetworkAllowlist},
		Egress: []egress.Entry{egress.MustParse(demo.AllowedHost)},
		// To be listed is not enough for a consequential command.
		Edge:   manifest.Edge{Commands: []manifest.CommandName{demo.Consequential}},
		Budget: manifest.Budget{WallClockSecs: new(uint64(300)), MaxCommands: new(uint64(10)), MaxMoneyCents: new(uint64(0))},
	})
	job := client.Job{Manifest: d.Manifest, Argv: []string{boot.GuestPath, demo.Command}, Attach: true}
	return job, cmp.Or(err, d.Validate(), d.CheckRunnable(), writable("audit-out", f.auditOut))
}

func (a *app) demo(ctx context.Context, f demoFlags) error {
	job, err := f.job()
	if err != nil {
		return err
	}
	c, err := a.connect(ctx, true)
	if err != nil {
		return err
	}
	defer c.Close()
	signals := make(chan os.Signal, 3)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	run, err := c.Submit(ctx, job)
	if err != nil {
		return err
	}
	s := a.newSession(c, run)
	go a.stopOn(ctx, signals, run)

	page := &demoPage{out: os.Stdout}
	if a.json {
		page.out = io.Discard
	}
	status, story, err := s.watchDemo(ctx, page)
	if err == nil && f.auditOut != "" {
		err = a.exportTo(ctx, run, f.auditOut)
	}
	if err != nil {
		return s.lost(status, err)
	}
	if status.Refused {
		return status.Problem
	}
	page.seal(status)
	if missing := story.missing(status); missing != nil {
		return problem.Failed("demo_incomplete", "the demo ended as %s, and its record does not show: %s", status.Outcome, strings.Join(texts(missing), ", ")).
			Fix("see `bailey show %.8s` and `bailey logs %.8[1]s`", run.ID())
	}
	page.close(status, f.auditOut)
	data := report{Status: status, Stdout: s.stdout.String(), Stderr: s.stderr.String()}
	if changes, err := c.Changes(ctx, status); err == nil {
		data.ChangedFiles = new(len(changes.Files))
	}
	if page.err != nil {
		return fmt.Errorf("printing the demo: %w", page.err)
	}
	return result(&a.printer, demoReport{report: data, Steps: story.steps}, nil)
}

// watchDemo prints each step as it is chained. The agent's own output only goes into the envelope.
func (s *session) watchDemo(ctx context.Context, page *demoPage) (client.Status, demoStory, error) {
	stopExplaining := s.explainWaiting(ctx)
	defer stopExplaining()
	var story demoStory
	page.open()
	status, err := s.run.Follow(ctx, client.Watcher{Stdout: &s.stdout, Stderr: &s.stderr, Event: func(data event.Data, status client.Status) {
		s.latest.Store(&status)
		if _, queued := data.(event.RunQueued); queued {
			stopExplaining() // The step says why.
		}
		if s.json {
			s.narrate(data, status) // for its warnings
		}
		if step, told := story.add(data, status); told {
			page.step(step)
		}
		if box, ok := data.(event.BoxStarting); ok && box.Attempt == 1 {
			page.warn(box.Rung)
		}
	}})
	return status, story, err
}
