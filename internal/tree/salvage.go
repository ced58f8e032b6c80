package tree

import (
	"context"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// SalvageLimit is the size of the largest file that Salvage reads.
const SalvageLimit = 1 << 20

// Salvage is Scan for a directory that is too large to store, which is most
// often the work of a few files. A file over SalvageLimit stays as it is in
// the earlier tree, so that it does not look deleted, or is left out if it is
// new. unsaved is told of each whose present content is thereby lost.
func Salvage(ctx context.Context, dir string, sink Sink, src Source, earlier digest.Digest, opts ScanOptions, unsaved func(path string)) (Summary, error) {
	finder, err := NewFinder(ctx, src, earlier)
	if err != nil {
		return Summary{}, err
	}
	opts.Filter = func(c *Candidate) (Decision, error) {
		if c.Kind != File || c.Size <= SalvageLimit {
			return Decision{}, nil
		}
		before, err := finder.Find(ctx, c.Path)
		if before.Kind != File || before.Size != c.Size || before.ModTime != c.stat.Mtim.Nano() {
			unsaved(c.Path)
		}
		return Decision{Skip: before.Kind != File, Instead: &before}, err
	}
	return Scan(ctx, dir, sink, opts)
}
