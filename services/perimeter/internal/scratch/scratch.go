// Package scratch makes, measures and removes the host storage that a box writes to.
package scratch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/proctree"
)

// Remove deletes dir, whatever depth and modes a box gave to what is in it.
// No process of that box may be left.
func Remove(dir string) error {
	w := walker{unlock: true, visit: func(dir int, name string, stat *unix.Stat_t) error {
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
		}
		return unix.Unlinkat(dir, name, 0)
	}}
	err := w.walk(context.Background(), dir)
	if err == nil {
		err = os.Remove(dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("removing %s: %w", dir, err)
	}
	return nil
}

// entryCost is the least that a name is charged, since empty files use up inodes.
const entryCost = 512

// Usage is how much disk a box holds: what is under dir, and the deleted files
// that descendants of guest still have open.
//
// While the box runs, Usage fails if the box moves a directory or locks one.
// With the box still, it gets past both.
func Usage(ctx context.Context, dir string, guest int, still bool) (uint64, error) {
	var root unix.Stat_t
	if err := unix.Stat(dir, &root); err != nil {
		return 0, err
	}
	var total uint64
	shared := map[uint64]bool{}
	count := func(stat *unix.Stat_t) {
		size := uint64(stat.Blocks) * 512
		if stat.Nlink != 1 && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			if shared[stat.Ino] {
				size = 0
			}
			shared[stat.Ino] = true
		}
		total += max(size, entryCost)
	}
	w := walker{unlock: still, visit: func(_ int, _ string, stat *unix.Stat_t) error {
		count(stat)
		return nil
	}}
	if err := w.walk(ctx, dir); err != nil {
		return 0, err
	}
	proctree.Walk(guest, func(pid int) {
		eachOpenFile(pid, func(stat *unix.Stat_t) {
			if stat.Nlink == 0 && stat.Dev == root.Dev {
				count(stat)
			}
		})
	})
	return total, nil
}

// eachOpenFile reads the descriptors of the first thread that has any.
func eachOpenFile(pid int, visit func(*unix.Stat_t)) {
	for _, tid := range proctree.Threads(pid) {
		dir := proctree.ThreadDir(pid, tid) + "/fd/"
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			var stat unix.Stat_t
			if unix.Stat(dir+entry.Name(), &stat) == nil {
				visit(&stat)
			}
		}
		if len(entries) > 0 {
			return
		}
	}
}
