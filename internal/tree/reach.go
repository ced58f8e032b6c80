package tree

import (
	"context"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Reach finds the blobs that trees are made of. It reads no file's content,
// and reads a subtree once however many trees share it.
type Reach struct {
	src  Source
	mark func(digest.Digest)
	// The same bytes can be a file in one place and a listing in another, so
	// having marked a blob does not mean having looked inside it.
	done map[Content]bool
}

// NewReach returns a Reach that calls mark at least once for each blob.
func NewReach(src Source, mark func(digest.Digest)) *Reach {
	return &Reach{src: src, mark: mark, done: map[Content]bool{}}
}

// Add marks the blobs of one tree. Where a blob is missing it marks all that
// can still be reached, and then returns that problem.
func (r *Reach) Add(ctx context.Context, id digest.Digest) error {
	if id.IsZero() {
		return nil
	}
	r.mark(id)
	w, err := openWalk(ctx, r.src, id)
	if err != nil {
		return err
	}
	return r.dir(ctx, w, w.top, "", 1)
}

func (r *Reach) dir(ctx context.Context, w *walk, dir Content, path string, depth int) error {
	if r.done[dir] {
		return nil
	}
	if err := r.Stream(ctx, dir); err != nil {
		return err
	}
	var missing error
	err := w.enter(ctx, dir, path, depth).each(func(path string, e Entry) (err error) {
		if e.Kind == Dir {
			err = r.dir(ctx, w, e.Content, path, depth+1)
		} else {
			err = r.Stream(ctx, e.Content)
		}
		if problem.Is(err, ReasonMissing) {
			missing, err = err, nil
		}
		return err
	})
	if err != nil {
		return err
	}
	r.done[dir] = missing == nil
	return missing
}

// Stream marks the blobs of one string of bytes.
func (r *Reach) Stream(ctx context.Context, c Content) error {
	if c.Size == 0 {
		return nil
	}
	r.mark(c.Ref)
	if c.Size <= MaxBlobSize {
		return nil
	}
	index, err := c.index(ctx, r.src)
	for id := range slices.Chunk(index, digestSize) {
		r.mark(digest.Digest(id))
	}
	return err
}
