package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// packed is an image whose configuration has been verified, and whose layers are yet to be.
type packed struct {
	config []byte
	// layers each open a tar archive, which may be compressed.
	layers []func() (io.ReadCloser, error)
	size   int64
}

// unpack makes an entry for id from what find returns, unless there is one.
func (c *Cache) unpack(ctx context.Context, id digest.Digest, progress Progress, find func() (packed, error)) error {
	if touch(c.entry(id)) == nil {
		return nil
	}
	return c.stage(ctx, id.String(), func(dir string) error {
		if _, err := os.Stat(c.entry(id)); err == nil {
			return nil
		}
		p, err := find()
		if err != nil {
			return err
		}
		config, err := c.inspect(p)
		if err != nil {
			return err
		}
		stream := allowance{limits: c.Limits, stored: max(p.size, 1)}
		t, done := newTree(dir, stream), int64(0)
		for i, open := range p.layers {
			layer, err := open()
			if err != nil {
				return damaged(err)
			}
			counted := metered{ctx, layer, func(n int64) error { done += n; progress(min(done, p.size), p.size); return nil }}
			err = t.applyLayer(ctx, counted, config.RootFS.DiffIDs[i], &stream)
			layer.Close()
			if err != nil {
				return damaged(err)
			}
		}
		return c.commit(ctx, id, t, Config{Env: config.Config.Env, Entrypoint: config.Config.Entrypoint, Cmd: config.Config.Cmd})
	})
}

// inspect refuses what can be refused before any layer is read.
func (c *Cache) inspect(p packed) (config v1.ConfigFile, err error) {
	switch err := json.Unmarshal(p.config, &config); {
	case err != nil:
		return config, corrupt("its configuration cannot be read: %v", err)
	case len(p.layers) > c.Limits.Layers:
		return config, tooLarge("it has %d layers, and the limit is %d", len(p.layers), c.Limits.Layers)
	case p.size > c.Limits.Bytes:
		return config, tooLarge("its layers take over %s", manifest.Bytes(c.Limits.Bytes))
	case len(p.layers) == 0 || len(p.layers) != len(config.RootFS.DiffIDs):
		return config, corrupt("it has %d layers, and its configuration lists %d", len(p.layers), len(config.RootFS.DiffIDs))
	case config.OS != "linux" || config.Architecture != architecture:
		return config, wrongPlatform(config.OS + "/" + config.Architecture)
	}
	return config, nil
}

func (t *tree) applyLayer(ctx context.Context, layer io.Reader, want v1.Hash, stream *allowance) error {
	t.layer++
	stored := bufio.NewReaderSize(layer, 64<<10)
	plain, err := decompress(stored)
	if err != nil {
		return err
	}
	defer plain.Close()
	sum := sha256.New()
	hashed := io.TeeReader(metered{ctx, plain, stream.take}, sum)
	for archive := tar.NewReader(hashed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if err := t.apply(header, archive); err != nil {
			return err
		}
	}
	// Both digests cover what follows the archive's end too.
	if _, err := io.Copy(io.Discard, io.MultiReader(hashed, stored)); err != nil {
		return err
	}
	if got := digest.Digest(sum.Sum(nil)); "sha256:"+got.String() != want.String() {
		return corrupt("layer %d unpacks to sha256:%s, not %s", t.layer, got, want)
	}
	return nil
}

func decompress(stored *bufio.Reader) (io.ReadCloser, error) {
	switch magic, err := stored.Peek(4); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return gzip.NewReader(stored)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	default:
		return io.NopCloser(stored), nil
	}
}
