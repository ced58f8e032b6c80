package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	gates "github.com/bailey-runtime/bailey/internal/capsule"
	"github.com/bailey-runtime/bailey/schemas/capsule"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func (a *app) capsuleCommand() *cobra.Command {
	return group("capsule", "Sign packages, and run them with no more than they need",
		a.keygenCommand(), a.signCommand(), a.verifyContractCommand(), a.installCommand())
}

func (a *app) keygenCommand() *cobra.Command {
	var keyFile, ringFile string
	cmd := &cobra.Command{
		Use: "keygen [--out FILE] [--trusted-keys FILE]", Short: "Make a signing key, and print its public half", Args: cobra.NoArgs,
		Example: "  bailey capsule keygen --out acme.key --trusted-keys keyring.json",
	}
	cmd.Flags().StringVar(&keyFile, "out", "capsule.key", "new `file` for the secret key")
	cmd.Flags().StringVar(&ringFile, "trusted-keys", "", "add the public key to this keyring `file`, which is made if need be")
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		var ring capsule.Keyring
		if ringFile != "" {
			if ring, err = client.ReadKeyring(ringFile); problem.Is(err, client.CapsuleFileMissing) {
				err = nil
			}
			if err = errors.Join(err, spares("trusted-keys", ringFile, keyFile)); err != nil {
				return err
			}
		}
		key, err := client.NewSigningKey(keyFile)
		if err != nil {
			return err
		}
		if ring.Trusted = append(ring.Trusted, key.Signer()); ringFile != "" {
			if err := replaceFile(ringFile, ring.File()); err != nil {
				return fmt.Errorf("the key %s is in %s, but not in the keyring: %w", key.Signer(), keyFile, err)
			}
		}
		a.chat("wrote the secret key to %s; keep it private, and give consumers the public key", keyFile)
		return result(&a.printer, struct {
			PublicKey manifest.Signer `json:"public_key"`
			KeyFile   string          `json:"key_file"`
		}{key.Signer(), keyFile}, func(w io.Writer) { fmt.Fprintln(w, key.Signer()) })
	}
	return cmd
}

// terms are what sign and verify say of a contract.
type terms struct {
	Artifact    string          `json:"artifact"`
	ContentHash digest.Digest   `json:"content_hash"`
	ContractID  digest.Digest   `json:"contract_id"`
	Signer      manifest.Signer `json:"signer"`
	Requires    string          `json:"requires"`
	Egress      []egress.Entry  `json:"egress"`
}

func termsOf(s capsule.Signed) terms {
	c := s.Contract
	return terms{c.Artifact.String(), c.Artifact.ContentHash.Digest(), c.ID(), s.Signer, c.Requires.String(), c.Egress}
}

func (t terms) print(w io.Writer, verb, grant string) {
	hosts := []string{}
	for _, entry := range t.Egress {
		hosts = append(hosts, entry.String())
	}
	if len(hosts) == 0 {
		hosts = append(hosts, "(no list)")
	}
	fmt.Fprintf(w, "%s %s\n  signer    %s\n  archive   %s\n  contract  %s\n  %-9s %s\n  egress    %s\n",
		verb, t.Artifact, t.Signer, t.ContentHash, t.ContractID, grant, t.Requires, strings.Join(hosts, ", "))
}

func (a *app) verifyContractCommand() *cobra.Command {
	var contract, archive, ringFile string
	cmd := &cobra.Command{
		Use: "verify --contract FILE [--trusted-keys FILE] [--artifact FILE]", Short: "Check a contract's signature, and show what it needs", Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&contract, "contract", "", "the signed contract's `file`")
	cmd.Flags().StringVar(&ringFile, "trusted-keys", "", "also check that the signer is in this keyring `file`")
	cmd.Flags().StringVar(&archive, "artifact", "", "also check that this `file` is the contract's archive")
	cobra.CheckErr(cmd.MarkFlagRequired("contract"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// An empty value, as from an unset variable, must not pass for a check that was not asked for.
		trust, bytes := cmd.Flags().Changed("trusted-keys"), cmd.Flags().Changed("artifact")
		signed, err := client.VerifyContract(contract)
		if err == nil && trust {
			var ring capsule.Keyring
			if ring, err = client.ReadKeyring(ringFile); err == nil {
				err = gates.Trusted(signed, ring.Trusted)
			}
		}
		if err == nil && bytes {
			var sum digest.Digest
			if sum, err = client.HashArchive(archive); err == nil {
				err = gates.Matches(signed.Contract.Artifact, sum)
			}
		}
		if err != nil {
			return err
		}
		if !trust {
			a.chat("anyone can make a key and sign; --trusted-keys checks who did")
		}
		return result(&a.printer, struct {
			Verified bool `json:"verified"`
			terms
			Trust bool `json:"signer_trust_checked"`
			Bytes bool `json:"artifact_bytes_verified"`
		}{true, termsOf(signed), trust, bytes}, func(w io.Writer) { termsOf(signed).print(w, "verified", "requires") })
	}
	return cmd
}

// spares finds out, before anything is written, that an output cannot be, or would replace one of the other files.
func spares(flag, output string, others ...string) error {
	info, _ := os.Stat(output) // nil is the same as no file
	for _, path := range others {
		other, _ := os.Stat(path)
		if output != "" && path != "" && (os.SameFile(info, other) || filepath.Clean(path) == filepath.Clean(output)) {
			return problem.Invalid("bad_usage", "--%s would overwrite %s", flag, path).Fix("name another file")
		}
	}
	return writable(flag, output)
}

// replaceFile leaves a file as it was, unless all of data has been written.
func replaceFile(path string, data []byte) error {
	mode := os.FileMode(0o644)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, mode)
	} else if err == nil {
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".bailey-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
