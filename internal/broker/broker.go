// Package broker runs the embedded NATS server.
package broker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Config is how the server is set up.
type Config struct {
	// Name is shown to every client that connects.
	Name  string
	Store string
	// Listen, if set, is a TCP address open to the holder of ClientKey, an NKey.
	Listen    string
	ClientKey string
	Log       zerolog.Logger
}

// Broker is a running server. It syncs every write before it acknowledges it.
type Broker struct {
	server  *server.Server
	failed  chan error
	broken  atomic.Bool
	listens bool
}

// Start returns once the server takes connections.
func Start(config Config) (*Broker, error) {
	options := &server.Options{
		ServerName: config.Name, DontListen: config.Listen == "", NoSigs: true,
		JetStream: true, StoreDir: config.Store, SyncAlways: true, DisableJetStreamBanner: true,
		// The default is a share of what is free at start. The disk reserve is the limit instead.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 30,
		// A suspended CLI must stay attached, or its output would be dropped.
		PingInterval: time.Hour, WriteDeadline: time.Hour,
	}
	if config.Listen != "" {
		if err := open(options, config); err != nil {
			return nil, err
		}
	}
	b, err := launch(options, &logger{log: config.Log, notices: zerolog.DebugLevel})
	if err != nil {
		return nil, problem.Failed("bus_failed", "the embedded NATS server did not start: %v", err).
			Fix("check the address given to --listen, and the free space under %s", config.Store)
	}
	return b, nil
}

func launch(options *server.Options, log *logger) (*Broker, error) {
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	b := &Broker{server: s, failed: make(chan error, 1), listens: !options.DontListen}
	log.fail = b.fail
	s.SetLogger(log, false, false)
	s.Start()
	for deadline := time.Now().Add(time.Minute); !s.ReadyForConnections(20 * time.Millisecond); {
		if len(b.failed) > 0 || time.Now().After(deadline) {
			b.fail(errors.New("it was not ready after a minute"))
			break
		}
	}
	if len(b.failed) > 0 {
		b.Stop()
		return nil, <-b.failed
	}
	return b, nil
}

// open lets in the client credential over TCP. Connections made inside this
// process, which include those of the Unix socket, need none.
func open(options *server.Options, config Config) error {
	host, port, err := net.SplitHostPort(config.Listen)
	if err == nil {
		options.Port, err = strconv.Atoi(port)
	}
	if err != nil || options.Port < 0 || options.Port > 65535 {
		return problem.Invalid("bad_address", "%q is not an address to listen on", config.Listen).Fix("write HOST:PORT, such as 127.0.0.1:4222")
	}
	if options.Host = host; options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	options.PingInterval, options.WriteDeadline = 0, 0
	options.NoAuthUser = "local"
	options.Users = []*server.User{{
		Username: options.NoAuthUser, Password: rand.Text(),
		AllowedConnectionTypes: map[string]struct{}{jwt.ConnectionTypeInProcess: {}},
	}}
	options.Nkeys = []*server.NkeyUser{{Nkey: config.ClientKey, Permissions: &server.Permissions{
		Publish: &server.SubjectPermission{Allow: []string{
			"bailey.request.*.*", "bailey.input.*.*", "bailey.door.*.*.*", "bailey.probe", "_INBOX.>", "$O.>", "$JS.ACK.>", "$JS.FC.>",
			"$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.API.STREAM.INFO.*",
			"$JS.API.STREAM.MSG.GET.*", "$JS.API.DIRECT.GET.>", "$JS.API.CONSUMER.>",
			// The streams that hold the record refuse a purge, whoever asks.
			"$JS.API.STREAM.PURGE.*",
		}},
	}}}
	return nil
}

// Connect opens a connection inside this process.
func (b *Broker) Connect() (*bus.Bus, error) {
	conn, err := bus.Connect("", nats.InProcessServer(b.server))
	// What reads over TCP cannot be told that a batch which it was handed has failed to sync.
	if err == nil && !b.listens {
		conn.UseBatches(b.broken.Load)
	}
	return conn, err
}

// Pipe opens a raw connection inside this process. It ends as soon as a write to the store has failed.
func (b *Broker) Pipe() (net.Conn, error) {
	conn, err := b.server.InProcessConn()
	if err != nil {
		return nil, err
	}
	return sound{conn, &b.broken}, nil
}

// sound passes on nothing that the server said after a failed sync, since it goes on serving what is not on disk.
type sound struct {
	net.Conn
	broken *atomic.Bool
}

func (s sound) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if s.broken.Load() {
		return 0, io.EOF
	}
	return n, err
}

// URL is where the server listens, if it does.
func (b *Broker) URL() string { return b.server.ClientURL() }

// Failed gives an error when the server can no longer store messages. What a
// failed write left on disk is unknown, so the cure is to stop and start again.
func (b *Broker) Failed() <-chan error { return b.failed }

func (b *Broker) fail(err error) {
	b.broken.Store(true)
	select {
	case b.failed <- err:
	default:
	}
}

// Stop shuts the server down.
func (b *Broker) Stop() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

// logger sends the server's log to ours. It is also the only place where the
// server says that it has stopped storing.
type logger struct {
	log     zerolog.Logger
	notices zerolog.Level
	fail    func(error)
}

func (l *logger) Noticef(format string, v ...any) { l.log.WithLevel(l.notices).Msgf(format, v...) }
func (l *logger) Debugf(format string, v ...any)  { l.log.Debug().Msgf(format, v...) }
func (l *logger) Tracef(string, ...any)           {}
func (l *logger) Warnf(format string, v ...any)   { l.log.Warn().Msgf(format, v...) }

func (l *logger) Errorf(format string, v ...any) {
	l.log.Error().Msgf(format, v...)
	if strings.Contains(format, "will be DISABLED") || strings.Contains(format, "critical write error") {
		l.fail(fmt.Errorf(format, v...))
	}
}

func (l *logger) Fatalf(format string, v ...any) {
	l.log.Error().Msgf(format, v...)
	l.fail(fmt.Errorf(format, v...))
}
