package blob

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

const damagedPrefix = "damaged1."

// Seal names a pack that was seen to hold all that it claims. It matches no
// other pack, and so means nothing in another store.
type Seal digest.Digest

// Trust spares the writer reading the packs that an earlier one's Seals named.
// At worst such a pack has been damaged since. Whoever reads it then finds
// that, and ends the trust.
func (w *Writer) Trust(seals []Seal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.vouched = map[Seal]bool{}
	for _, seal := range seals {
		w.vouched[seal] = true
	}
}

// Seals names, in order, the packs that are still stored and are trusted or known to be sound.
func (w *Writer) Seals() (seals []Seal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.store.catalog.all() {
		if w.trusts(p) || p.sound() {
			seals = append(seals, p.seal)
		}
	}
	slices.SortFunc(seals, func(a, b Seal) int { return bytes.Compare(a[:], b[:]) })
	return seals
}

func (w *Writer) trusts(p *pack) bool { return w.vouched[p.seal] && !w.damaged[p.name] }

func (p *pack) sound() bool {
	for i := range p.slots {
		if !p.slots[i].sound.Load() {
			return false
		}
	}
	return true
}

// holds reports whether the store has a copy of a blob that is known to be
// sound, reading it if need be. In doubt the answer is no, which costs only a
// second copy.
func (w *Writer) holds(ctx context.Context, id digest.Digest) bool {
	copies := w.store.catalog.find(id)
	if slices.ContainsFunc(copies, func(c *slot) bool { return c.sound.Load() && !w.damaged[c.pack.name] || w.trusts(c.pack) }) {
		return true
	}
	found, _, err := w.store.firstSound(ctx, w.bucket, copies)
	if err == nil {
		w.store.survey(ctx, w.bucket, found.pack)
	}
	return err == nil
}

// survey checks all of a pack that has just been read, so that it can earn a seal.
func (s *Store) survey(ctx context.Context, b *bucket, p *pack) {
	if p.surveyed.Swap(true) {
		return
	}
	data, err := s.load(ctx, b, p)
	for i := 0; err == nil && i < len(p.slots); i++ {
		p.slots[i].sound.Store(digest.Of(p.slots[i].in(data)) == p.slots[i].id)
	}
}

// denounce tells every later writer not to trust the packs of these copies. It
// is no more than a try: the reader may have no right to write, or no room.
func (b *bucket) denounce(ctx context.Context, copies []*slot) {
	ctx, cancel := context.WithTimeout(ctx, firstTry)
	defer cancel()
	for _, c := range copies {
		_, _ = b.publishMeta(ctx, jetstream.ObjectInfo{ObjectMeta: jetstream.ObjectMeta{Name: damagedPrefix + c.pack.name}, Bucket: b.name})
	}
}

// denounced returns the names of packs.
func (inv inventory) denounced() map[string]bool {
	names := map[string]bool{}
	for _, name := range inv.named(damagedPrefix) {
		names[strings.TrimPrefix(name, damagedPrefix)] = true
	}
	return names
}
