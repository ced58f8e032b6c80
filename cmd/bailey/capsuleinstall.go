package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// installFlags are what install adds to the flags of a run.
type installFlags struct {
	client.Capsule
	keyring string
	run     bool
}

func (a *app) installCommand() *cobra.Command {
	var install installFlags
	f := runFlags{manifest: manifestFlags{app: a}, install: &install}
	cmd := &cobra.Command{
		Use:   "install --consumer MANIFEST --contract FILE --artifact FILE --trusted-keys FILE [--run [-- ARG...]]",
		Short: "Take a capsule through the checker's gates, and with --run run it",
		Long: `Have the checker judge a capsule, on the record: its signature, its signer, its
archive's hash, whether the consumer's manifest gives all that it needs, and
its program if that is in Lex. One that needs more is refused, never clipped.

With --run it then runs as under "bailey run", with its contract's grant and
egress and the consumer's other limits. ARGs follow the entry point; for Lex
they are FN [JSON-ARG...] [-- WORD...].`,
		Example: `  bailey capsule install --consumer finance.yaml --trusted-keys keyring.json \
    --contract pdf-tool.json --artifact pdf-tool-1.2.0.tar.gz --run --entrypoint bin/extract -- report.pdf`,
		RunE: func(cmd *cobra.Command, args []string) error {
			install.Args, install.InstallOnly = args, !install.run
			for _, name := range []string{"workspace", "env", "detach"} {
				if cmd.Flags().Changed(name) && !install.run {
					return problem.Invalid("bad_usage", "--%s is for a capsule that runs", name).Fix("add --run")
				}
			}
			switch {
			case len(args) > 0 && (!install.run || cmd.ArgsLenAtDash() != 0):
				return problem.Invalid("bad_usage", "the argument %.80q belongs to no flag", args[0]).Fix("give the program's arguments after --run --")
			case f.manifest.path == "":
				return problem.Invalid("bad_usage", "--consumer is empty").Fix("name the manifest that says the most that the capsule may have")
			}
			return a.run(cmd.Context(), f, nil)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.manifest.path, "consumer", "", "manifest `file` with the most that the capsule may have")
	flags.StringVar(&install.Contract, "contract", "", "the signed contract's `file`")
	flags.StringVar(&install.Archive, "artifact", "", "the archive's `file`")
	flags.StringVar(&install.keyring, "trusted-keys", "", "keyring `file`; if the consumer lists signers, a key must be in both")
	flags.StringVar(&install.Entry, "entrypoint", "", "`path` in the archive of the program (default "+event.DefaultEntry+")")
	flags.BoolVar(&install.run, "run", false, "run the capsule once it has passed")
	f.manifest.registerLadder(cmd)
	f.registerSession(cmd)
	cobra.CheckErr(errors.Join(
		cmd.MarkFlagRequired("consumer"), cmd.MarkFlagRequired("contract"), cmd.MarkFlagRequired("artifact"), cmd.MarkFlagRequired("trusted-keys"),
	))
	return cmd
}

// complete judges neither contract nor archive, so that whatever is wrong with them goes on the record.
func (f installFlags) complete(job *client.Job) error {
	ring, err := client.ReadKeyring(f.keyring)
	job.Capsule, job.Manifest = &f.Capsule, client.Trust(job.Manifest, ring)
	if f.InstallOnly {
		job.Stdin, job.Attach = nil, false
	}
	return err
}

// hostNeeds is what a job asks of a host: for a capsule, less than its consumer gives.
func hostNeeds(job client.Job) manifest.Manifest {
	m := job.Manifest
	if job.Capsule == nil {
		return m
	}
	signed, _ := client.VerifyContract(job.Capsule.Contract) // the checker will say what is wrong with it
	return manifest.Manifest{
		Grant: signed.Contract.Requires, Egress: signed.Contract.Egress,
		Floor: m.EffectiveFloor(), Rung: m.Rung, Resources: m.Resources, Image: m.Image, Mounts: m.Mounts, Labels: m.Labels,
	}
}

// installed concludes a run that was to have no box.
func (s *session) installed(status client.Status) error {
	got := status.Installation()
	if !got.Installed {
		return problem.Failed("interrupted", "run %s was stopped before the checker answered", status.RunID).Fix("run the command again")
	}
	s.chat("run %s; %s", status.RunID, describeAudit(status))
	return result(&s.printer, report{Status: status, Installation: got}, func(w io.Writer) {
		terms{got.Artifact, got.ContentHash, got.ContractID, got.Signer, got.EffectiveGrant, got.EffectiveEgress}.print(w, "installed", "grant")
		fmt.Fprintf(w, "  floor     %s\n  checked   %s\n", got.Floor, describeCheck(status))
	})
}

// describeCapsule ends the first line of a capsule's run.
func describeCapsule(s client.Status) string {
	if s.Capsule == nil {
		return ""
	}
	return " capsule=" + printable.Shell(s.Installation().Artifact)
}
