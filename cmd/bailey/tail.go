package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
)

func (a *app) tailCommand() *cobra.Command {
	var past bool
	cmd := a.onRun(&cobra.Command{
		Use: "tail [RUN]", Short: "Follow one run's chain to its seal, or every run's from now on", Args: cobra.MaximumNArgs(1),
	}, func(ctx context.Context, run subject) error { return run.Tail(ctx, stdout(plainText)) })
	cmd.Flags().BoolVar(&past, "from-start", false, "with no run, begin with the oldest entry")
	oneRun := cmd.RunE
	everyRun := a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
		return c.Tail(ctx, stdout(plainText), past)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			return oneRun(cmd, args)
		}
		return everyRun(cmd, args)
	}
	return cmd
}
