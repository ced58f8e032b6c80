package gateway

import (
	"cmp"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/netstack"
)

const (
	relayBuffer = 128 << 10
	// halfClosedIdle frees a connection that the box has closed and its server has forgotten.
	halfClosedIdle = 10 * time.Minute
)

var buffers = sync.Pool{New: func() any { return new([relayBuffer]byte) }}

// pour is io.Copy with a large buffer, which is taken only once there is something to carry.
func pour(to io.Writer, from io.Reader) (total uint64, err error) {
	buffer, pooled := make([]byte, 4<<10), false
	for {
		n, err := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return total, err
			}
			total += uint64(n)
		}
		if err == io.EOF {
			return total, nil
		}
		if err != nil {
			return total, err
		}
		if n == len(buffer) && !pooled {
			large := buffers.Get().(*[relayBuffer]byte)
			defer buffers.Put(large)
			buffer, pooled = large[:], true
		}
	}
}

// relay carries both directions until both have ended. An end is passed on as
// an end, and a failure as a reset. opening gives what to read the box from.
func relay(ctx context.Context, box netstack.Conn, server net.Conn, opening func() (io.Reader, error)) (result event.Result, err error) {
	var first atomic.Pointer[error]
	fail := func(err error) {
		if first.CompareAndSwap(nil, &err) {
			box.Abort()
			server.Close()
		}
	}
	defer context.AfterFunc(ctx, func() { fail(context.Cause(ctx)) })()
	answers := &idleReader{conn: server}
	var sending sync.WaitGroup
	sending.Go(func() {
		from, err := opening()
		if err == nil {
			result.BytesSent, err = pour(server, from)
		}
		if err != nil {
			fail(err)
			return
		}
		answers.limit()
		if half, ok := server.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite() // A server that is gone is noticed by the reader.
		}
	})
	if result.BytesReceived, err = pour(box, answers); err != nil {
		fail(err)
	} else {
		_ = box.CloseWrite() // Likewise a box.
	}
	sending.Wait()
	return result, *cmp.Or(first.Load(), new(error))
}

// idleReader gives up on silence, once limit has been called.
type idleReader struct {
	conn    net.Conn
	limited atomic.Bool
}

func (r *idleReader) limit() {
	r.limited.Store(true)
	_ = r.conn.SetReadDeadline(time.Now().Add(halfClosedIdle)) // It fails only once Read does.
}

func (r *idleReader) Read(p []byte) (int, error) {
	if r.limited.Load() {
		r.limit()
	}
	return r.conn.Read(p)
}
