package blob

import (
	"context"
	"errors"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// WriterOptions adjusts a Writer.
type WriterOptions struct {
	// Room, if set, is asked before each pack is written, one at a time and
	// from another goroutine. Its error fails the Writer.
	Room func(bytes int64) error
}

// Writer is a [tree.Sink] that packs the blobs that the store lacks. From its
// first Put until Close, no collection removes a blob that it was given. After
// a failed write every call fails, and the caller starts again with a new one.
type Writer struct {
	store *Store
	opts  WriterOptions

	mu       sync.Mutex
	bucket   *bucket
	lock     *lock
	reuse    bool // whether other writers' packs are safe to rely on
	written  map[digest.Digest]bool
	draft    draft
	sending  chan sent              // the result of the one upload under way, if any
	uploaded []jetstream.ObjectInfo // and not yet committed
	abandon  context.CancelFunc
	err      error
}

type sent struct {
	info jetstream.ObjectInfo
	err  error
}

// commitBatch is how many packs are committed together. The server loads a
// whole block of its stream to read one message, so with an index after each
// pack, reading the indexes would read the entire store.
const commitBatch = 256

var errClosed = errors.New("the blob writer is closed")

// NewWriter does no I/O, and nor does a Writer that is given no blob.
func (s *Store) NewWriter(opts WriterOptions) *Writer {
	return &Writer{store: s, opts: opts, written: map[digest.Digest]bool{}}
}

// Put implements [tree.Sink]. The blob is durable after Flush.
func (w *Writer) Put(ctx context.Context, data []byte) (digest.Digest, error) {
	if len(data) > tree.MaxBlobSize {
		return digest.Digest{}, problem.Invalid("blob_too_large", "a blob of %d bytes is over the limit of %d", len(data), tree.MaxBlobSize).
			Fix("Cut the content into smaller blobs.")
	}
	id := digest.Of(data)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = w.put(ctx, id, data)
	}
	if w.err != nil {
		return digest.Digest{}, w.err
	}
	return id, nil
}

func (w *Writer) put(ctx context.Context, id digest.Digest, data []byte) error {
	if w.lock == nil {
		if err := w.begin(ctx); err != nil {
			return err
		}
	}
	if w.written[id] || w.reuse && w.store.holds(ctx, w.bucket, id) {
		return nil
	}
	if !w.draft.fits(data) {
		if err := w.send(ctx); err != nil {
			return err
		}
	}
	w.draft.add(id, data)
	w.written[id] = true
	return nil
}

func (w *Writer) begin(ctx context.Context) (err error) {
	if w.bucket, err = w.store.bucket(ctx); err != nil {
		return err
	}
	if w.lock, err = w.bucket.lock(ctx, writerRole, w.store.lockTTL); err != nil {
		return err
	}
	// Only a listing with no collector in it is safe: one that has gone since
	// may have deleted packs after the listing.
	for range 2 {
		inv, err := w.store.refresh(ctx, w.bucket)
		collectors := inv.named(string(collectorRole))
		if err != nil || len(collectors) == 0 {
			w.reuse = err == nil
			return err
		}
		if standing, err := w.bucket.held(ctx, collectors, inv.at.Add(-w.store.lockTTL)); err != nil || len(standing) > 0 {
			return err
		}
	}
	return nil
}

// send starts to write the draft, so that the caller can fill the next.
func (w *Writer) send(ctx context.Context) error {
	if err := w.await(ctx); err != nil || w.draft.empty() {
		return err
	}
	full, result := w.draft, make(chan sent, 1)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	w.draft, w.sending, w.abandon = draft{}, result, cancel
	go func() {
		defer cancel()
		info, err := w.bucket.upload(ctx, full, w.opts.Room)
		result <- sent{info, err}
	}()
	return nil
}

func (w *Writer) commit(ctx context.Context) error {
	// Without the lock, a collector may have taken the chunks for leftovers.
	if err := w.lock.renew(ctx); err != nil {
		return err
	}
	// From here on others may rely on these packs, so Close must not take them back.
	batch := w.uploaded
	w.uploaded = nil
	for _, info := range batch {
		p, err := w.bucket.commit(ctx, info)
		if err != nil {
			return err
		}
		w.store.catalog.add(p.name, p)
	}
	return nil
}

func (w *Writer) await(ctx context.Context) error {
	if w.sending == nil {
		return nil
	}
	select {
	case result := <-w.sending:
		if w.sending = nil; result.err != nil {
			return result.err
		}
		if w.uploaded = append(w.uploaded, result.info); len(w.uploaded) < commitBatch {
			return nil
		}
		return w.commit(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Flush returns nil when every blob given so far is durable and protected.
func (w *Writer) Flush(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil && w.lock != nil {
		w.err = w.flush(ctx)
	}
	return w.err
}

func (w *Writer) flush(ctx context.Context) error {
	if err := w.send(ctx); err != nil {
		return err
	}
	if err := w.await(ctx); err != nil {
		return err
	}
	if len(w.uploaded) > 0 {
		if err := w.commit(ctx); err != nil {
			return err
		}
	}
	return w.lock.renew(ctx)
}

// Close ends the protection against collection, so call it once the root is on
// record. What was not flushed is lost. It may be called again. An error
// means only that the lock is left to expire.
func (w *Writer) Close(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sending != nil {
		w.abandon()
		if result := <-w.sending; result.err == nil {
			w.uploaded = append(w.uploaded, result.info)
		}
	}
	w.takeBack(ctx)
	held := w.lock
	w.lock, w.sending, w.draft, w.written, w.err = nil, nil, draft{}, nil, errClosed
	if held == nil {
		return nil
	}
	return held.release(ctx)
}

// takeBack frees the chunks that were never committed, since a write often
// fails for lack of room. What it cannot free is left for a collection.
func (w *Writer) takeBack(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	for _, info := range w.uploaded {
		if w.bucket.purge(ctx, w.bucket.chunkSubject(info.NUID), 0) != nil {
			break
		}
	}
	w.uploaded = nil
}
