package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/meter"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/netstack"
)

// What one box may ask of the gateway on inspected hosts.
const (
	maxHeader   = 64 << 10
	maxRequests = 256
	// maxHTTP2 is how many connections at once are offered HTTP/2.
	maxHTTP2            = 32
	maxBodiesHeld       = 2 * meter.MaxRequestSize
	handshakesPerSecond = 200
	// headerLimit is the time for a handshake, and for a request's header once that has begun.
	headerLimit = time.Minute
	// bodyLimit is the time for the body of a model call, which is read before it is sent.
	bodyLimit = 2 * time.Minute
	idleLimit = 10 * time.Minute
)

// inspect serves a connection as HTTP, inside TLS or not. That has no effect
// outside the gateway: each request is judged and chained by itself.
func (g *Gateway) inspect(ctx context.Context, to egress.Destination, raw netstack.Conn) {
	defer raw.Close()
	defer context.AfterFunc(ctx, raw.Abort)()
	_ = raw.SetReadDeadline(time.Now().Add(idleLimit)) // It fails only once Read does.
	secure, replay, err := peekTLS(raw)
	if err != nil {
		return
	}
	listener := newLoneListener(replayed{raw, replay})
	if secure {
		protocols := []string{"http/1.1"}
		if g.multiplexed.TryAcquire(1) {
			defer g.multiplexed.Release(1)
			protocols = []string{"h2", "http/1.1"}
		}
		if listener.conn, err = g.handshake(ctx, to, listener.conn, protocols); err != nil {
			if no, denied := errors.AsType[*refusal](err); denied {
				g.deny(ctx, effectOn(event.EffectConnect, to), to, no)
			}
			return
		}
	}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !g.begin() {
				panic(http.ErrAbortHandler)
			}
			defer g.work.Done()
			newExchange(g, to, secure, w, r).serve(ctx)
		}),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes: maxHeader, ReadHeaderTimeout: headerLimit, IdleTimeout: idleLimit, DisableGeneralOptionsHandler: true,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: 100, MaxReadFrameSize: 64 << 10, MaxReceiveBufferPerConnection: 256 << 10, MaxReceiveBufferPerStream: 128 << 10,
		},
		// A box could fill the log with its own mistakes.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	_ = server.Serve(listener) // It returns when the connection is closed.
}

func (g *Gateway) handshake(ctx context.Context, to egress.Destination, raw net.Conn, protocols []string) (net.Conn, error) {
	if err := g.handshakes.Wait(ctx); err != nil {
		return nil, err
	}
	conn := tls.Server(raw, &tls.Config{
		NextProtos: protocols, SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if no := g.policy.checkServerName(to, hello.ServerName); no != nil {
				return nil, no
			}
			return g.authority.leaf(to)
		},
	})
	ctx, cancel := context.WithTimeout(ctx, headerLimit)
	defer cancel()
	return conn, errors.Join(raw.SetReadDeadline(time.Time{}), conn.HandshakeContext(ctx))
}

// loneListener hands out one connection, and ends when that is closed.
type loneListener struct {
	conn   net.Conn
	taken  bool
	closed chan struct{}
}

func newLoneListener(conn net.Conn) *loneListener {
	l := &loneListener{closed: make(chan struct{})}
	l.conn = watched{conn, sync.OnceFunc(func() { close(l.closed) })}
	return l
}

func (l *loneListener) Accept() (net.Conn, error) {
	if !l.taken {
		l.taken = true
		return l.conn, nil
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (l *loneListener) Close() error   { return nil }
func (l *loneListener) Addr() net.Addr { return l.conn.LocalAddr() }

type watched struct {
	net.Conn
	onClose func()
}

func (c watched) Close() error {
	defer c.onClose()
	return c.Conn.Close()
}
