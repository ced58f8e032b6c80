package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	gates "github.com/bailey-runtime/bailey/internal/capsule"
	"github.com/bailey-runtime/bailey/schemas/capsule"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The reasons for which a publisher's key is not written, or not packed.
const (
	KeyNotWritten problem.Reason = "key_not_written"
	KeyInArchive  problem.Reason = "key_in_archive"
)

// NewSigningKey makes a key for capsule.Sign, in a new file that only its owner can read.
func NewSigningKey(path string) (key capsule.SecretKey, err error) {
	_, _ = rand.Read(key[:]) // it never fails
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return key, problem.Refused(KeyNotWritten, "%s exists, and a key overwrites nothing", path).Fix("name another file with --out")
	}
	if err == nil {
		_, err = file.Write(key.File())
		if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
			_ = os.Remove(path) // half a key is of no use
		}
	}
	if err != nil {
		return key, problem.Invalid(KeyNotWritten, "cannot write the key: %v", err).Fix("name a file in a directory that exists and that you may write")
	}
	return key, nil
}

// ReadSigningKey reads what NewSigningKey wrote.
func ReadSigningKey(path string) (capsule.SecretKey, error) {
	if _, err := capsule.ParseSecretKey([]byte(path)); err == nil {
		return capsule.SecretKey{}, problem.Invalid(capsule.ReasonBadKey, "the key itself was given in place of its file").
			Fix("save it in a file that only you can read, and name that; a command line is seen by other users, and stays in the shell's history")
	}
	return parseFile("key", path, capsule.ParseSecretKey)
}

// ReadKeyring reads a list of trusted signers, for Trust.
func ReadKeyring(path string) (capsule.Keyring, error) {
	return parseFile("keyring", path, capsule.ParseKeyring)
}

// Trust gives a manifest the keyring's signers. If it lists some itself, only those in both are left.
func Trust(m manifest.Manifest, ring capsule.Keyring) manifest.Manifest {
	own := m.Signers
	m.Signers = nil
	for _, signer := range ring.Trusted {
		if (len(own) == 0 || slices.Contains(own, signer)) && !slices.Contains(m.Signers, signer) {
			m.Signers = append(m.Signers, signer)
		}
	}
	return m
}

// VerifyContract reads a signed contract and checks its signature, with no daemon.
func VerifyContract(path string) (capsule.Signed, error) {
	return parseFile("contract", path, capsule.Verify)
}

func parseFile[T any](what, path string, parse func([]byte) (T, error)) (parsed T, err error) {
	data, err := readSmall(what, path)
	if err != nil {
		return parsed, err
	}
	if parsed, err = parse(data); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return parsed, err
}

// HashArchive returns what a contract's content_hash is for an archive.
func HashArchive(path string) (digest.Digest, error) {
	file, _, err := openFile("archive", path)
	if err != nil {
		return digest.Digest{}, err
	}
	defer file.Close()
	return gates.Hash(file)
}

// PackArchive returns a directory as an archive, the same bytes for the same
// files. It leaves out .git and the files named by omit, such as an earlier
// result, and fails if the directory holds keyFile.
func PackArchive(ctx context.Context, dir, keyFile string, omit ...string) ([]byte, error) {
	is := func(path string, info fs.FileInfo) bool {
		other, err := os.Stat(path)
		return err == nil && os.SameFile(info, other)
	}
	archive, err := gates.Pack(ctx, dir, func(name string, info fs.FileInfo) (bool, error) {
		if is(keyFile, info) {
			return false, problem.Refused(KeyInArchive, "%s holds the secret key, as %s, and the archive would publish it", dir, name).
				Fix("move the key out of that directory")
		}
		return !slices.ContainsFunc(omit, func(path string) bool { return is(path, info) }), nil
	})
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, unreadable("file or directory", cmp.Or(failed.Path, dir), err)
	}
	return archive, err
}
