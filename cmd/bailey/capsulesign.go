package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/schemas/capsule"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

type signFlags struct {
	artifact, requires, key, out string
	hash, file, dir, archiveOut  string
}

func (a *app) signCommand() *cobra.Command {
	var f signFlags
	cmd := &cobra.Command{
		Use:   "sign --artifact NAME@VERSION (--artifact-dir DIR | --artifact-file FILE | --content-hash HEX) --requires MANIFEST --key FILE",
		Short: "Sign a contract that binds an archive to what it needs", Args: cobra.NoArgs,
		Example: "  bailey capsule sign --artifact pdf-tool@1.2.0 --artifact-dir pkg --requires needs.yaml --key acme.key --out pdf-tool.json",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.sign(cmd.Context(), f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.artifact, "artifact", "", "the package's `NAME@VERSION`")
	flags.StringVar(&f.dir, "artifact-dir", "", "pack this `directory` as the archive")
	flags.StringVar(&f.archiveOut, "artifact-out", "", "`file` for what --artifact-dir packs (default NAME-VERSION.tar.gz)")
	flags.StringVar(&f.file, "artifact-file", "", "the archive's `file`, a gzipped tar")
	flags.StringVar(&f.hash, "content-hash", "", "the archive's SHA-256, in `hex`")
	flags.StringVar(&f.requires, "requires", "", "manifest `file` whose grant and egress the package needs; the rest of it is not signed")
	flags.StringVar(&f.key, "key", "", "the secret key's `file`")
	flags.StringVar(&f.out, "out", "", "write the contract to this `file`, in place of stdout")
	cmd.MarkFlagsOneRequired("artifact-dir", "artifact-file", "content-hash")
	cmd.MarkFlagsMutuallyExclusive("artifact-dir", "artifact-file", "content-hash")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("artifact"), cmd.MarkFlagRequired("requires"), cmd.MarkFlagRequired("key"), cmd.MarkFlagDirname("artifact-dir")))
	return cmd
}

func (a *app) sign(ctx context.Context, f signFlags) error {
	at := strings.LastIndexByte(f.artifact, '@')
	switch {
	case at < 0:
		return problem.Invalid("bad_usage", "--artifact is %.80q", f.artifact).Fix("write NAME@VERSION, as in pdf-tool@1.2.0; the archive goes in --artifact-file")
	case f.dir == "" && f.archiveOut != "":
		return problem.Invalid("bad_usage", "--artifact-out is for what --artifact-dir packs").Fix("leave it out")
	case f.dir != "":
		f.archiveOut = cmp.Or(f.archiveOut, strings.NewReplacer("/", "-", "@", "-").Replace(strings.TrimPrefix(f.artifact, "@"))+".tar.gz")
	}
	key, err := client.ReadSigningKey(f.key)
	if err = cmp.Or(err, spares("out", f.out, f.key, f.requires, f.file, f.archiveOut), spares("artifact-out", f.archiveOut, f.key, f.requires)); err != nil {
		return err
	}
	if info, err := os.Stat(f.key); err == nil && info.Mode().IsRegular() && info.Mode()&0o044 != 0 {
		a.note("WARNING: other users can read the secret key in %s; chmod 600 it", f.key)
	}
	needs, err := readManifest(f.requires)
	if err != nil {
		return err
	}
	hash, packed, err := f.content(ctx)
	if err != nil {
		return err
	}
	signed, text, err := capsule.Sign(capsule.Contract{
		Artifact: capsule.Artifact{Name: f.artifact[:at], Version: f.artifact[at+1:], ContentHash: hash},
		Requires: needs.Grant, Egress: needs.Egress,
	}, key)
	if err == nil && packed != nil {
		if err = replaceFile(f.archiveOut, packed); err == nil {
			a.chat("packed %s into %s (%s)", f.dir, f.archiveOut, size(int64(len(packed))))
		}
	}
	if err == nil && f.out != "" {
		err = replaceFile(f.out, text)
	}
	if err == nil && f.out == "" && !a.json {
		// Not through result, which may escape what was signed.
		_, err = os.Stdout.Write(text)
	}
	if err != nil {
		return err
	}
	return result(&a.printer, struct {
		terms
		Signed    json.RawMessage `json:"signed_contract"`
		WrittenTo string          `json:"written_to,omitempty"`
		PackedTo  string          `json:"artifact_file,omitempty"`
	}{termsOf(signed), text, f.out, f.archiveOut}, func(w io.Writer) {
		if f.out != "" {
			termsOf(signed).print(w, "signed", "requires")
		}
	})
}

// content returns the archive too, if it had to be packed.
func (f signFlags) content(ctx context.Context) (_ capsule.ContentHash, packed []byte, err error) {
	var sum digest.Digest
	switch {
	case f.dir != "":
		packed, err = client.PackArchive(ctx, f.dir, f.key, f.out, f.archiveOut)
		sum = digest.Of(packed)
	case f.file != "":
		sum, err = client.HashArchive(f.file)
	default:
		return capsule.ContentHash(strings.ToLower(strings.TrimPrefix(f.hash, "sha256:"))), nil, nil
	}
	return capsule.ContentHash(sum.String()), packed, err
}
