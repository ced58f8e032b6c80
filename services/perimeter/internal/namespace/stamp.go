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

// sources are the paths that the building of blank depends on. A box finds every other file when its program first asks.
func (r *rung) sources(blank box.Spec) []string {
	paths := []string{r.config.Guest}
	if r.tenant != nil {
		binary, _ := r.tenant.Binary() // Without it no box is built.
		paths = append(paths, binary)
	}
	if blank.Root != nil {
		return append(paths, blank.Root.Dir)
	}
	shown := slices.Concat(hostroot.Dirs, glob(hostroot.Etc))
	if blank.Grant.Filesystem == grant.FilesystemFull {
		// A layer may have its own copies of these.
		for _, root := range shown {
			for _, dir := range topDirs(root, nil) {
				paths = append(paths, filepath.Join(root, dir))
			}
		}
	}
	// A name that appears, or is replaced, changes the nearest directory that there is.
	for _, pattern := range slices.Concat(hostroot.Etc, hostroot.Covered) {
		dir := filepath.Dir(pattern)
		for dir != "/" && unix.Access(dir, unix.F_OK) != nil {
			dir = filepath.Dir(dir)
		}
		paths = append(paths, dir)
	}
	return slices.Compact(slices.Sorted(slices.Values(append(paths, shown...))))
}

// stamp is a text that changes when one of the paths does, or the host's mounts.
func stamp(paths []string) string {
	var text strings.Builder
	for _, path := range paths {
		var stat unix.Stat_t
		_ = unix.Stat(path, &stat) // A file that has gone gives another text, as it should.
		fmt.Fprintln(&text, stat.Dev, stat.Ino, stat.Size, stat.Ctim.Nano())
	}
	mounts, _ := os.ReadFile("/proc/self/mountinfo") // Without it no box is built.
	text.Write(mounts)
	return text.String()
}
