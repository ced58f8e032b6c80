package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/schemas/event"
)

const (
	batchIDHeader       = "Nats-Batch-Id"
	batchSequenceHeader = "Nats-Batch-Sequence"
	batchCommitHeader   = "Nats-Batch-Commit"

	// The server stages a batch in files of its own, which costs as much as so many single writes.
	minBatch      = 16
	maxBatch      = 512
	maxBatchBytes = 4 << 20
)

var errStoreFailed = errors.New("the server failed to store a write")

// AllowBatches has the streams of runs and audit take atomic batches. It is for
// the embedded server only: a cluster's log already shares its syncs among writes.
func (b *Bus) AllowBatches(ctx context.Context) error {
	for _, name := range []string{event.RunsStream, event.AuditStream} {
		stream, err := b.JS.Stream(ctx, name)
		if err == nil && !stream.CachedInfo().Config.AllowAtomicPublish {
			config := stream.CachedInfo().Config
			config.AllowAtomicPublish = true
			_, err = b.JS.UpdateStream(ctx, config)
		}
		if err != nil {
			return fmt.Errorf("preparing the stream %s: %w", name, err)
		}
	}
	return nil
}

// UseBatches says that the server is in this process, and that failed is true
// from the moment at which a sync of its fails. Call it before sharing b.
func (b *Bus) UseBatches(failed func() bool) { b.storeFailed = failed }

// WorthABatch reports whether so many messages, of this size together, are best stored by PublishBatch.
func (b *Bus) WorthABatch(messages, bytes int) bool {
	return b.storeFailed != nil && messages >= minBatch && messages <= maxBatch && bytes <= maxBatchBytes
}

// PublishBatch stores all of the messages in one stream, durably and in a row,
// or none, and returns the first one's sequence. Only a subject's first message
// may Expect. After an error they may have been stored all the same.
func (b *Bus) PublishBatch(ctx context.Context, msgs []*nats.Msg) (first uint64, err error) {
	id := rand.Text()
	part := func(i int) *nats.Msg {
		msg := &nats.Msg{Subject: msgs[i].Subject, Data: msgs[i].Data, Header: nats.Header{}}
		maps.Copy(msg.Header, msgs[i].Header)
		msg.Header.Set(batchIDHeader, id)
		msg.Header.Set(batchSequenceHeader, strconv.Itoa(i+1))
		return msg
	}
	others := len(msgs) - 1
	for i := range others {
		if err := b.Conn.PublishMsg(part(i)); err != nil {
			return 0, err
		}
	}
	commit := part(others)
	commit.Header.Set(batchCommitHeader, "1")
	last, err := b.Publish(ctx, commit)
	if err != nil {
		return 0, err
	}
	return last - uint64(others), nil
}

// awaitSync returns once m is durable. The server hands a batch to consumers
// before it has synced it, but answers a request for a message only afterwards.
func (p *puller) awaitSync(ctx context.Context, m Message) error {
	if m.Seq <= p.synced || m.Header.Get(batchIDHeader) == "" {
		return nil
	}
	last, err := p.bus.Last(ctx, p.stream, ">")
	switch {
	case err != nil:
		return err
	case p.bus.storeFailed != nil && p.bus.storeFailed():
		return errStoreFailed
	case last.Seq < m.Seq || p.bus.Conn.Stats().Reconnects != p.reconnects:
		// A server that has restarted may have lost m, and given its sequence to another.
		return errInterrupted
	}
	p.synced = last.Seq
	return nil
}
