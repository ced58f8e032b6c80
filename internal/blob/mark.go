package blob

import (
	"context"
	"slices"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Marker gathers the blobs that a collection must keep. It is not safe for
// concurrent use.
type Marker struct {
	live   map[digest.Digest]bool
	reach  *tree.Reach
	broken []digest.Digest
}

func newMarker(src tree.Source) *Marker {
	m := &Marker{live: map[digest.Digest]bool{}}
	m.reach = tree.NewReach(src, m.Blob)
	return m
}

// Blob keeps one blob.
func (m *Marker) Blob(id digest.Digest) { m.live[id] = true }

// Trees keeps everything in the given trees. A tree that is malformed or
// already incomplete is kept as far as it can be read, and is named in the
// report: any client can put such a root on record, and it must not stop every
// later collection.
func (m *Marker) Trees(ctx context.Context, roots ...digest.Digest) error {
	for _, root := range roots {
		if slices.Contains(m.broken, root) {
			continue
		}
		if err := m.reach.Add(ctx, root); isBroken(err) {
			m.broken = append(m.broken, root)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Streams keeps the given strings of bytes, each as far as it can be read.
func (m *Marker) Streams(ctx context.Context, streams ...tree.Content) error {
	for _, stream := range streams {
		if err := m.reach.Stream(ctx, stream); err != nil && !isBroken(err) {
			return err
		}
	}
	return nil
}

func isBroken(err error) bool {
	return problem.Is(err, tree.ReasonMissing) || problem.Is(err, tree.ReasonInvalid) || problem.Is(err, tree.ReasonTooLarge)
}
