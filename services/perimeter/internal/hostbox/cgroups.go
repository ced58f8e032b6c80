package hostbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/cgroup"
)

// cgroupRecord is the file in a box's directory that lists its cgroups, for Sweep.
const cgroupRecord = "cgroups"

// cleanupPatience bounds the wait for killed processes to leave their cgroups.
const cleanupPatience = 30 * time.Second

// RecordCgroups is called before a group is created, so that Clear and Sweep remove it.
func (s *Site) RecordCgroups(group *cgroup.Group) error {
	dirs := group.Dirs()
	if len(dirs) == 0 {
		return nil
	}
	s.Undo(func() error { return RemoveCgroups(context.Background(), s.Dir) })
	return os.WriteFile(filepath.Join(s.Dir, cgroupRecord), []byte(strings.Join(dirs, "\n")+"\n"), 0o600)
}

// RemoveCgroups removes what RecordCgroups noted in a site's directory.
func RemoveCgroups(ctx context.Context, siteDir string) error {
	record, err := os.ReadFile(filepath.Join(siteDir, cgroupRecord))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// Each path ends in a newline. What follows the last was cut short, before any cgroup was made.
	dirs := strings.Split(string(record), "\n")
	ctx, cancel := context.WithTimeout(ctx, cleanupPatience)
	defer cancel()
	return cgroup.Remove(ctx, dirs[:len(dirs)-1])
}
