package rootfs

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
)

func bundleNodes(root boot.Root) (nodes []boot.Node) {
	for _, bundle := range root.Bundles {
		for _, path := range bundle.Paths {
			nodes = append(nodes, boot.Node{Kind: boot.Text, Path: wire.Raw(path), Text: bundle.Text})
		}
	}
	return nodes
}

// replace puts a file of the box's own at a path, or else mounts one over it.
// Whatever is the host's is on a read-only mount or under a layer by now.
func (b *builder) replace(node boot.Node) error {
	at, err := locate(newRoot, string(node.Path))
	if err != nil {
		return err
	}
	content := strings.NewReader(string(node.Text))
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
