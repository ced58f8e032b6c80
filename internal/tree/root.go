package tree

import (
	"bytes"
	"context"
	"sync"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

const (
	rootMagic = "bailey-tree 1\n"
	rootSize  = len(rootMagic) + 3*8 + contentSize
)

func encodeRoot(totals Summary, top Content) []byte {
	b := []byte(rootMagic)
	for _, n := range []int64{totals.Entries, totals.Files, totals.Bytes} {
		b = order.AppendUint64(b, uint64(n))
	}
	return top.appendTo(b)
}

// Size reads one blob and returns the totals that the tree declares. Nothing
// in this package will read more out of the tree than that.
func Size(ctx context.Context, src Source, id digest.Digest) (Summary, error) {
	w, err := openWalk(ctx, src, id)
	if err != nil {
		return Summary{}, err
	}
	return w.declared, nil
}

// walk reads the listings of one tree, and holds it to its declared totals.
// That is what stops a few blobs that name each other many times from
// expanding without end.
type walk struct {
	src      Source
	top      Content
	declared Summary

	mu   sync.Mutex // for cursors that run at once
	seen Summary
}

func openWalk(ctx context.Context, src Source, id digest.Digest) (*walk, error) {
	w := &walk{src: src, declared: Summary{ID: id}, seen: Summary{ID: id}}
	if id.IsZero() {
		return w, nil
	}
	data, err := src.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	fields, ok := bytes.CutPrefix(data, []byte(rootMagic))
	if !ok || len(data) != rootSize {
		return nil, invalid("%s is not the root of a version 1 tree", id.Short())
	}
	for i, n := range []*int64{&w.declared.Entries, &w.declared.Files, &w.declared.Bytes} {
		if *n = int64(order.Uint64(fields[8*i:])); *n < 0 {
			return nil, invalid("its root declares a negative total")
		}
	}
	if w.top, err = parseContent(fields[3*8:]); err != nil {
		return nil, err
	}
	return w, w.declared.checkLimits()
}

// cursor steps through one directory of a walk.
type cursor struct {
	walk    *walk
	listing listing
	path    string
	depth   int // of the entries: 1 in the top directory
}

func (w *walk) enter(ctx context.Context, dir Content, path string, depth int) *cursor {
	return &cursor{walk: w, listing: listing{in: NewReader(ctx, w.src, dir)}, path: path, depth: depth}
}

// next returns the zero Entry at the end.
func (c *cursor) next() (Entry, error) {
	e, err := c.listing.next()
	if err != nil || e.Kind == Absent {
		return Entry{}, err
	}
	c.walk.mu.Lock()
	c.walk.seen.count(e)
	seen, declared := c.walk.seen, c.walk.declared
	c.walk.mu.Unlock()
	if seen.Entries > declared.Entries || seen.Files > declared.Files || seen.Bytes > declared.Bytes {
		return Entry{}, invalid("it holds more than the %d entries and %d bytes that it declares", declared.Entries, declared.Bytes)
	}
	return e, checkPlace(join(c.path, e.Name), c.depth)
}

// each calls visit with the entries that are left, and their paths.
func (c *cursor) each(visit func(path string, e Entry) error) error {
	for {
		e, err := c.next()
		if err != nil || e.Kind == Absent {
			return err
		}
		if err := visit(join(c.path, e.Name), e); err != nil {
			return err
		}
	}
}
