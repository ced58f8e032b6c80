package blob

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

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
	vouched  map[Seal]bool
	damaged  map[string]bool // the names of packs that a reader has denounced
	written  map[digest.Digest]bool
	draft    draft
	sending  []sending              // the oldest first
	uploaded []jetstream.ObjectInfo // and not yet committed
	err      error
}

// sending is an upload that is under way.
type sending struct {
	result  chan sent
	done    chan struct{}
	abandon context.CancelFunc
}

// maxSending lets packs be compressed while one waits for the server's disk.
const maxSending = 3

const abandonGrace = 500 * time.Millisecond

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
	if has, err := w.has(ctx, id); has || err != nil {
		return err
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

// Keep implements [tree.Keeper].
func (w *Writer) Keep(ctx context.Context, id digest.Digest) (has bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		has, w.err = w.has(ctx, id)
	}
	return has, w.err
}

func (w *Writer) has(ctx context.Context, id digest.Digest) (bool, error) {
	if w.lock == nil {
		if err := w.begin(ctx); err != nil {
			return false, err
		}
	}
	return w.written[id] || w.reuse && w.holds(ctx, id), nil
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
			w.reuse, w.damaged = err == nil, inv.denounced()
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
	if err := w.await(ctx, maxSending-1); err != nil || w.draft.empty() {
		return err
	}
	full, earlier := w.draft, w.sending
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	this := sending{make(chan sent, 1), make(chan struct{}), cancel}
	w.draft, w.sending = draft{}, append(w.sending, this)
	go func() {
		defer cancel()
		defer close(this.done)
		info, err := w.bucket.upload(ctx, full, func(bytes int64) error {
			// Packs go out in turn. The server frees a block of its stream early only if that is read in order.
			for _, upload := range earlier {
				<-upload.done
			}
			if w.opts.Room == nil {
				return nil
			}
			return w.opts.Room(bytes)
		})
		this.result <- sent{info, err}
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
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxSending)
	for _, info := range batch {
		group.Go(func() error {
			p, err := w.bucket.commit(ctx, info)
			if err == nil {
				w.store.catalog.add(p.name, p)
			}
			return err
		})
	}
	return group.Wait()
}

// await returns once no more than the given number of uploads are under way.
func (w *Writer) await(ctx context.Context, left int) error {
	for len(w.sending) > left {
		select {
		case result := <-w.sending[0].result:
			if w.sending = w.sending[1:]; result.info.NUID != "" {
				w.uploaded = append(w.uploaded, result.info)
			}
			if result.err != nil {
				return result.err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if len(w.uploaded) < commitBatch {
		return nil
	}
	return w.commit(ctx)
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
	if err := w.await(ctx, 0); err != nil {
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
	for _, upload := range w.sending {
		// A chunk that is given up on its way could land after it has been taken back.
		defer time.AfterFunc(abandonGrace, upload.abandon).Stop()
	}
	for _, upload := range w.sending {
		if result := <-upload.result; result.info.NUID != "" {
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
