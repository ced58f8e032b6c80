package netstack

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip/header"
)

func noiseOf(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestConnectionsCarryBothWaysAtOnce(t *testing.T) {
	dial := newGuest(t, accepting(func(conn Conn) { _, _ = io.Copy(conn, conn) })).withKernel()
	sent := noiseOf(2 << 20)
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			conn, err := dial()
			if err != nil {
				t.Error(err)
				return
			}
			go func() {
				_, _ = conn.Write(sent)
				_ = conn.CloseWrite()
			}()
			if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("%d bytes came back: %v", len(got), err)
			}
		})
	}
	all.Wait()
}

// fill writes until nothing more is taken. A busy host may miss one deadline.
func fill(conn Conn, piece []byte) (total int) {
	for missed := 0; missed < 3; {
		_ = conn.SetWriteDeadline(time.Now().Add(20 * time.Millisecond))
		n, err := conn.Write(piece)
		if total, missed = total+n, missed+1; n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			missed = 0
		}
	}
	return total
}

func TestCloseDeliversThoughTheBoxIsStillSending(t *testing.T) {
	written := make(chan int, 1)
	g := newGuest(t, accepting(func(conn Conn) {
		_, _ = conn.Read(make([]byte, 1))
		total := fill(conn, make([]byte, 64<<10))
		conn.Close()
		written <- total
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
			t.Errorf("a read after Close: %v", err)
		}
	}))
	conn, err := g.withKernel()()
	g.must(err)
	go conn.Write(noiseOf(8 * bufferSize)) //nolint:errcheck // Nobody reads it.
	want := <-written
	if got, err := io.ReadAll(conn); err != nil || len(got) != want {
		t.Errorf("%d bytes of %d: %v", len(got), want, err)
	}
}

func TestAbortAndTheEndOfServeReset(t *testing.T) {
	g := newGuest(t, accepting(func(conn Conn) {
		_, _ = conn.Write([]byte{0})
		_, _ = conn.Read(make([]byte, 1))
		conn.Abort()
	}))
	dial := g.withKernel()
	for i, end := range []func(net.Conn){func(conn net.Conn) { _, _ = conn.Write([]byte{0}) }, func(net.Conn) { g.stop() }} {
		conn, err := dial()
		g.must(err)
		_, err = conn.Read(make([]byte, 1))
		g.must(err)
		end(conn)
		if _, err := io.ReadAll(conn); err == nil || !strings.Contains(err.Error(), "reset") {
			t.Errorf("way %d: %v", i, err)
		}
	}
}

func TestEndedConnectionsMakeRoom(t *testing.T) {
	j := accepting(func(Conn) {})
	g := newGuest(t, j)
	dial := g.withKernel()
	for range 3 * MaxConnections {
		conn, err := dial()
		g.must(err)
		_, err = io.ReadAll(conn)
		g.must(errors.Join(err, conn.Close()))
	}
}

func TestTinyWritesToABoxThatDoesNotReadHoldLittle(t *testing.T) {
	held := make(chan int64, 1)
	g := newGuest(t, accepting(func(conn Conn) {
		heap := func() int64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		before := heap()
		fill(conn, []byte{0})
		held <- heap() - before
	}))
	g.send(syn(1, somewhere))
	ack := header.IPv4(syn(1, somewhere))
	segment := header.TCP(ack.Payload())
	segment.SetFlags(uint8(header.TCPFlagAck))
	segment.SetSequenceNumber(1)
	segment.SetAckNumber(header.TCP(g.next().Payload()).SequenceNumber() + 1)
	g.send(ack)
	if size := <-held; size > 4<<20 {
		t.Errorf("one connection holds %d bytes", size)
	}
}

// BenchmarkBulk has a second stack for its box, so about half of its time is not this package's.
func BenchmarkBulk(b *testing.B) {
	const chunk = 128 << 10
	pour := func(to io.Writer, chunks int) {
		for data := make([]byte, chunk); chunks > 0; chunks-- {
			_, _ = to.Write(data)
		}
	}
	drain := func(from io.Reader, chunks int) {
		for data := make([]byte, chunk); chunks > 0; chunks-- {
			if _, err := io.ReadFull(from, data); err != nil {
				b.Error(err)
				return
			}
		}
	}
	for name, upload := range map[string]bool{"download": false, "upload": true} {
		b.Run(name, func(b *testing.B) {
			transfer := func(conn io.ReadWriter, sending bool) {
				if sending {
					pour(conn, b.N)
				} else {
					drain(conn, b.N)
				}
			}
			g := newGuest(b, accepting(func(conn Conn) { transfer(conn, !upload) }))
			conn, err := g.withKernel()()
			g.must(err)
			b.SetBytes(chunk)
			b.ReportAllocs()
			transfer(conn, upload)
			_, err = io.ReadAll(conn)
			g.must(err)
		})
	}
}
