package rootfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strconv"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
)

// bundleNodes stand for the bundles where room is made in an image.
func bundleNodes(root boot.Root) (nodes []boot.Node) {
	for _, bundle := range root.Bundles {
		for _, path := range bundle.Paths {
			nodes = append(nodes, boot.Node{Kind: boot.Text, Path: wire.Raw(path)})
		}
	}
	return nodes
}

func (b *builder) addBundle(bundle boot.Bundle) error {
	content := b.files.Get(bundle.Content)
	defer content.Close()
	for _, path := range bundle.Paths {
		if err := b.replace(path, io.NewSectionReader(content, 0, math.MaxInt64)); err != nil {
			return fmt.Errorf("providing %s: %w", path, err)
		}
	}
	return nil
}

// replace puts a file of the box's own at a path, or else mounts one over it.
// Whatever is the host's is on a read-only mount or under a layer by now.
func (b *builder) replace(path string, content io.Reader) error {
	at, err := locate(newRoot, path)
	if err != nil {
		return err
	}
	if err := os.Remove(at); err == nil || errors.Is(err, fs.ErrNotExist) {
		return writeFile(at, content)
	}
	if _, err := os.Lstat(at); errors.Is(err, fs.ErrNotExist) {
		return nil // A mount hides the bundle, and has none of its own.
	}
	b.layers++
	staged := stage + "/" + strconv.Itoa(b.layers)
	if err := writeFile(staged, content); err != nil {
		return err
	}
	return bind(staged, at, readOnly)
}
