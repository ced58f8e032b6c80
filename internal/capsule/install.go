package capsule

import (
	"context"
	"crypto/sha256"
	"io"

	"github.com/bailey-runtime/bailey/internal/tree"
	contract "github.com/bailey-runtime/bailey/schemas/capsule"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Install takes c through the gates in their order: signature, trusted signer,
// archive hash, narrowing and unpacking. Nothing parses an archive before a
// trusted signer is known to have signed it. The archive is read from src, and
// its tree goes to sink. The manifest is Confine's.
func Install(ctx context.Context, src tree.Source, sink tree.Sink, c event.Capsule, giver manifest.Manifest) (event.Installed, manifest.Manifest, error) {
	archive := func() io.Reader { return tree.NewReader(ctx, src, tree.Content(c.Archive)) }
	signed, err := authenticate(c, giver)
	if err == nil {
		err = matches(signed.Contract.Artifact, archive(), c.Archive.Size)
	}
	if err != nil {
		return event.Installed{}, manifest.Manifest{}, err
	}
	effective, err := narrow(signed.Contract, giver)
	if err != nil {
		return event.Installed{}, manifest.Manifest{}, err
	}
	files, err := unpack(ctx, archive(), sink)
	if err != nil {
		return event.Installed{}, manifest.Manifest{}, err
	}
	artifact := signed.Contract.Artifact
	return event.Installed{
		Name: artifact.Name, Version: artifact.Version, Signer: signed.Signer,
		ContractID: signed.Contract.ID(), ContentHash: artifact.ContentHash.Digest(), Files: files,
	}, effective, nil
}

func matches(artifact contract.Artifact, archive io.Reader, size int64) error {
	if size > MaxArchiveSize {
		return archiveTooLarge()
	}
	sum, err := Hash(archive)
	if err != nil {
		return err
	}
	return Matches(artifact, sum)
}

// Hash returns the content hash of an archive that is within the limit.
func Hash(archive io.Reader) (digest.Digest, error) {
	hash := sha256.New()
	size, err := io.Copy(hash, io.LimitReader(archive, MaxArchiveSize+1))
	if size > MaxArchiveSize {
		err = archiveTooLarge()
	}
	return digest.Digest(hash.Sum(nil)), err
}

// Matches fails unless sum is that of the artifact's archive.
func Matches(artifact contract.Artifact, sum digest.Digest) error {
	if want := artifact.ContentHash.Digest(); sum != want {
		return problem.Refused(ReasonSwapped, "the archive is not that of %s: its SHA-256 is %s, and the contract's is %s", artifact, sum, want).
			Fix("get the archive that goes with this contract from its publisher")
	}
	return nil
}

func archiveTooLarge() error {
	return tooLarge("the archive is over the limit of %s", manifest.Bytes(MaxArchiveSize))
}
