package wire

import (
	"io"
	"math"
	"time"

	"github.com/hashicorp/yamux"
)

// Window is the most that either side holds of a stream that it is not reading.
const Window = 256 << 10

// Stream is one stream. Close ends the writing half only. What has arrived can
// still be read after the channel is gone.
type Stream = io.ReadWriteCloser

type streamHeader struct {
	Purpose Purpose `json:"purpose"`
}

// muxConfig has no time-outs: a box may be frozen, or its machine asleep, for
// any length of time, and closing the channel ends every wait.
func muxConfig() *yamux.Config {
	return &yamux.Config{
		AcceptBacklog:          64,
		KeepAliveInterval:      math.MaxInt64,
		ConnectionWriteTimeout: math.MaxInt64,
		MaxStreamWindowSize:    Window,
		LogOutput:              io.Discard,
	}
}

// Host is the perimeter's end of a channel. It is safe for concurrent use.
type Host struct {
	mux   *yamux.Session
	guard *guard
}

// NewHost takes over channel, whose Close must interrupt its Read and Write.
func NewHost(channel io.ReadWriteCloser) (*Host, error) {
	guard := newGuard(channel)
	mux, err := yamux.Client(guard, muxConfig())
	return &Host{mux: mux, guard: guard}, err
}

// Open adds a stream, without waiting for the guest to accept it.
func (h *Host) Open(purpose Purpose) (Stream, error) {
	h.guard.admitStream()
	stream, err := h.mux.OpenStream()
	if err != nil {
		return nil, err
	}
	return hostStream{stream}, WriteFrame(stream, streamHeader{purpose})
}

// Violation is how the guest broke the framing, or nil if it has not.
func (h *Host) Violation() error { return h.guard.violation() }

// Close closes the channel.
func (h *Host) Close() error {
	// While yamux waits for its receiver to stop, every blocked Read spins. So that stops first.
	_ = h.guard.Close()
	<-h.mux.CloseChan()
	return h.mux.Close()
}

// hostStream keeps a guest's last words readable. Reading also grants the
// sender more window, which fails once the sender is dead.
type hostStream struct{ *yamux.Stream }

func (s hostStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	if n > 0 {
		return n, nil
	}
	return 0, err
}

// StopWaiting makes the Reads of a stream that Open returned fail once they
// have taken what has arrived, and its Writes fail once the window is full.
func StopWaiting(stream Stream) {
	if s, ok := stream.(hostStream); ok {
		_ = s.SetDeadline(time.Unix(1, 0)) // It never fails.
	}
}

// Guest is the box's end of a channel.
type Guest struct{ mux *yamux.Session }

// NewGuest takes over channel.
func NewGuest(channel io.ReadWriteCloser) (*Guest, error) {
	mux, err := yamux.Server(channel, muxConfig())
	return &Guest{mux: mux}, err
}

// Accept waits for the host's next stream.
func (g *Guest) Accept() (Purpose, Stream, error) {
	stream, err := g.mux.AcceptStream()
	if err != nil {
		return "", nil, err
	}
	var header streamHeader
	err = ReadFrame(stream, MaxHostFrame, &header)
	return header.Purpose, stream, err
}

// Gone is closed once the host has closed the channel, or died.
func (g *Guest) Gone() <-chan struct{} { return g.mux.CloseChan() }
