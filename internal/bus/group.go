package bus

import (
	"context"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
)

// Group lets concurrent writers to one stream share a sync. A write waits only
// for those that are already on their way. It is safe for concurrent use.
type Group struct {
	Bus *Bus

	mu      sync.Mutex
	queue   []*queued
	writing bool
}

type queued struct {
	ctx  context.Context
	msg  *nats.Msg
	done chan struct{}
	seq  uint64
	err  error
}

// PublishAfter is Bus.PublishAfter.
func (g *Group) PublishAfter(ctx context.Context, msg *nats.Msg, last uint64) (uint64, error) {
	if g.Bus.storeFailed == nil {
		return g.Bus.PublishAfter(ctx, msg, last)
	}
	Expect(msg, last)
	w := &queued{ctx: ctx, msg: msg, done: make(chan struct{})}
	g.mu.Lock()
	if g.queue = append(g.queue, w); !g.writing {
		g.writing = true
		go g.drain()
	}
	g.mu.Unlock()
	<-w.done
	return w.seq, w.err
}

func (g *Group) drain() {
	for {
		g.mu.Lock()
		round := g.queue
		g.queue, g.writing = nil, round != nil
		g.mu.Unlock()
		if round == nil {
			return
		}
		for part := range slices.Chunk(round, maxBatch) {
			if !g.together(part) {
				g.singly(part)
			}
			for _, w := range part {
				close(w.done)
			}
		}
	}
}

// together reports whether a batch is known to have stored them all. If not,
// each one's own compare-and-swap finds out what became of it.
func (g *Group) together(round []*queued) bool {
	msgs, bytes := make([]*nats.Msg, len(round)), 0
	for i, w := range round {
		if w.ctx.Err() != nil {
			return false
		}
		msgs[i], bytes = w.msg, bytes+len(w.msg.Data)
	}
	if !g.Bus.WorthABatch(len(msgs), bytes) {
		return false
	}
	first, err := g.Bus.PublishBatch(context.Background(), msgs)
	if err != nil {
		return false
	}
	for i, w := range round {
		w.seq = first + uint64(i)
	}
	return true
}

func (g *Group) singly(round []*queued) {
	var others sync.WaitGroup
	publish := func(w *queued) { w.seq, w.err = g.Bus.Publish(w.ctx, w.msg) }
	for _, w := range round[1:] {
		others.Go(func() { publish(w) })
	}
	publish(round[0])
	others.Wait()
}
