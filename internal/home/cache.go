package home

import (
	"os"
	"path/filepath"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Cache returns the user's directory for what is slow to make and safe to
// lose: $BAILEY_CACHE, or else bailey in the user's cache directory. It creates
// the directory, and makes sure that it is the user's alone.
func Cache() (string, error) {
	path, err := cachePath()
	if err == nil {
		err = prepareCache(path)
	}
	if err != nil {
		return "", problem.Refused("bad_cache", "Bailey has no usable cache: %v", err).
			Fix("set BAILEY_CACHE to a directory of your own, used for nothing else")
	}
	return path, nil
}

func cachePath() (string, error) {
	if path := os.Getenv("BAILEY_CACHE"); path != "" {
		return filepath.Abs(path)
	}
	if base := os.Getenv("XDG_CACHE_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "bailey"), nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Abs(filepath.Join(user, ".cache", "bailey"))
}

// prepareCache closes the cache to others: boxes boot from what is in it.
func prepareCache(path string) error {
	mode, err := ownDir(path)
	if err != nil {
		return &os.PathError{Op: "preparing", Path: path, Err: err}
	}
	if mode.Perm() == 0o700 {
		return nil
	}
	return os.Chmod(path, 0o700)
}
