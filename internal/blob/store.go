package blob

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The reasons of this package's problems, beside [tree.ReasonMissing].
const (
	// ReasonNoStore means that [Ensure] has not been called for the tenant.
	ReasonNoStore problem.Reason = "blob_store_missing"
	// ReasonLockLost means that a writer or collector was silent for so long
	// that it was taken for dead. Its work must be done again.
	ReasonLockLost problem.Reason = "blob_lock_lost"
	// ReasonFull means that the store has reached the size that a fleet's operator set.
	ReasonFull problem.Reason = "blob_store_full"
	// ReasonBusy means that a collection could not start.
	ReasonBusy problem.Reason = "blob_store_busy"
)

// Store is one tenant's blobs. It is a [tree.Source], is safe for concurrent
// use, and may be kept while other processes write and collect.
type Store struct {
	// Patience is how long each exchange waits for a bus that is away. Zero
	// means until its context ends. Set it before the first use.
	Patience time.Duration

	js      jetstream.JetStream
	tenant  string
	lockTTL time.Duration

	opened  atomic.Pointer[bucket]
	listing chan struct{} // held from a listing until the catalog reflects it
	catalog *catalog
	cache   cache
}

// Open does no I/O.
func Open(js jetstream.JetStream, tenant string) *Store {
	return &Store{js: js, tenant: tenant, lockTTL: 30 * time.Second, listing: make(chan struct{}, 1), catalog: newCatalog()}
}

func (s *Store) bucket(ctx context.Context) (*bucket, error) {
	if b := s.opened.Load(); b != nil {
		return b, nil
	}
	b, err := openBucket(ctx, s.js, s.tenant, s.Patience)
	if err == nil {
		s.opened.Store(b)
	}
	return b, err
}

// refresh lists the bucket and updates the catalog.
func (s *Store) refresh(ctx context.Context, b *bucket) (inventory, error) {
	select {
	case s.listing <- struct{}{}:
		defer func() { <-s.listing }()
	case <-ctx.Done():
		return inventory{}, ctx.Err()
	}
	inv, err := b.list(ctx)
	if err != nil {
		return inventory{}, err
	}
	return inv, s.catalog.update(ctx, b, inv)
}

// Get implements [tree.Source].
func (s *Store) Get(ctx context.Context, id digest.Digest) ([]byte, error) {
	b, err := s.bucket(ctx)
	if err != nil {
		return nil, err
	}
	copies := s.catalog.find(id)
	// A collector can move a blob between a listing and the read after it, so
	// a blob is missing only when two fresh listings offer nothing new.
	for unchanged, round := 0, 0; unchanged < 2 && round < 8; round++ {
		if _, data, err := s.firstSound(ctx, b, copies); !errors.Is(err, errDamaged) {
			return data, err
		}
		if _, err := s.refresh(ctx, b); err != nil {
			return nil, err
		}
		tried := copies
		if copies = s.catalog.find(id); slices.Equal(tried, copies) {
			unchanged++
		}
	}
	b.denounce(ctx, copies)
	return nil, tree.Missing(id)
}

// firstSound returns errDamaged only if it is sure that no copy is sound.
func (s *Store) firstSound(ctx context.Context, b *bucket, copies []*slot) (*slot, []byte, error) {
	failure := errDamaged
	for _, candidate := range copies {
		data, err := s.read(ctx, b, candidate)
		if err == nil {
			return candidate, data, nil
		}
		if !errors.Is(err, errDamaged) {
			failure = err
		}
	}
	return nil, nil, failure
}

// read returns one copy of a blob, checked against its digest.
func (s *Store) read(ctx context.Context, b *bucket, at *slot) ([]byte, error) {
	data, err := s.load(ctx, b, at.pack)
	if err != nil && !errors.Is(err, errDamaged) {
		return nil, err
	}
	if err != nil || digest.Of(at.in(data)) != at.id {
		for i := range at.pack.slots {
			at.pack.slots[i].sound.Store(false)
		}
		return nil, errDamaged
	}
	at.sound.Store(true)
	return at.in(data), nil
}

// load is fetch through the cache. Of those who want one pack at once, only the first fetches it.
func (s *Store) load(ctx context.Context, b *bucket, p *pack) ([]byte, error) {
	entry, ok := s.cache.get(p)
	if ok {
		return entry.data, entry.err
	}
	select {
	case p.fetching <- struct{}{}:
		defer func() { <-p.fetching }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if entry, ok = s.cache.get(p); !ok {
		entry.pack = p
		if entry.data, entry.err = b.fetch(ctx, p); entry.err == nil || errors.Is(entry.err, errDamaged) {
			s.cache.put(entry)
		}
	}
	return entry.data, entry.err
}
