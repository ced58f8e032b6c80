package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
)

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Export, verify and follow the record", a.exportCommand(), a.verifyCommand(), a.witnessCommand(), a.tailCommand(), a.ignoredCommand())
}

func (a *app) exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export RUN", Short: "Print a run's chain, one entry a line, and last the seal with its proof",
		Example: "  bailey audit export last > run.ndjson",
	}
	return a.onRun(cmd, func(ctx context.Context, run subject) error {
		out := stdout(plainText)
		if err := cmp.Or(a.export(ctx, run.Run, out), out.Close()); err != nil {
			return err
		}
		return a.checkLog(run.client.CheckLog(ctx))
	})
}

func (a *app) export(ctx context.Context, run *client.Run, to io.Writer) error {
	exported, err := run.Export(ctx, to)
	switch {
	case err != nil:
	case !exported.AuditVerified:
		a.note("run %s has not ended, so its chain has no seal yet and will not verify", exported.RunID)
	case !exported.Proved:
		a.note("the seal has no proof yet that it is in the log; export run %s again while an auditor is running", exported.RunID)
	}
	return err
}

func (a *app) ignoredCommand() *cobra.Command {
	return &cobra.Command{
		Use: "ignored", Short: "List the messages that were set aside, and why", Args: cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			notes, err := c.Ignored(ctx)
			if err != nil {
				return err
			}
			return result(&a.printer, struct {
				Messages []event.MessageIgnored `json:"messages"`
			}{notes}, func(w io.Writer) {
				for _, note := range notes {
					fmt.Fprintln(w, note.Time.Local().Format(time.DateTime), printable.Line(note.Message.Subject+": "+note.Reason))
				}
			})
		}),
	}
}
