// Package client submits runs to Bailey, follows them, and verifies their
// records. The bailey command is built on it.
//
// Errors that a user can act on are, or wrap, a *problem.Problem.
package client

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/daemon"
	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/internal/fleet"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/member"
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
	// Creds is the path of an NKey seed or a NATS credentials file for Server, or
	// the directory of a fleet's credential, which names its own servers and tenant.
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
	roster *fleet.Live
	keys   trust.Verifier
	// member is set for a fleet's credential.
	member *member.Credential
	// anyTenant is true if that credential is no tenant's, and none was named.
	anyTenant bool
	// pinned is true if the auditor's key came from anywhere but the bus.
	pinned bool
	// server is Options.Server, unless the credential is a fleet's.
	server string
	// daemon and reserve are set for the local daemon only.
	daemon  *daemon.Conn
	reserve *diskspace.Reserve
}

// Connect reaches Bailey. ctx bounds only the connecting.
func Connect(ctx context.Context, options Options) (*Client, error) {
	c := &Client{tenant: options.Tenant}
	err := c.adopt(options.Creds)
	if c.tenant == "" {
		c.tenant = event.LocalTenant
	}
	if err = cmp.Or(err, c.tenant.Validate()); err != nil {
		return nil, err
	}
	// A server needs no home; one is only a place to look for its keys.
	if c.home, err = home.Find(options.Home); err != nil && options.Server == "" && c.member == nil {
		return nil, err
	}
	switch {
	case c.member != nil:
		c.bus, err = c.member.Connect(options.Server)
	case options.Server == "":
		err = c.connectDaemon(ctx, options)
	default:
		c.server = options.Server
		c.bus, err = bus.ConnectServer(options.Server, options.Creds)
	}
	if err != nil {
		return nil, err
	}
	if err = c.learnKeys(ctx, options.Key); err == nil {
		err = c.checkTenant()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.blobs = blob.Open(c.bus.For(c.tenant).JS, string(c.tenant))
	c.blobs.Patience = publishLimit
	return c, nil
}

// adopt takes on the credential, if it is a fleet's.
func (c *Client) adopt(creds string) (err error) {
	if !member.Is(creds) {
		return nil
	}
	if c.member, err = member.Load(creds); err != nil {
		return err
	}
	if own := c.member.Tenant; own != "" && c.tenant != "" && c.tenant != own {
		return problem.Invalid("wrong_tenant", "the credential is for the tenant %q, and not for %.40q", own, c.tenant).Fix("leave out --tenant")
	}
	c.tenant = cmp.Or(c.tenant, c.member.Tenant)
	c.anyTenant = c.tenant == ""
	return nil
}

// checkTenant catches an operator's slip. No account would answer for that name.
func (c *Client) checkTenant() error {
	if _, known := c.roster.Now().Tenants[c.tenant]; known || c.member == nil || c.member.Outside() || c.anyTenant {
		return nil
	}
	return problem.Missing("unknown_tenant", "the fleet has no tenant %q", c.tenant).Fix("`bailey cluster list` shows its tenants")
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

// Close ends the connection. Runs go on without it.
func (c *Client) Close() {
	// Consumers are released without waiting, so let that reach the server. The daemon's socket loses nothing.
	if c.daemon == nil && c.bus.Conn.IsConnected() {
		_ = c.bus.Conn.FlushTimeout(time.Second)
	}
	c.bus.Close()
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
	return c.bus.Explain(err)
}
