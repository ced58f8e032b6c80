package workspace

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/gitfile"
)

// planIndex merges the staging area path by path, so that what the user has
// staged stays staged.
func (r *repoPlanner) planIndex(ctx context.Context, v versions) error {
	if v.theirs.Kind != tree.File {
		return nil
	}
	var sides []gitfile.Staging // the user's, the bases, the run's
	for _, side := range slices.Concat([]view{r.disk}, each(r.bases, func(s stored) view { return s }), []view{r.result}) {
		staging, ok, err := readIndex(ctx, side, v.path)
		switch {
		case err != nil:
			return err
		case ok:
			sides = append(sides, staging)
		case len(sides) > len(r.bases):
			r.skip(v.path, "the run's index is malformed, or of a kind that yours is not")
			return nil
		default: // the user works with a split or sparse index
			return r.planWhole(ctx, v)
		}
	}
	ours, bases, theirs := sides[0], sides[1:len(sides)-1], sides[len(sides)-1]
	if ours.HashSize != 0 && ours.HashSize != theirs.HashSize {
		r.conflict(v.path, "the run's repository uses another hash function")
		return nil
	}
	ours.HashSize = theirs.HashSize
	if !r.mergeIndex(v.path, bases, ours, theirs) {
		return nil
	}
	// Git trusts a cached time that is older than the index. In a newer index,
	// an edit made just after the user's last refresh could go unnoticed.
	for path, entries := range ours.Paths {
		ours.Paths[path] = gitfile.Uncached(entries)
	}
	return r.write(ctx, gitState, v.path, tree.Content{}, ours.Encode())
}

// mergeIndex changes ours, and reports whether it did.
func (r *repoPlanner) mergeIndex(file string, bases []gitfile.Staging, ours, theirs gitfile.Staging) (changed bool) {
	paths := maps.Clone(theirs.Paths)
	for _, base := range bases {
		maps.Copy(paths, base.Paths)
	}
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		inBases := each(bases, func(base gitfile.Staging) gitfile.Meaning { return base.At(path) })
		switch threeWay(inBases, ours.At(path), theirs.At(path)) {
		case keep:
		case take:
			ours.Paths[path], changed = theirs.Paths[path], true
		case clash:
			r.conflict(file, "you and the run both staged "+show(path))
		}
	}
	return changed
}

// readIndex reports whether it understood the file. An absent one is empty.
func readIndex(ctx context.Context, v view, file string) (gitfile.Staging, bool, error) {
	data, err := v.read(ctx, file, maxIndexSize)
	switch {
	case errors.Is(err, errNotPlain):
		return gitfile.Staging{}, false, nil
	case data == nil || err != nil:
		return gitfile.Staging{Paths: map[string][]gitfile.Staged{}}, true, err
	}
	staging, ok := gitfile.ParseIndex(data)
	return staging, ok, nil
}
