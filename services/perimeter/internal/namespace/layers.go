package namespace

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

// maxOpenedDirs bounds the directories of one layer that are made writable in advance.
const maxOpenedDirs = 1000

// addLayer gives an overlay a place on the box's disk for changes.
//
// An overlay changes a file or directory only for its owner. Where the host's
// root cannot be mapped to the box's user, the layer starts with the box's own
// copies of the directories nearest the top, in which files can then be
// created, replaced and deleted.
func addLayer(site *hostbox.Site, node *boot.Node, number int, mapped bool) error {
	node.OnDisk = "layer" + strconv.Itoa(number)
	upper := node.OnDisk + "/upper"
	if err := errors.Join(site.Mkdir(node.OnDisk, 0o700), site.Mkdir(upper, 0o755), site.Mkdir(node.OnDisk+"/work", 0o700)); err != nil || mapped {
		return err
	}
	for _, dir := range topDirs(string(node.Source.Path), node.Omit) {
		if err := site.Mkdir(upper+"/"+dir, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// topDirs lists public directories under root, parents first. It goes deepest
// under "local", which is where software is installed by hand.
func topDirs(root string, omit []wire.Raw) (dirs []string) {
	const depth, localDepth = 2, 5
	level := []string{"."}
	for n := 0; n < localDepth; n++ {
		var next []string
		for _, parent := range level {
			if n >= depth && !within("local", parent) {
				continue
			}
			entries, _ := os.ReadDir(filepath.Join(root, parent)) // One that cannot be read stays as it is.
			for _, entry := range entries {
				dir := filepath.Join(parent, entry.Name())
				if !entry.IsDir() || slices.Contains(omit, wire.Raw(dir)) || len(dirs)+len(next) >= maxOpenedDirs {
					continue
				}
				if info, err := entry.Info(); err == nil && info.Mode()&0o005 == 0o005 {
					next = append(next, dir)
				}
			}
		}
		dirs, level = append(dirs, next...), next
	}
	return dirs
}
