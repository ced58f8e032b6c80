package blob

import (
	"context"
	"slices"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Hold protects blobs that are already stored as if they had been Put, and
// reports whether all that mark names are there. While a collection is under
// way it copies them, since that one may have found them dead.
func (w *Writer) Hold(ctx context.Context, mark func(*Marker) error) (whole bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil && w.lock == nil {
		w.err = w.begin(ctx)
	}
	if w.err != nil {
		return false, w.err
	}
	wanted := newMarker(w.store)
	if err := mark(wanted); err != nil {
		return false, err
	}
	whole = len(wanted.broken) == 0
	var copies []*slot
	for id := range wanted.live {
		if found := w.store.catalog.find(id); len(found) > 0 {
			copies = append(copies, found[0])
		} else if !w.written[id] {
			whole = false
		}
	}
	if w.reuse {
		return whole, nil
	}
	// In this order each pack is read once.
	slices.SortFunc(copies, byPosition)
	for _, at := range copies {
		if w.err = w.duplicate(ctx, at.id); problem.Is(w.err, tree.ReasonMissing) {
			whole, w.err = false, nil
		} else if w.err != nil {
			return false, w.err
		}
	}
	return whole, nil
}

func (w *Writer) duplicate(ctx context.Context, id digest.Digest) error {
	data, err := w.store.Get(ctx, id)
	if err != nil {
		return err
	}
	return w.put(ctx, id, data)
}
