package wire

import (
	"encoding/binary"
	"io"
	"sync"
)

// The parts of a yamux header that the guard looks at.
const (
	muxHeaderSize = 12

	muxData         = 0
	muxWindowUpdate = 1

	muxSYN = 1
	muxFIN = 4
	muxRST = 8
)

// A guest needs frames with no data only to accept and close streams and to
// acknowledge what the host wrote, so only those things earn it any.
const (
	emptyFrameCost   = 1 << 10
	allowanceAtStart = 16 * emptyFrameCost
)

// guard stands between yamux and a hostile guest. By itself yamux starts a
// goroutine for each ping, queues streams that nobody asked for, and discards
// stray frames for ever.
type guard struct {
	channel io.ReadWriteCloser

	// Only the one reader uses these.
	header  [muxHeaderSize]byte
	unread  []byte
	payload uint32

	mu        sync.Mutex
	next      uint32
	writable  map[uint32]bool // for each stream opened, whether the guest may still write
	allowance int64
	broken    error
}

func newGuard(channel io.ReadWriteCloser) *guard {
	return &guard{channel: channel, next: 1, writable: map[uint32]bool{}}
}

// admitStream expects the next stream. A yamux client numbers them 1, 3, 5.
func (g *guard) admitStream() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.writable[g.next] = true
	g.next += 2
	g.allowance += allowanceAtStart
}

func (g *guard) violation() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.broken
}

func (g *guard) Read(p []byte) (int, error) {
	if len(g.unread) == 0 && g.payload == 0 {
		if _, err := io.ReadFull(g.channel, g.header[:]); err != nil {
			return 0, err
		}
		g.mu.Lock()
		g.payload, g.broken = g.judge()
		err := g.broken
		g.mu.Unlock()
		if err != nil {
			return 0, err
		}
		g.unread = g.header[:]
	}
	if len(g.unread) > 0 {
		n := copy(p, g.unread)
		g.unread = g.unread[n:]
		return n, nil
	}
	n, err := g.channel.Read(p[:min(len(p), int(g.payload))])
	g.payload -= uint32(n)
	return n, err
}

// judge returns how much data follows the header just read. It needs g.mu.
func (g *guard) judge() (payload uint32, err error) {
	version, kind := g.header[0], g.header[1]
	flags := binary.BigEndian.Uint16(g.header[2:])
	stream := binary.BigEndian.Uint32(g.header[4:])
	if kind == muxData {
		payload = binary.BigEndian.Uint32(g.header[8:])
	}
	if payload == 0 {
		g.allowance -= emptyFrameCost
	}
	writable, known := g.writable[stream]
	switch {
	case version != 0 || (kind != muxData && kind != muxWindowUpdate):
		return 0, Violation("a frame of version %d and type %d", version, kind)
	case flags&muxSYN != 0 || !known:
		return 0, Violation("a stream that the host did not open")
	case payload > Window:
		return 0, Violation("%d bytes in one frame", payload)
	case payload > 0 && !writable:
		return 0, Violation("data on a closed stream")
	case g.allowance < 0:
		return 0, Violation("a flood of empty frames")
	}
	if flags&(muxFIN|muxRST) != 0 {
		g.writable[stream] = false
	}
	return payload, nil
}

func (g *guard) Write(p []byte) (int, error) {
	g.mu.Lock()
	g.allowance += int64(len(p))
	g.mu.Unlock()
	// yamux drops what it has not yet read when a write fails. A channel that
	// cannot be written is about to end for the reader too, so leave it to that.
	_, _ = g.channel.Write(p)
	return len(p), nil
}

func (g *guard) Close() error { return g.channel.Close() }
