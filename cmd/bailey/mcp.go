package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/cmd/bailey/internal/mcpserver"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func (a *app) mcpCommand() *cobra.Command {
	f := runFlags{idle: true, detach: true}
	cmd := &cobra.Command{
		Use:   "mcp [flags]",
		Short: "Serve a box to an MCP client, on stdin and stdout",
		Long: `Open a box, and give a Model Context Protocol client tools to run commands and
move files in it. No tool can widen the manifest. The box ends with the
connection, and its changes then wait for "bailey diff" and "bailey apply".`,
		Example: `  bailey mcp --manifest box.yaml --workspace .
  bailey mcp --workspace . --preset npm --timeout 8h`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.mcp(cmd.Context(), f) },
	}
	f.manifest.register(a, cmd)
	f.registerContents(cmd)
	return cmd
}

func (a *app) mcp(ctx context.Context, f runFlags) error {
	if a.json {
		a.json = false
		return problem.Invalid("bad_usage", "stdout is the protocol's, and --output json would write to it").Fix("leave out --output")
	}
	job, err := f.job(nil)
	if err != nil {
		return err
	}
	job.Tethered = true
	// A client that has left may have closed stderr too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	connected, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	c, err := a.connect(connected, true)
	if err != nil {
		return err
	}
	defer c.Close()
	run, err := a.submit(connected, c, f, job)
	if err != nil {
		return err
	}
	s := a.newSession(c, run)
	s.glanced = s.glance(ctx)
	defer s.explainWaiting(ctx)()
	// The second signal is fatal, and leaves the run to its tether.
	context.AfterFunc(connected, stop)
	status, err := mcpserver.Serve(connected, mcpserver.Config{Client: c, Run: run, In: os.Stdin, Out: os.Stdout, Narrate: s.narrate})
	if err != nil {
		return s.lost(status, err)
	}
	if !status.Refused {
		a.note("run %s has ended", status.RunID)
	}
	if status.Outcome == event.Stopped {
		status.Problem = nil
		defer func() { a.status = 0 }()
	}
	return s.conclude(ctx, status)
}
