// Package diskspace keeps a reserve of free disk, so that runs can still end,
// and gc can still run, when the disk is nearly full.
package diskspace

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Full is the reason for refusing something that would eat into the reserve.
const Full problem.Reason = "disk_full"

// DefaultReserve is the reserve unless BAILEY_DISK_RESERVE says otherwise.
const DefaultReserve manifest.Bytes = 256 << 20

// Reserve is the space to keep free on the filesystem that holds Dir.
type Reserve struct {
	Dir   string
	Bytes manifest.Bytes
}

// FromEnv returns the reserve that the environment asks for.
func FromEnv(dir string) (Reserve, error) {
	reserve := Reserve{Dir: dir, Bytes: DefaultReserve}
	if text := os.Getenv("BAILEY_DISK_RESERVE"); text != "" {
		var err error
		if reserve.Bytes, err = manifest.ParseBytes(text); err != nil {
			return reserve, fmt.Errorf("BAILEY_DISK_RESERVE: %w", err)
		}
	}
	return reserve, nil
}

// Free is the space that an unprivileged process could still use.
func (r Reserve) Free() (manifest.Bytes, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(r.Dir, &stat); err != nil {
		return 0, fmt.Errorf("measuring the free space under %s: %w", r.Dir, err)
	}
	return manifest.Bytes(stat.Bavail * uint64(stat.Bsize)), nil
}

// Room reports whether n more bytes may be written.
func (r Reserve) Room(n int64) error {
	free, err := r.Free()
	if err != nil {
		return err
	}
	if free < r.Bytes+manifest.Bytes(n) {
		return problem.Refused(Full, "the disk under %s is nearly full: %dM is free, and Bailey keeps %s in reserve", r.Dir, free>>20, r.Bytes).
			Fix("free some space, for example with `bailey gc --older-than 0`")
	}
	return nil
}

// ForEndings is the smaller reserve that a run's last checkpoint and output
// must leave. What remains is for the record itself.
func (r Reserve) ForEndings() Reserve { return Reserve{Dir: r.Dir, Bytes: r.Bytes / 4} }
