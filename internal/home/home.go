// Package home is the layout of BAILEY_HOME, and the careful ways of writing in it.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Dir is the absolute path of a Bailey home.
type Dir string

// Find returns the home at path, or else at $BAILEY_HOME, or else in the
// user's state directory. It creates nothing.
func Find(path string) (Dir, error) {
	if path == "" {
		path = os.Getenv("BAILEY_HOME")
	}
	if state := os.Getenv("XDG_STATE_HOME"); path == "" && filepath.IsAbs(state) {
		path = filepath.Join(state, "bailey")
	}
	if path == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", problem.Invalid("no_home", "there is nowhere to keep Bailey's state: %v", err).Fix("set BAILEY_HOME to a directory")
		}
		path = filepath.Join(user, ".local", "state", "bailey")
	}
	path, err := filepath.Abs(path)
	return Dir(path), err
}

// Prepare creates the home, and makes sure that it is the user's alone: it
// holds the signing keys, and its socket runs programs.
func (d Dir) Prepare() error {
	unusable := func(err error) error {
		return problem.Refused("bad_home", "%s cannot be Bailey's home: %v", d, err).
			Fix("set BAILEY_HOME to a directory of your own, used for nothing else")
	}
	mode, err := ownDir(string(d))
	if err != nil {
		return unusable(err)
	}
	if mode.Perm()&0o022 != 0 {
		if err := os.Chmod(string(d), mode.Perm()&^0o022); err != nil {
			return unusable(err)
		}
	}
	return nil
}

// ownDir creates a directory, or returns why the one that is there is not the user's own.
func ownDir(path string) (fs.FileMode, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return 0, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
		return 0, fmt.Errorf("it belongs to user %d", stat.Uid)
	}
	if info.Mode()&fs.ModeSticky != 0 {
		return 0, errors.New("it is shared between users")
	}
	return info.Mode(), nil
}

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Keys holds the services' signing keys.
func (d Dir) Keys() string { return d.path("keys") }

// Ceilings holds a manifest for each tenant that has a ceiling.
func (d Dir) Ceilings() string { return d.path("ceilings") }

// Secrets is the secret store.
func (d Dir) Secrets() string { return d.path("secrets") }

// Commands holds the operator's mediated commands.
func (d Dir) Commands() string { return d.path("commands") }

// Prices is the operator's price file.
func (d Dir) Prices() string { return d.path("prices.yaml") }

// Store holds the embedded server's streams.
func (d Dir) Store() string { return d.path("store") }

// Hosts holds a directory for each perimeter, with its boxes.
func (d Dir) Hosts() string { return d.path("hosts") }

// Ballast is space that is given up when the disk is full, so that gc can run.
func (d Dir) Ballast() string { return d.path("ballast") }

// ClientCreds is the credential for `serve all --listen`.
func (d Dir) ClientCreds() string { return d.path("client.nk") }

// DaemonLock is held by the daemon for as long as it lives, and names its
// process. A daemon that leaves no run open empties it.
func (d Dir) DaemonLock() string { return d.path("daemon.lock") }

// StartLock is held by the client that is starting a daemon.
func (d Dir) StartLock() string { return d.path("start.lock") }

// DaemonLog is where an on-demand daemon logs.
func (d Dir) DaemonLog() string { return d.path("daemon.log") }

// Socket is where the daemon listens.
func (d Dir) Socket() string { return d.path("bailey.sock") }
