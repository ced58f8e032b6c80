package image

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/internal/home"
)

type lockMode int

const (
	shared    lockMode = syscall.LOCK_SH
	exclusive lockMode = syscall.LOCK_EX
)

// lockDir locks the directory at path until the file is closed, or returns home.ErrLocked.
func lockDir(path string, mode lockMode) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(dir.Fd()), int(mode)|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = home.ErrLocked
	}
	if err == nil {
		err = stillThere(dir)
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

// stillThere notices that the last holder of a lock removed or replaced the directory.
func stillThere(dir *os.File) error {
	locked, err := dir.Stat()
	if err != nil {
		return err
	}
	current, err := os.Stat(dir.Name())
	if err == nil && !os.SameFile(locked, current) {
		return home.ErrLocked
	}
	return err
}

// waitFor polls, because a process that blocks on a lock cannot be cancelled.
func waitFor(ctx context.Context, try func() (*os.File, error)) (*os.File, error) {
	for {
		if held, err := try(); !errors.Is(err, home.ErrLocked) {
			return held, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}
