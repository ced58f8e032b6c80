package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Progress is told how many bytes of an image have been read.
type Progress func(done, total int64)

// Resolve finds what ref names now, brings it into the cache and opens it. It
// reads whatever path ref names, so ref must come from this process's own user.
func (c *Cache) Resolve(ctx context.Context, ref manifest.Image, progress Progress) (*Image, error) {
	if progress == nil {
		progress = func(int64, int64) {}
	}
	image, err := c.resolve(ctx, ref, progress)
	return image, about(ref, err)
}

// Pinned opens the image with ref's digest, and pulls it if it is a registry's
// and is not cached. It reads no path that ref names, so ref may come from anyone.
func (c *Cache) Pinned(ctx context.Context, ref manifest.Image) (*Image, error) {
	if ref.Pin().IsZero() {
		return nil, about(ref, problem.Invalid(ReasonBadReference, "it is not pinned by digest").Fix("end it in @sha256:DIGEST"))
	}
	if kind, _ := ref.Source(); kind == manifest.ImageRegistry {
		return c.Resolve(ctx, ref, nil)
	}
	image, err := c.openFrom(ctx, string(ref.Unpinned()), ref.Pin())
	if errors.Is(err, fs.ErrNotExist) {
		err = problem.Refused(ReasonMissing, "it is not in this host's cache, and only an image in a registry can be fetched").
			Fix("push it to a registry; or run the client as the host's user, with its BAILEY_CACHE (`bailey down` restarts the local daemon with yours)")
	}
	return image, about(ref, err)
}

func (c *Cache) resolve(ctx context.Context, ref manifest.Image, progress Progress) (*Image, error) {
	kind, where := ref.Source()
	if kind == manifest.ImageRegistry {
		return c.pull(ctx, where, ref.Pin(), progress)
	}
	source, pin := string(ref.Unpinned()), ref.Pin()
	if image, err := c.openFrom(ctx, source, pin); !errors.Is(err, fs.ErrNotExist) {
		return image, err
	}
	path, err := filepath.Abs(where)
	if err != nil {
		return nil, unreadable(err)
	}
	load := map[manifest.ImageKind]func(context.Context, string, digest.Digest, Progress) (digest.Digest, error){
		manifest.ImageLayout: c.loadLayout, manifest.ImageArchive: c.loadArchive, manifest.ImageDirectory: c.loadDirectory,
	}[kind]
	id, err := load(ctx, path, pin, progress)
	if err != nil {
		return nil, err
	}
	return c.vouch(ctx, source, id)
}

// checkPin accepts any digest if there is no pin.
func checkPin(found, pin digest.Digest) error {
	if pin.IsZero() || found == pin {
		return nil
	}
	return problem.Refused(ReasonMismatch, "it has changed: its digest is now sha256:%s", found).
		Fix("restore it, or name it without the old digest")
}

func stale(tag string, id digest.Digest) string {
	return fmt.Sprintf("the registry of %s cannot be reached; using the copy that was pulled before (sha256:%s)", tag, id.Short())
}
