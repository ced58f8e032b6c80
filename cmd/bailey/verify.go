package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func (a *app) verifyCommand() *cobra.Command {
	var log, proofKey string
	var all bool
	cmd := a.onRun(&cobra.Command{
		Use: "verify [RUN | --log FILE | --all [--log FILE]]", Short: "Check a chain, an export or the whole log", Args: cobra.MaximumNArgs(1),
		Long: `Check that a chain is whole and sealed; exit 8 if it is not. With RUN, the
chains of its children and tool calls are checked against it too, and the log
against the head that you last saw of it.

Anyone can make a chain that is whole. It is authenticated only if its seal is
by the key given with --key, or by the auditor of this Bailey home.

--all checks every chain, every head and the tree, and with --log also that the
file's checkpoint is part of this log. --log also reads a log of lex-os's, which
is unsigned: see docs/siem.md.`,
		Example: `  bailey audit verify last
  bailey audit verify --log run.ndjson --key KEY
  bailey audit verify --all`,
	}, a.verifyRun)
	cmd.Flags().StringVar(&log, "log", "", "exported `file` to check, or - for stdin; needs no daemon")
	cmd.Flags().BoolVar(&all, "all", false, "check the whole log, of every tenant")
	cmd.Flags().StringVar(&proofKey, "proof-key", "", "with --log, require a proof whose checkpoint this auditor's `key` signed")
	oneRun := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case (log == "" && !all) == (len(args) == 0):
			return problem.Invalid("bad_usage", "verify takes either a run, or --log or --all").Fix("for example: bailey audit verify last")
		case cmd.Flags().Changed("proof-key") && (log == "" || all || proofKey == ""):
			return problem.Invalid("bad_usage", "--proof-key takes a key, and goes with --log alone").Fix("for example: bailey audit verify --log FILE --key KEY --proof-key KEY")
		case len(args) == 1:
			return oneRun(cmd, args)
		}
		var export io.Reader
		if log == "-" {
			export = os.Stdin
		} else if log != "" {
			file, err := os.Open(log)
			if err != nil {
				return problem.Missing("log_not_found", "%v", err).Fix("`bailey audit export RUN > FILE` writes a log")
			}
			defer file.Close()
			export = file
		}
		if !all {
			return a.verifyLog(bufio.NewReader(export), proofKey)
		}
		return a.connected(func(ctx context.Context, c *client.Client, _ []string) error { return a.verifyAll(ctx, c, export) })(cmd, args)
	}
	return cmd
}

func (a *app) verifyRun(ctx context.Context, run subject) error {
	v, err := run.Verify(ctx)
	if err == nil {
		err = a.checkLog(run.client.CheckLog(ctx))
	}
	if err != nil {
		return err
	}
	return a.verified(v, "")
}

func (a *app) verifyLog(log *bufio.Reader, proofKey string) error {
	options, err := a.options()
	if err != nil {
		return err
	}
	var key trust.PublicKey
	if proofKey != "" {
		if err := key.UnmarshalText([]byte(proofKey)); err != nil {
			return problem.Invalid("bad_usage", "--proof-key: %v", err).Fix("`bailey doctor` shows the auditor's key")
		}
	}
	if client.IsLexOSLog(log) {
		if proofKey != "" {
			options.Key = &key // which no such log can satisfy
		}
		return a.verifyLexOS(log, options)
	}
	v, err := client.VerifyLog(log, options)
	if err == nil && proofKey != "" {
		err = v.ProvedBy(key)
	}
	if err != nil {
		return err
	}
	return a.verified(v, describeProof(v))
}

func describeProof(v client.Verification) string {
	p := v.Proof
	if p == nil {
		return "no proof: nothing shows that this run is in a log\n"
	}
	text := fmt.Sprintf("the seal is line %d of %d in the log %s\n", p.Index+1, p.Size, printable.Line(string(p.Origin)))
	if !p.Authenticated && p.Signer != v.Signer {
		text += fmt.Sprintf("that proof is unauthenticated: it is by another key, %s; if that auditor took over, pass it with --proof-key\n", p.Signer)
	}
	return text
}

func verdictOf(authenticated bool) string {
	if authenticated {
		return "verified"
	}
	return "whole but unauthenticated"
}

const passTheKey = "anyone could have made that key; pass the auditor's with --key to know who did"

func (a *app) verified(v client.Verification, proof string) error {
	return result(&a.printer, struct {
		Verified bool `json:"audit_verified"`
		client.Verification
	}{true, v}, func(w io.Writer) {
		fmt.Fprintf(w, "%s: run %s, %s, head %s\nsealed by %s\n",
			verdictOf(v.Authenticated), printable.Line(string(v.RunID)), plural(v.Entries, "entry", "entries"), v.Head.Short(), v.Signer)
		if !v.Authenticated {
			fmt.Fprintln(w, passTheKey)
		}
		fmt.Fprint(w, proof)
		if v.Verified > 0 {
			fmt.Fprintf(w, "%s below it: each is sealed, with the head that its parent recorded\n", plural(v.Verified, "chain", "chains"))
		}
		if v.Unlinked > 0 {
			fmt.Fprintf(w, "not checked: %s whose parent ended without recording a head\n", plural(v.Unlinked, "child", "children"))
		}
	})
}

func (a *app) verifyAll(ctx context.Context, c *client.Client, export io.Reader) error {
	s, err := c.VerifyAll(ctx, export)
	if problem.Is(err, client.HeadNotKept) {
		err = a.checkLog(err)
	}
	if err != nil {
		return err
	}
	return result(&a.printer, struct {
		Verified bool `json:"audit_verified"`
		client.LogSummary
	}{true, s}, func(w io.Writer) {
		fmt.Fprintf(w, "%s: the log %s\n%s, root %s; %s; %s sealed, %d open\n", verdictOf(s.Authenticated), s.Origin,
			plural(s.Size, "line", "lines"), s.Root.Short(), plural(s.Heads, "head", "heads"), plural(s.Sealed, "run", "runs"), s.Open)
		if !s.Authenticated {
			fmt.Fprintln(w, passTheKey)
		}
		if s.Unsigned > 0 {
			fmt.Fprintf(w, "no head covers the last %s yet\n", plural(s.Unsigned, "line", "lines"))
		}
		if s.Contains != "" {
			fmt.Fprintf(w, "the file's checkpoint is part of this log, and holds the seal of run %s\n", printable.Line(string(s.Contains)))
		}
	})
}
