package blob

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// role is the prefix of a lock's name.
type role string

const (
	writerRole    role = "writer1."
	collectorRole role = "collector1."
)

// releaseTimeout is short because a lock that stays behind expires anyway.
const releaseTimeout = 5 * time.Second

// lock is an object that is renewed in the background until it is released.
type lock struct {
	bucket *bucket
	name   string
	stop   context.CancelFunc
	done   chan struct{}

	mu       sync.Mutex
	sequence uint64
}

func (b *bucket) lock(ctx context.Context, as role, ttl time.Duration) (*lock, error) {
	l := &lock{bucket: b, name: string(as) + rand.Text(), done: make(chan struct{})}
	if err := l.renew(ctx); err != nil {
		return nil, err
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go l.keep(ctx, ttl/4)
	return l, nil
}

func (l *lock) keep(ctx context.Context, every time.Duration) {
	defer close(l.done)
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		attempt, cancel := context.WithTimeout(ctx, every)
		err := l.renew(attempt)
		cancel()
		if problem.Is(err, ReasonLockLost) || l.bucket.js.Conn().IsClosed() {
			return
		}
	}
}

// renew succeeds only if the lock has been held without a break.
func (l *lock) renew(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	info := jetstream.ObjectInfo{ObjectMeta: jetstream.ObjectMeta{Name: l.name}, Bucket: l.bucket.name, NUID: rand.Text()}
	for {
		sequence, err := l.bucket.publishMeta(ctx, info, jetstream.WithExpectLastSequencePerSubject(l.sequence))
		if err == nil {
			l.sequence = sequence
		}
		if _, refused := errors.AsType[*jetstream.APIError](err); !refused {
			return err
		}
		// This renewal, or an earlier one, may have been stored with its answer lost.
		current, readErr := l.bucket.readLeader(ctx, query{LastFor: l.bucket.metaSubject(l.name)})
		switch {
		case readErr != nil:
			return readErr
		case current == nil && l.sequence != 0:
			return problem.Failed(ReasonLockLost, "the lock on the blob store expired while this process was stopped or cut off").Fix("Run the command again.")
		case current == nil || current.Sequence == l.sequence:
			return err
		}
		if l.sequence = current.Sequence; bytes.Contains(current.Data, []byte(info.NUID)) {
			return nil
		}
	}
}

// release works on a cancelled context too, so that an interrupted command
// leaves nothing to wait for.
func (l *lock) release(ctx context.Context) error {
	l.stop()
	<-l.done
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	return l.bucket.purge(ctx, l.bucket.metaSubject(l.name), 0)
}

// held returns those of the named locks that still stand, after removing any
// that were last renewed before the cutoff.
func (b *bucket) held(ctx context.Context, names []string, cutoff time.Time) ([]string, error) {
	var standing []string
	for _, name := range names {
		last := query{LastFor: b.metaSubject(name)}
		current, err := b.readLeader(ctx, last)
		if current != nil && current.Time.Before(cutoff) {
			// A renewal that comes first survives this purge, and is read next.
			if err = b.purge(ctx, last.LastFor, current.Sequence+1); err == nil {
				current, err = b.readLeader(ctx, last)
			}
		}
		if err != nil {
			return nil, err
		}
		if current != nil {
			standing = append(standing, name)
		}
	}
	return standing, nil
}
