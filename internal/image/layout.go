package image

import (
	"context"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// layout is a directory in the OCI image layout.
type layout struct{ root *os.Root }

func (l layout) manifest(id digest.Digest) (io.ReadCloser, error) { return l.blob(id) }

func (l layout) blob(id digest.Digest) (io.ReadCloser, error) {
	return openRegular(l.root.OpenFile, "blobs/sha256/"+id.String())
}

// openRegular neither waits on a FIFO nor reads a device.
func openRegular(open func(string, int, fs.FileMode) (*os.File, error), name string) (io.ReadCloser, error) {
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, &fs.PathError{Op: "open", Path: name, Err: errNotRegular}
	}
	return file, nil
}

func (c *Cache) loadLayout(ctx context.Context, path string, pin digest.Digest, progress Progress) (id digest.Digest, err error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return id, unreadable(err)
	}
	defer root.Close()
	l := layout{root}
	top, err := l.pick(pin)
	if err != nil {
		return id, err
	}
	if id, err = digestOf(top.Digest); err != nil {
		return id, err
	}
	if err := checkPin(id, pin); err != nil {
		return id, err
	}
	data, err := readDocument(l.manifest, top)
	if err != nil {
		return id, err
	}
	return id, c.unpack(ctx, id, progress, func() (packed, error) { return follow(l, data) })
}

// pick returns the layout's image with the pinned digest, or else its only one for this host.
func (l layout) pick(pin digest.Digest) (none v1.Descriptor, err error) {
	file, err := openRegular(l.root.OpenFile, "index.json")
	if err != nil {
		return none, unreadable(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxDocument+1))
	if err != nil {
		return none, unreadable(err)
	}
	index, err := parseDocument(data)
	if err != nil {
		return none, err
	}
	if i := slices.IndexFunc(index.Manifests, func(d v1.Descriptor) bool { return d.Digest.Hex == pin.String() }); i >= 0 {
		return index.Manifests[i], nil
	}
	fit, err := choose(index.Manifests)
	if err != nil {
		return none, err
	}
	if slices.ContainsFunc(fit, func(d v1.Descriptor) bool { return d.Digest != fit[0].Digest }) {
		return none, problem.Invalid(ReasonBadReference, "the layout holds %d images", len(fit)).
			Fix("add the digest of one from its index.json, as in oci:DIR@%s", fit[0].Digest)
	}
	return fit[0], nil
}
