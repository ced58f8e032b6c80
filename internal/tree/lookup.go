package tree

import (
	"context"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Finder looks paths up in one tree. It remembers the directories along the
// last path, so look-ups in sorted order read each listing once. It is not
// safe for concurrent use.
type Finder struct {
	walk  *walk
	trail []openListing
}

type openListing struct {
	content Content
	entries []Entry
	totals  Summary // of this listing and those above it
}

// NewFinder reads the root of a tree.
func NewFinder(ctx context.Context, src Source, id digest.Digest) (*Finder, error) {
	w, err := openWalk(ctx, src, id)
	if err != nil {
		return nil, err
	}
	return &Finder{walk: w}, nil
}

// Find returns the entry at a slash-separated path, or the zero Entry. It
// follows no link.
func (f *Finder) Find(ctx context.Context, path string) (Entry, error) {
	at := Entry{Kind: Dir, Content: f.walk.top}
	for level, name := range strings.Split(path, "/") {
		if at.Kind != Dir {
			return Entry{}, nil
		}
		entries, err := f.list(ctx, at.Content, level)
		if err != nil {
			return Entry{}, err
		}
		i, found := slices.BinarySearchFunc(entries, name, func(e Entry, name string) int { return strings.Compare(e.Name, name) })
		if !found {
			return Entry{}, nil
		}
		at = entries[i]
	}
	return at, nil
}

// List returns the entries of the directory at path, where "" is the top, or
// nothing if that is no directory. The caller must not change them.
func (f *Finder) List(ctx context.Context, path string) ([]Entry, error) {
	if path == "" {
		return f.list(ctx, f.walk.top, 0)
	}
	dir, err := f.Find(ctx, path)
	if err != nil || dir.Kind != Dir {
		return nil, err
	}
	return f.list(ctx, dir.Content, strings.Count(path, "/")+1)
}

func (f *Finder) list(ctx context.Context, dir Content, level int) ([]Entry, error) {
	if level < len(f.trail) && f.trail[level].content == dir {
		return f.trail[level].entries, nil
	}
	f.trail = f.trail[:level]
	f.walk.seen = Summary{}
	if level > 0 {
		f.walk.seen = f.trail[level-1].totals
	}
	var entries []Entry
	err := f.walk.enter(ctx, dir, "", level+1).each(func(_ string, e Entry) error {
		entries = append(entries, e)
		return nil
	})
	if err != nil {
		return nil, err
	}
	f.trail = append(f.trail, openListing{dir, entries, f.walk.seen})
	return entries, nil
}
