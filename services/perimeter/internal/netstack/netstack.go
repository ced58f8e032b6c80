// Package netstack turns a box's IP packets into connections and look-ups. It
// decides nothing, opens no socket, and trusts nothing that the box sends.
//
// Only TCP reaches gVisor's stack. Look-ups are answered here, each allowed
// name with an address that stands in for it, and all else is refused.
package netstack

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/egress"
)

// Handler decides what a box may do. Its methods are called concurrently.
type Handler interface {
	// Lookup says whether a name may be resolved. name is raw text from the box,
	// in lower case with no final dot. It may block.
	Lookup(ctx context.Context, name string) bool
	// Connect is called on a SYN, in its own goroutine, and lasts as long as the
	// connection, which is closed when it returns. To return without calling
	// accept refuses the connection. accept may be called once.
	Connect(ctx context.Context, to egress.Destination, accept func() (Conn, error))
	// Stray is told of other traffic, which is refused as soon as it returns.
	Stray(ctx context.Context, protocol Protocol, to egress.Destination)
	// Dropped counts what was refused without asking, because too much was in
	// flight. The box's packets wait for it.
	Dropped()
}

// Conn is a TCP connection from the box. Close does not block, and what was
// written is still delivered, even if the box has sent more than was read.
type Conn interface {
	net.Conn
	CloseWrite() error
	// Abort resets the connection.
	Abort()
}

// Protocol names traffic that is neither a connection nor a look-up.
type Protocol string

// The protocols.
const (
	UDP  Protocol = "udp"
	ICMP Protocol = "icmp"
	// OtherIP is any other protocol, and a packet in fragments or with IPv6 extension headers.
	OtherIP Protocol = "ip"
)

// What one box may have in flight.
const (
	// MaxConnections includes those that are being opened, and those that have yet to deliver their last bytes.
	MaxConnections = 512
	maxLookups     = 256
	maxStrays      = 64
)

// partingPatience is how long the last packets wait for a box that is not reading.
const partingPatience = 250 * time.Millisecond

// server is the network of one box.
type server struct {
	ctx     context.Context
	handler Handler
	out     *outbox
	tcp     *transport
	names   *standIns
	asked   *verdicts

	connections, lookups, strays quota

	// receiving is held while a packet is dealt with, so that none is once ctx has ended.
	receiving sync.Mutex
	busy      sync.WaitGroup
}

// Serve is the network at the other end of packets. It returns when that fails
// or ctx ends, once every call of h has returned; their context ends first. A
// Read or Write of packets may then still be waiting, for the caller to end it.
func Serve(ctx context.Context, packets io.ReadWriter, h Handler) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &server{
		ctx: ctx, handler: h, out: newOutbox(), names: newStandIns(), asked: newVerdicts(h.Lookup),
		connections: make(quota, MaxConnections), lookups: make(quota, maxLookups), strays: make(quota, maxStrays),
	}
	var err error
	if s.tcp, err = newTransport(s); err != nil {
		return err
	}
	last, sent := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(sent)
		stop(s.out.carry(packets, last))
	}()
	go func() { stop(wire.ReadPackets(untilDone{ctx, packets}, s.receive)) }()
	<-ctx.Done()
	s.shutDown()
	// Without its resets, a box that lives on would wait for ever.
	close(last)
	select {
	case <-sent:
	case <-time.After(partingPatience):
	}
	return context.Cause(ctx)
}

func (s *server) shutDown() {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	idle := make(chan struct{})
	go func() {
		s.busy.Wait()
		close(idle)
	}()
	// A handler may be about to accept, so once is not enough.
	for again := time.Tick(10 * time.Millisecond); ; {
		s.tcp.abortAll()
		select {
		case <-idle:
			s.tcp.stack.Destroy()
			return
		case <-again:
		}
	}
}

func (s *server) receive(raw []byte) {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	switch p := classify(raw); p.kind {
	case segment:
		s.tcp.deliver(p)
	case query:
		s.answerDatagram(p)
	case stray:
		s.refuse(p)
	case noise:
	}
}

func (s *server) refuse(p packet) {
	refusal := unreachable(p)
	if !s.admit(s.strays) {
		s.out.send(refusal)
		return
	}
	protocol, to := p.protocol, s.names.destination(p.to)
	go func() {
		defer s.release(s.strays)
		s.handler.Stray(s.ctx, protocol, to)
		s.out.send(refusal)
	}()
}

// quota counts one kind of work.
type quota chan struct{}

// admit needs s.receiving. Work that it admits must be released.
func (s *server) admit(q quota) bool {
	select {
	case q <- struct{}{}:
		s.busy.Add(1)
		return true
	default:
		s.handler.Dropped()
		return false
	}
}

func (s *server) release(q quota) {
	<-q
	s.busy.Done()
}

type untilDone struct {
	ctx context.Context
	io.Reader
}

func (u untilDone) Read(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.Reader.Read(p)
}
