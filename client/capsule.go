package client

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	gates "github.com/bailey-runtime/bailey/internal/capsule"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/capsule"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The reasons for which a capsule's contract, archive, keyring or key cannot be read.
const (
	CapsuleFileMissing    problem.Reason = "capsule_file_missing"
	CapsuleFileUnreadable problem.Reason = "capsule_file_unreadable"
)

// Capsule is a signed package on this machine.
type Capsule struct {
	// Contract and Archive are the paths of its files.
	Contract, Archive string
	// Entry is a path in the archive, and src/main.lex if it is empty.
	Entry string
	// Args follow the entry point. For a Lex program they are [FN [JSON-ARG...]] [-- WORD...].
	Args []string
	// InstallOnly ends the run once the capsule has passed the gates.
	InstallOnly bool
}

// call is the part of the request that needs no file.
func (c Capsule) call() *event.Capsule {
	return &event.Capsule{Entry: c.Entry, Args: c.Args, InstallOnly: c.InstallOnly}
}

// capsule is the job's own, without its files unless those are an earlier run's. It may be nil.
func (job Job) capsule() *event.Capsule {
	switch {
	case job.Capsule != nil:
		return job.Capsule.call()
	case job.From != nil && job.Verbatim && len(job.Argv) == 0 && job.Lex == nil && !job.Idle:
		return job.From.Run.Request.Program.Capsule
	}
	return nil
}

// upload reads the contract, and puts the archive into a sink that the caller
// flushes. To judge either is left to the checker, on the record.
func (c Capsule) upload(ctx context.Context, sink tree.Sink) (*event.Capsule, error) {
	contract, err := readSmall("contract", c.Contract)
	if err != nil {
		return nil, err
	}
	archive, size, err := openFile("archive", c.Archive)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	sent := c.call()
	sent.Contract, sent.Archive.Size = capsule.Text(contract), size
	if size > gates.MaxArchiveSize {
		return sent, nil // its size is all that the checker will read
	}
	stored, err := tree.Write(ctx, sink, io.LimitReader(archive, gates.MaxArchiveSize+1))
	sent.Archive = event.Content(stored)
	return sent, err
}

func openFile(what, path string) (_ *os.File, size int64, _ error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		err = syscall.EISDIR
	}
	var file *os.File
	if err == nil {
		file, err = os.Open(path)
	}
	if err != nil {
		return nil, 0, unreadable(what, path, err)
	}
	return file, info.Size(), nil
}

func readSmall(what, path string) ([]byte, error) {
	file, _, err := openFile(what, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, capsule.MaxFileSize+1))
	switch {
	case err != nil:
		return nil, unreadable(what, path, err)
	case len(data) > capsule.MaxFileSize:
		return nil, problem.Invalid(CapsuleFileUnreadable, "the %s %s is over the limit of %d KiB", what, path, capsule.MaxFileSize>>10).
			Fix("check that it is the right file")
	}
	return data, nil
}

func unreadable(what, path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return problem.Missing(CapsuleFileMissing, "there is no %s at %s", what, path).Fix("check the path")
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return problem.Invalid(CapsuleFileUnreadable, "cannot read the %s %s: %v", what, path, err).Fix("name a file that you may read")
}
