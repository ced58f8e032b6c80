package namespace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/hostroot"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// stamp is a text that changes when a box that was built from blank earlier would
// differ from one built now. It covers only what a build looks at: a box finds
// every other file when its program first asks.
func (r *rung) stamp(blank box.Spec) string {
	paths := []string{r.config.Guest}
	if r.tenant != nil {
		binary, _ := r.tenant.Binary() // One that has gone gives another text, as it should.
		paths = append(paths, binary)
	}
	if blank.Root != nil {
		paths = append(paths, blank.Root.Dir)
	} else {
		paths = append(paths, hostPaths(blank.Grant.Filesystem == grant.FilesystemFull)...)
	}
	var text strings.Builder
	for _, path := range paths {
		var stat unix.Stat_t
		_ = unix.Stat(path, &stat) // Likewise.
		fmt.Fprintln(&text, path, stat.Dev, stat.Ino, stat.Size, stat.Ctim.Nano())
	}
	mounts, _ := os.ReadFile("/proc/self/mountinfo") // Without it no box is built.
	text.Write(mounts)
	return text.String()
}

// hostPaths are those that a root made of the host's files mounts, copies, covers or passes through.
func hostPaths(writable bool) []string {
	paths := slices.Concat(hostroot.Dirs, glob(hostroot.Etc))
	if writable {
		// A layer may have its own copies of these.
		for _, root := range paths {
			for _, dir := range topDirs(root, nil) {
				paths = append(paths, filepath.Join(root, dir))
			}
		}
	}
	for _, pattern := range hostroot.Covered {
		if dir := filepath.Dir(pattern); dir != "/etc" {
			paths = append(paths, glob([]string{dir})...)
		}
	}
	return paths
}
