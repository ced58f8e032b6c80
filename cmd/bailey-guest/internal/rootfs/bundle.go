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

// bundleNodes stand for the bundles where room is made in an image.
func bundleNodes(root boot.Root) (nodes []boot.Node) {
	for _, path := range root.Bundles {
		nodes = append(nodes, boot.Node{Kind: boot.Text, Path: wire.Raw(path)})
	}
	return nodes
}

// addBundle gives the host a mount of the file alone, which stays writable when the box's own is sealed.
func (b *builder) addBundle(path string, host *os.File) error {
	made, err := b.replace(path)
	if err != nil {
		return err
	}
	mount, err := boot.CloneTree(made)
	if err != nil {
		return err
	}
	defer mount.Close()
	return boot.HandBack(host, int(mount.Fd()))
}

// replace puts an empty file of the box's own at a path, or else mounts one over it, and
// returns where it made that. Whatever is the host's is on a read-only mount or under a layer by now.
func (b *builder) replace(path string) (string, error) {
	at, err := locate(newRoot, path)
	if err != nil {
		return "", err
	}
	if err := os.Remove(at); err == nil || errors.Is(err, fs.ErrNotExist) {
		return at, writeFile(at, strings.NewReader(""))
	}
	b.layers++
	staged := stage + "/" + strconv.Itoa(b.layers)
	if err := writeFile(staged, strings.NewReader("")); err != nil {
		return "", err
	}
	if _, err := os.Lstat(at); errors.Is(err, fs.ErrNotExist) {
		return staged, nil // A mount hides the bundle, and has none of its own.
	}
	return staged, bind(staged, at, readOnly)
}
