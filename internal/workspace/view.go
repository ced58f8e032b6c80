package workspace

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// view is one version of a workspace: a stored tree or the user's directory.
// Paths are slash-separated, "" is the top, and no link is followed.
type view interface {
	// list gives names and kinds, and nothing for what is not a directory.
	list(ctx context.Context, dir string) ([]tree.Entry, error)
	// read gives nil for an absent path, and errNotPlain for anything but a
	// regular file of at most limit bytes.
	read(ctx context.Context, path string, limit int64) ([]byte, error)
}

var errNotPlain = errors.New("not a regular file, or too large")

// stored is the view of a tree.
type stored struct {
	*tree.Finder
	src tree.Source
}

func openStored(ctx context.Context, src tree.Source, id digest.Digest) (stored, error) {
	finder, err := tree.NewFinder(ctx, src, id)
	return stored{finder, src}, err
}

func (s stored) list(ctx context.Context, dir string) ([]tree.Entry, error) { return s.List(ctx, dir) }

func (s stored) read(ctx context.Context, path string, limit int64) ([]byte, error) {
	e, err := s.Find(ctx, path)
	if err != nil || e.Kind == tree.Absent {
		return nil, err
	}
	return readEntry(ctx, s.src, e, limit)
}

func readEntry(ctx context.Context, src tree.Source, e tree.Entry, limit int64) ([]byte, error) {
	if e.Kind != tree.File || e.Size > limit {
		return nil, errNotPlain
	}
	data := make([]byte, e.Size)
	_, err := io.ReadFull(tree.NewReader(ctx, src, e.Content), data)
	return data, err
}

func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

// parents yields the directories above a path, from the top down, without "".
func parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(path) {
			if path[i] == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}

func show(path string) string { return printable.Clip(printable.Line(path), 200) }
