package netstack

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"
)

// conn implements Conn.
type conn struct {
	*gonet.TCPConn
	endpoint tcpip.Endpoint
	events   *waiter.Queue
	// An endpoint forgets its addresses when it ends.
	local, remote net.Addr

	// usualWrite is a moving average of the sizes of writes.
	usualWrite atomic.Int64

	closed atomic.Bool
	// gone is closed once the stack holds nothing of a closed connection.
	gone chan struct{}
}

func newConn(endpoint tcpip.Endpoint, events *waiter.Queue) *conn {
	id := endpoint.Info().(*stack.TransportEndpointInfo).ID
	return &conn{
		TCPConn: gonet.NewTCPConn(events, endpoint), endpoint: endpoint, events: events, gone: make(chan struct{}),
		local:  &net.TCPAddr{IP: id.LocalAddress.AsSlice(), Port: int(id.LocalPort)},
		remote: &net.TCPAddr{IP: id.RemoteAddress.AsSlice(), Port: int(id.RemotePort)},
	}
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) Read(p []byte) (int, error) { return c.whileOpen(c.TCPConn.Read, p) }

// Write shrinks the buffer while writes are tiny. The stack counts only their
// bytes, though each costs it hundreds more.
func (c *conn) Write(p []byte) (int, error) {
	const weight, writesHeld, least = 16, 256, 2 << 10
	usual := (c.usualWrite.Load()*(weight-1) + int64(min(len(p), bufferSize))) / weight
	c.usualWrite.Store(usual)
	if size, options := min(max(usual*writesHeld, least), bufferSize), c.endpoint.SocketOptions(); size != options.GetSendBufferSize() {
		options.SetSendBufferSize(size, true)
	}
	return c.whileOpen(c.TCPConn.Write, p)
}

func (c *conn) whileOpen(transfer func([]byte) (int, error), p []byte) (int, error) {
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	n, err := transfer(p)
	if err != nil && c.closed.Load() {
		return n, net.ErrClosed
	}
	// The adapter has an error of its own for this, against the contract of net.Conn.
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Timeout() {
		failure.Err = os.ErrDeadlineExceeded
	}
	return n, err
}

func (c *conn) Close() error {
	c.end(func() { _ = c.CloseWrite() }) // It fails if the connection is over already.
	return nil
}

func (c *conn) Abort() {
	c.end(c.endpoint.Abort)
	c.endpoint.Abort() // It may have been closed before.
}

func (c *conn) end(tell func()) {
	if !c.closed.Swap(true) {
		_ = c.SetDeadline(time.Unix(1, 0)) // It never fails.
		tell()
		go c.linger()
	}
}

// linger discards what the box sends until it has all that was written. To
// close an endpoint with unread data would reset it, and lose that.
func (c *conn) linger() {
	defer close(c.gone)
	defer c.endpoint.Close()
	entry, stirred := waiter.NewChannelEntry(waiter.ReadableEvents | waiter.EventHUp | waiter.EventErr)
	c.events.EventRegister(&entry)
	defer c.events.EventUnregister(&entry)
	// No event says that the FIN was acknowledged.
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		_, _ = c.endpoint.Read(io.Discard, tcpip.ReadOptions{}) // The state tells of any failure.
		switch tcp.EndpointState(c.endpoint.State()) {
		case tcp.StateClose, tcp.StateError, tcp.StateTimeWait:
			return
		case tcp.StateFinWait2:
			if pause == time.Second {
				c.endpoint.Close()
			}
		default:
		}
		select {
		case <-stirred:
		case <-time.After(pause):
		}
	}
}
