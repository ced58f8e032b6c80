package parcel

import (
	"context"
	"io"
	"path"
	"syscall"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// FromTree is the entry for one of a stored tree.
func FromTree(e tree.Entry) visit.Entry {
	switch e.Kind {
	case tree.Dir:
		return visit.Entry{Name: e.Name, Kind: visit.Directory, Mode: e.Mode}
	case tree.Link:
		return visit.Entry{Name: e.Name, Kind: visit.Link, Mode: e.Mode, Target: e.Target}
	default:
		return visit.Entry{Name: e.Name, Kind: visit.Regular, Mode: e.Mode, Size: e.Size}
	}
}

// Stored is the Source for a checkpoint, for as long as ctx lasts.
func Stored(ctx context.Context, blobs tree.Source, id digest.Digest) (Source, error) {
	finder, err := tree.NewFinder(ctx, blobs, id)
	return stored{ctx, blobs, finder}, err
}

type stored struct {
	ctx    context.Context
	blobs  tree.Source
	finder *tree.Finder
}

func (s stored) Entry(name string) (visit.Entry, error) {
	if name == "." {
		return visit.Entry{Name: name, Kind: visit.Directory, Mode: 0o755}, nil
	}
	e, err := s.finder.Find(s.ctx, name)
	if err == nil && e.Kind == tree.Absent {
		err = syscall.ENOENT
	}
	return FromTree(e), err
}

func (s stored) Names(dir string) (names []string, err error) {
	entries, err := s.finder.List(s.ctx, path.Join("/", dir)[1:])
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return names, err
}

func (s stored) Open(name string, offset int64) (io.ReadCloser, int64, error) {
	e, err := s.finder.Find(s.ctx, name)
	if err != nil {
		return nil, 0, err
	}
	content := tree.NewReader(s.ctx, s.blobs, e.Content)
	_, err = io.CopyN(io.Discard, content, min(offset, e.Size))
	return io.NopCloser(content), e.Size, err
}
