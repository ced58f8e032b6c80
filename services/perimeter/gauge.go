package perimeter

import (
	"crypto/sha256"
	"hash"
	"io"
	"sync"

	"github.com/bailey-runtime/bailey/internal/door"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// gauge counts and hashes one stream. It is safe for concurrent use.
type gauge struct {
	mu    sync.Mutex
	bytes uint64
	hash  hash.Hash
}

func newGauge() *gauge { return &gauge{hash: sha256.New()} }

func (g *gauge) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.bytes += uint64(len(p))
	return g.hash.Write(p)
}

func (g *gauge) read() event.Printed {
	g.mu.Lock()
	defer g.mu.Unlock()
	return event.Printed{Bytes: g.bytes, SHA256: digest.Digest(g.hash.Sum(nil))}
}

type gauges struct{ in, out, err *gauge }

// gaugeAll puts a gauge on each of a visit's streams.
func gaugeAll(streams *door.Streams) gauges {
	m := gauges{newGauge(), newGauge(), newGauge()}
	if streams.In != nil {
		streams.In = io.TeeReader(streams.In, m.in)
	}
	streams.Out, streams.Err = io.MultiWriter(streams.Out, m.out), io.MultiWriter(streams.Err, m.err)
	return m
}

func (m gauges) read() *event.Streams {
	return &event.Streams{Stdin: m.in.read(), Stdout: m.out.read(), Stderr: m.err.read()}
}
