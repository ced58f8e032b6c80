package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Export, verify and follow the record", a.exportCommand(), a.verifyCommand(), a.tailCommand(), a.ignoredCommand())
}

func (a *app) exportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "export RUN", Short: "Print a run's chain, one entry a line and the seal last"}
	return a.onRun(cmd, func(ctx context.Context, run subject) error {
		out := stdout(plainText)
		status, err := run.Export(ctx, out)
		if err == nil && !status.AuditVerified {
			a.note("run %s has not ended, so its chain has no seal yet and will not verify", status.RunID)
		}
		return errors.Join(err, out.Close())
	})
}

func (a *app) verifyCommand() *cobra.Command {
	var log string
	cmd := a.onRun(&cobra.Command{
		Use: "verify [RUN | --log FILE]", Short: "Check that a chain is whole and sealed", Args: cobra.MaximumNArgs(1),
		Long: `Check that a chain is whole and sealed; exit 8 if it is not. With RUN, the
chains of its children and tool calls are checked against it too.

Anyone can make a chain that is whole. It is authenticated only if its seal is
by the key given with --key, or by the auditor of this Bailey home.`,
	}, func(ctx context.Context, run subject) error { return a.verified(run.Verify(ctx)) })
	cmd.Flags().StringVar(&log, "log", "", "exported `file` to check, or - for stdin; needs no daemon")
	onBus := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case (log == "") == (len(args) == 0):
			return problem.Invalid("bad_usage", "verify takes either a run or --log").Fix("for example: bailey audit verify last")
		case log == "":
			return onBus(cmd, args)
		default:
			return a.verified(a.verifyLog(log))
		}
	}
	return cmd
}

func (a *app) verifyLog(path string) (client.Verification, error) {
	options, err := a.options()
	if err != nil {
		return client.Verification{}, err
	}
	log := os.Stdin
	if path != "-" {
		if log, err = os.Open(path); err != nil {
			return client.Verification{}, problem.Missing("log_not_found", "%v", err).Fix("`bailey audit export RUN > FILE` writes a log")
		}
		defer log.Close()
	}
	return client.VerifyLog(log, options)
}

func (a *app) verified(v client.Verification, err error) error {
	if err != nil {
		return err
	}
	return result(&a.printer, struct {
		Verified bool `json:"audit_verified"`
		client.Verification
	}{true, v}, func(w io.Writer) {
		verdict := "verified"
		if !v.Authenticated {
			verdict = "whole but unauthenticated"
		}
		fmt.Fprintf(w, "%s: run %s, %s, head %s\nsealed by %s\n",
			verdict, printable.Line(string(v.RunID)), plural(v.Entries, "entry", "entries"), v.Head.Short(), v.Signer)
		if v.Verified > 0 {
			fmt.Fprintf(w, "%s below it: each is sealed, with the head that its parent recorded\n", plural(v.Verified, "chain", "chains"))
		}
		if v.Unlinked > 0 {
			fmt.Fprintf(w, "not checked: %s whose parent ended without recording a head\n", plural(v.Unlinked, "child", "children"))
		}
		if !v.Authenticated {
			fmt.Fprintln(w, "anyone could have made that key; pass the auditor's with --key to know who did")
		}
	})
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
