// Package client submits runs to Bailey, follows them, and verifies their
// records. The bailey command is built on it.
//
// Errors that a user can act on are, or wrap, a *problem.Problem.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/daemon"
	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/keys"
	"github.com/bailey-runtime/bailey/internal/version"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Options say which Bailey to talk to. The zero value is the user's own
// daemon, started if need be.
type Options struct {
	// Server is the URL of a NATS server on which Bailey's services run.
	Server string
	// Creds is the path of an NKey seed or a NATS credentials file for Server.
	Creds string
	// Key, if set, is the auditor's public key. Nothing signed by another is believed.
	Key *trust.PublicKey
	// Tenant is event.LocalTenant if empty.
	Tenant event.Tenant
	// Home overrides $BAILEY_HOME.
	Home string
	// Executable is the bailey binary that starts the daemon. If empty, it is
	// looked up on PATH.
	Executable string
	// NoStart makes Connect fail with ErrNoDaemon rather than start a daemon.
	NoStart bool
}

// ErrNoDaemon means that no daemon is running, and Options.NoStart is set.
var ErrNoDaemon = daemon.ErrNotRunning

// Client is a connection to Bailey. It is safe for concurrent use.
type Client struct {
	bus    *bus.Bus
	tenant event.Tenant
	home   home.Dir
	blobs  *blob.Store
	keys   trust.Keyring
	// pinned is true if the auditor's key came from anywhere but the bus.
	pinned bool
	// daemon and reserve are set for the local daemon only.
	daemon  *daemon.Conn
	reserve *diskspace.Reserve
}

// Connect reaches Bailey. ctx bounds only the connecting.
func Connect(ctx context.Context, options Options) (*Client, error) {
	c := &Client{tenant: options.Tenant}
	if c.tenant == "" {
		c.tenant = event.LocalTenant
	}
	err := c.tenant.Validate()
	if err != nil {
		return nil, err
	}
	// A server needs no home; one is only a place to look for its keys.
	if c.home, err = home.Find(options.Home); err != nil && options.Server == "" {
		return nil, err
	}
	if options.Server == "" {
		err = c.connectDaemon(ctx, options)
	} else {
		c.bus, err = bus.ConnectServer(options.Server, options.Creds)
	}
	if err != nil {
		return nil, err
	}
	if err := c.learnKeys(ctx, options.Key); err != nil {
		c.Close()
		return nil, err
	}
	c.blobs = blob.Open(c.bus.JS, string(c.tenant))
	return c, nil
}

func (c *Client) connectDaemon(ctx context.Context, options Options) error {
	reserve, err := diskspace.FromEnv(string(c.home))
	if err != nil {
		return err
	}
	reach := daemon.Options{Home: c.home, Executable: options.Executable}
	if reach.Executable == "" {
		reach.Executable, _ = exec.LookPath("bailey") // not needed if the daemon is up
	}
	// Only the bailey command knows the version of the daemon that it would start.
	if self, _ := os.Executable(); self == reach.Executable {
		reach.Version = version.String()
	}
	if options.NoStart {
		reach = daemon.Options{Home: c.home}
	}
	c.daemon, err = daemon.Connect(ctx, reach)
	if errors.Is(err, daemon.ErrNotRunning) && !options.NoStart {
		return problem.Missing("bailey_missing", "no daemon is running, and bailey is not on PATH to start one").
			Fix("install Bailey, or set Options.Executable")
	}
	if err != nil {
		return err
	}
	c.bus, c.reserve = c.daemon.Bus, &reserve
	return nil
}

// learnKeys prefers the keys in the home, if they are this bus's. Otherwise
// it takes the bus's word, which only a pinned key makes worth anything.
func (c *Client) learnKeys(ctx context.Context, pin *trust.PublicKey) (err error) {
	if c.home != "" {
		c.keys, err = keys.Trusted(c.home.Keys())
	}
	if err != nil && (c.daemon != nil || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	c.pinned = c.keys != nil
	if c.daemon == nil {
		announced, signer, err := c.announcedKeys(ctx)
		if err != nil {
			return err
		}
		if announced != nil && !slices.Contains(c.keys[trust.Auditor], signer) {
			c.keys, c.pinned = announced, false
			c.keys[trust.Auditor] = []trust.PublicKey{signer}
		}
	}
	if pin == nil {
		return nil
	}
	if !slices.Contains(c.keys[trust.Auditor], *pin) {
		return wrongKey(c.keys[trust.Auditor], *pin)
	}
	c.keys[trust.Auditor], c.pinned = []trust.PublicKey{*pin}, true
	return nil
}

func (c *Client) announcedKeys(ctx context.Context) (ring trust.Keyring, signer trust.PublicKey, err error) {
	// Services that were started a moment ago get time to appear.
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	err = bus.Retry(ctx, func() error {
		m, err := c.bus.Last(ctx, bus.State.Stream(), bus.State.Subject(bus.KeyringKey))
		if err != nil {
			return err
		}
		if signer, err = m.Signature().Verify(m.Subject, m.Data); err == nil && json.Unmarshal(m.Data, &ring) == nil && ring != nil {
			return nil
		}
		if ring = nil; c.keys == nil {
			return errors.New("no auditor has announced itself")
		}
		return nil
	})
	if err != nil {
		err = problem.Failed("no_services", "Bailey's services have not run on this NATS server: %v", err).
			Fix("start them with `bailey serve all --server URL`")
	}
	return ring, signer, err
}

// Close ends the connection. Runs go on without it.
func (c *Client) Close() {
	// Consumers are released without waiting, so let that reach the server.
	if c.bus.Conn.IsConnected() {
		_ = c.bus.Conn.FlushTimeout(time.Second)
	}
	c.bus.Close()
}

// AuditorKeys returns the keys that may seal chains, and whether they came
// from this user's home or Options.Key rather than from the bus.
func (c *Client) AuditorKeys() (keys []trust.PublicKey, pinned bool) {
	return slices.Clone(c.keys[trust.Auditor]), c.pinned
}

// DaemonVersion is the local daemon's version, or "" for a Server.
func (c *Client) DaemonVersion() string {
	if c.daemon == nil {
		return ""
	}
	return c.daemon.Version()
}

// Down shuts the local daemon down and closes the client. Open runs are
// checkpointed, and go on when a daemon is next started.
func (c *Client) Down(ctx context.Context) error {
	if c.daemon == nil {
		return problem.Invalid("not_local", "only the local daemon can be shut down from here").Fix("leave out --server")
	}
	return c.daemon.Down(ctx)
}

// explain replaces an error that comes from losing the bus with the reason for that.
func (c *Client) explain(err error) error {
	if err == nil {
		return nil
	}
	if c.daemon != nil && c.daemon.Lost() != nil {
		return c.daemon.Lost()
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return problem.Failed("no_services", "%v", err).Fix("start Bailey's services on this NATS server")
	}
	return err
}
