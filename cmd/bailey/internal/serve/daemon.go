package serve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/bailey-runtime/bailey/internal/broker"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/daemon"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/version"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter"
)

// DaemonRunning is the reason for not starting a second daemon in one home.
const DaemonRunning problem.Reason = "daemon_running"

// Daemon is the embedded server and all five services.
type Daemon struct {
	Config
	// Listen, if set, opens the server to stock NATS clients.
	Listen string
	// Idle, if set, has the daemon exit after this long with no run and no
	// client, or when a client of another version asks.
	Idle time.Duration
	// Ready is called once clients can connect.
	Ready func()
}

// Run serves until ctx ends, or the daemon is idle or told to go down.
func (d Daemon) Run(ctx context.Context) error {
	lock, err := d.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := trimBallast(d.Home, d.Reserve); err != nil {
		return err
	}
	// The disk may be full, and the daemon must start all the same.
	if lock.Truncate(0) == nil {
		fmt.Fprintln(lock, os.Getpid())
	}
	server, err := d.startBroker()
	if err != nil {
		return err
	}
	defer server.Stop()

	services, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	tally := newTally(d.Services)
	d.embedded = true
	done := make(chan struct{})
	var failure error
	go func() {
		defer close(done)
		failure = run(services, d.Config, server.Connect, manifest.Unrestricted(), tally)
	}()
	select {
	case <-tally.ready:
		err = d.serve(ctx, server, tally, done)
	case cause := <-server.Failed():
		err = busGone(cause)
	case <-done:
	case <-ctx.Done():
	}
	stop(err)
	<-done
	if tally.finished() {
		_ = lock.Truncate(0) // or else `bailey down` starts a daemon to look
	}
	if err != nil {
		return err
	}
	return failure
}

func busGone(cause error) error { return fmt.Errorf("%w: %w", perimeter.ErrBusGone, cause) }

// lock waits for a daemon that is leaving, but not for one that is serving.
func (d Daemon) lock(ctx context.Context) (lock *os.File, err error) {
	if err := d.Home.Prepare(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 90*time.Second)
	defer cancel()
	err = bus.Retry(ctx, func() (err error) {
		switch lock, err = home.TryLock(d.Home.DaemonLock()); {
		case err == nil:
			return nil
		case !errors.Is(err, home.ErrLocked):
			return problem.From(err)
		}
		if conn, dialErr := daemon.Dial(d.Home); dialErr == nil {
			conn.Close()
			return problem.Refused(DaemonRunning, "a daemon is already running in %s", d.Home).
				Fix("stop it with `bailey down`, or set BAILEY_HOME to another directory")
		}
		return err
	})
	return lock, err
}

func (d Daemon) startBroker() (*broker.Broker, error) {
	config := broker.Config{
		Name: daemon.NamePrefix + version.String(), Store: d.Home.Store(), Listen: d.Listen,
		Log: d.Log.With().Str("service", "nats").Logger(),
	}
	if d.Listen != "" {
		var err error
		if config.ClientKey, err = clientKey(d.Home.ClientCreds()); err != nil {
			return nil, fmt.Errorf("the client credential %s: %w", d.Home.ClientCreds(), err)
		}
	}
	return broker.Start(config)
}

// clientKey returns the public half of the NKey at path, which it makes the first time.
func clientKey(path string) (string, error) {
	seed, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		var pair nkeys.KeyPair
		if pair, err = nkeys.CreateUser(); err == nil {
			seed, err = pair.Seed()
		}
		if err == nil {
			err = home.WriteFile(path, append(seed, '\n'))
		}
	}
	if err != nil {
		return "", err
	}
	pair, err := nkeys.ParseDecoratedUserNKey(seed)
	if err != nil {
		return "", err
	}
	return pair.PublicKey()
}

// serve takes clients until it is time to leave.
func (d Daemon) serve(ctx context.Context, server *broker.Broker, tally *tally, failed <-chan struct{}) error {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	control, err := d.control(server, tally, leave)
	if err != nil {
		return err
	}
	defer control.Close()
	socket, err := listen(d.Home, server, tally)
	if err != nil {
		return err
	}
	defer socket.close()
	ready := d.Log.Info().Str("version", version.String()).Str("socket", d.Home.Socket())
	if d.Listen != "" {
		ready = ready.Str("url", server.URL()).Str("creds", d.Home.ClientCreds())
	}
	ready.Msg("ready")
	d.Ready()

	check := time.NewTicker(time.Second)
	defer check.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-failed:
			return nil
		case cause := <-server.Failed():
			return busGone(cause)
		case <-check.C:
			// Nobody could reach a daemon whose home was deleted, nor stop it.
			if !socket.inPlace() || d.Idle > 0 && tally.closeIfIdle(d.Idle, 0) {
				return nil
			}
		}
	}
}

func (d Daemon) control(server *broker.Broker, tally *tally, leave func()) (*bus.Bus, error) {
	b, err := server.Connect()
	if err != nil {
		return nil, err
	}
	_, err = b.Conn.Subscribe("bailey.daemon.*", func(m *nats.Msg) {
		// A real request has an inbox to answer to; a reply that was steered here has none.
		leaving := m.Reply != "" && (m.Subject == daemon.DownSubject ||
			m.Subject == daemon.RetireSubject && d.Idle > 0 && tally.closeIfIdle(0, 1))
		if !leaving {
			_ = m.Respond(nil) // the client takes silence for a no as well
			return
		}
		_ = m.Respond([]byte(daemon.Leaving))
		leave()
	})
	if err = errors.Join(err, b.Conn.Flush()); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}
