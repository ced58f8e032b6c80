package image

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"

	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// archive is the path of what `docker save` writes. The library's reader for
// these follows links without end and reads documents of any size, so it is not used.
type archive string

type member struct {
	io.Reader
	io.Closer
}

// open finds a member. Docker stores a repeated layer as a link to the first.
func (a archive) open(name string) (io.ReadCloser, error) {
	for range maxLinks {
		file, err := openRegular(os.OpenFile, string(a))
		if err != nil {
			return nil, unreadable(err)
		}
		members := tar.NewReader(file)
		header, err := members.Next()
		for err == nil && path.Clean(header.Name) != path.Clean(name) {
			header, err = members.Next()
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			return member{members, file}, nil
		}
		file.Close()
		switch {
		case errors.Is(err, io.EOF):
			return nil, corrupt("the archive has no %.200q", name)
		case err != nil:
			return nil, problem.From(corrupt("%v", err)).Fix("give the whole, uncompressed output of `docker save`")
		case header.Typeflag == tar.TypeSymlink:
			name = path.Join(path.Dir(name), header.Linkname)
		default:
			name = header.Linkname
		}
	}
	return nil, corrupt("the archive has a loop of links")
}

func (a archive) read(name string) ([]byte, error) {
	content, err := a.open(name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, maxDocument+1))
	if len(data) > maxDocument {
		return nil, tooLarge("%.200q has over %d bytes", name, maxDocument)
	}
	return data, damaged(err)
}

// loadArchive names the image as Docker does: by the digest of its
// configuration, which holds the digests of its layers.
func (c *Cache) loadArchive(ctx context.Context, path string, pin digest.Digest, progress Progress) (id digest.Digest, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return id, unreadable(err)
	}
	a, p := archive(path), packed{size: info.Size()}
	data, err := a.read("manifest.json")
	if err != nil {
		return id, err
	}
	var images tarball.Manifest
	if err := json.Unmarshal(data, &images); err != nil {
		return id, corrupt("its manifest cannot be read: %v", err)
	}
	if len(images) != 1 {
		return id, problem.Invalid(ReasonBadReference, "the archive holds %d images", len(images)).Fix("save exactly one in it")
	}
	if p.config, err = a.read(images[0].Config); err != nil {
		return id, err
	}
	id = digest.Of(p.config)
	if err := errors.Join(checkName(images[0].Config, id), checkPin(id, pin)); err != nil {
		return id, err
	}
	for _, name := range images[0].Layers {
		p.layers = append(p.layers, func() (io.ReadCloser, error) { return a.open(name) })
	}
	return id, c.unpack(ctx, id, progress, func() (packed, error) { return p, nil })
}

// checkName compares a member with the digest that its name holds, if it holds one.
func checkName(name string, id digest.Digest) error {
	if named := hexDigest().FindString(name); named != "" && named != id.String() {
		return corrupt("%.200q does not match its digest", name)
	}
	return nil
}

var hexDigest = lazy.Regexp(`[0-9a-f]{64}`)
