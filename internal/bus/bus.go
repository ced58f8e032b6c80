// Package bus is Bailey's use of NATS JetStream: the streams, reading them in
// order, and appending to them exactly once.
package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	callTimeout = 5 * time.Second
	maxCreds    = 64 << 10
)

// Unreachable is the reason when no server takes a connection.
const Unreachable problem.Reason = "bus_unreachable"

// Bus is one connection. It reconnects for as long as it is open, and is safe
// for concurrent use.
type Bus struct {
	Conn *nats.Conn
	JS   jetstream.JetStream
	// api is the prefix of JS's subjects, with its dot.
	api      string
	refusals *refusals
	// views is nil unless tenants have accounts of their own.
	views *views
	// storeFailed is nil unless batches are used.
	storeFailed func() bool
}

// Connect dials url.
func Connect(url string, options ...nats.Option) (*Bus, error) {
	heard := &refusals{closed: make(chan struct{}), waiting: map[*publishing]struct{}{}}
	defaults := []nats.Option{
		nats.Name("bailey"),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(200 * time.Millisecond),
		nats.Timeout(callTimeout),
		// The default handler prints to stderr, which belongs to the program.
		nats.ErrorHandler(heard.hear),
		nats.ReconnectHandler(heard.readmit),
		nats.ClosedHandler(func(*nats.Conn) { close(heard.closed) }),
	}
	conn, err := nats.Connect(url, append(defaults, options...)...)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(callTimeout))
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Bus{Conn: conn, JS: guarded{js, heard}, api: jetstream.DefaultAPIPrefix, refusals: heard}, nil
}

// ConnectServer dials a NATS server that the user named, with the credentials
// file, if any: an NKey seed, or a .creds file with a user JWT.
func ConnectServer(url, credsPath string, options ...nats.Option) (*Bus, error) {
	if credsPath != "" {
		auth, err := credentials(credsPath)
		if err != nil {
			return nil, problem.Invalid("bad_credentials", "reading the credentials in %s: %v", credsPath, err).
				Fix("name an NKey seed or a NATS .creds file; `bailey serve all --listen` writes one")
		}
		options = append(options, auth)
	}
	b, err := Connect(url, options...)
	if isRejection(err) {
		return nil, rejection(err)
	}
	if err != nil {
		// The URL may hold a password, so it is not repeated.
		return nil, problem.Failed(Unreachable, "connecting to the NATS server: %v", err).
			Fix("check --server and --creds, and that the server is running")
	}
	return b, nil
}

func credentials(path string) (nats.Option, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxCreds))
	if err != nil {
		return nil, err
	}
	if bytes.Contains(text, []byte("BEGIN NATS USER JWT")) {
		return nats.UserCredentials(path), nil
	}
	return nats.NkeyOptionFromSeed(path)
}

// Close ends the connection.
func (b *Bus) Close() { b.Conn.Close() }

// Retry calls try until it succeeds, ctx ends, or it fails in a way that
// waiting cannot mend.
func Retry(ctx context.Context, try func() error) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := try()
		if err == nil || final(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (last error: %v)", context.Cause(ctx), err) //nolint:errorlint // only the cause is for matching
		case <-time.After(pause):
		}
	}
}

const messageTooLarge jetstream.ErrorCode = 10054

func final(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == messageTooLarge {
		return true
	}
	_, described := errors.AsType[*problem.Problem](err)
	return described || errors.Is(err, ErrConflict) || errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrConnectionClosed)
}
