package firecracker

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// The limits of a shelf. Bytes are those that take up disk.
const (
	maxSnapshots     = 8
	maxSnapshotBytes = 2 << 30
)

// workDir has a fixed name, so that what a dead writer left is removed by the next.
const workDir = ".work"

var errBusy = errors.New("another snapshot is being made")

// hostBoot starts each snapshot's name. After a restart the processor or KVM may
// be another, and what had not been synced may be lost.
var hostBoot = sync.OnceValues(func() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)) + "-", err
})

// slot is the place of one shape's snapshot on a shelf, a directory that only root
// can enter. Readers take no lock: a snapshot appears whole, and never changes.
// One that is removed lasts for the machines that have it open.
type slot struct{ shelf, name string }

func slotOf(shelf string, shape digest.Digest) (slot, error) {
	boot, err := hostBoot()
	return slot{shelf, boot + shape.String()}, err
}

func (s slot) dir() string { return filepath.Join(s.shelf, s.name) }

func (s slot) files(flags uintptr) []boundFile {
	return []boundFile{{filepath.Join(s.dir(), stateFile), stateFile, flags}, {filepath.Join(s.dir(), memoryFile), memoryFile, flags}}
}

// use reports whether the slot is filled, and makes it the last to be pruned.
func (s slot) use() bool { return os.Chtimes(s.dir(), time.Time{}, time.Now()) == nil }

// drop leaves what it cannot remove to fail, and be dropped, again.
func (s slot) drop() { _ = os.RemoveAll(s.dir()) }

// fill lends two empty files to writer. When write returns, no process may have them open.
func (s slot) fill(writer tree.Owner, write func([]boundFile) error) error {
	if err := os.MkdirAll(s.shelf, 0o700); err != nil {
		return err
	}
	lock, err := os.Open(s.shelf)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return errBusy
	} else if err != nil || s.use() {
		return err
	}

	work := slot{s.shelf, workDir}
	work.drop()
	defer work.drop()
	files := work.files(asWritable)
	err = os.Mkdir(work.dir(), 0o700)
	for _, file := range files {
		err = errors.Join(err, os.WriteFile(file.Source, nil, 0o600), os.Chown(file.Source, writer.UID, writer.GID))
	}
	if err == nil {
		err = write(files)
	}
	if err != nil {
		return err
	}
	for _, file := range files {
		err = errors.Join(err, os.Chown(file.Source, 0, 0), os.Chmod(file.Source, 0o444))
	}
	if err != nil {
		return err
	}
	size := work.bytes()
	if size > maxSnapshotBytes {
		return errors.New("the snapshot is larger than the room for all of them")
	}
	prune(s.shelf, maxSnapshots-1, maxSnapshotBytes-size)
	return os.Rename(work.dir(), s.dir())
}

func (s slot) bytes() (total int64) {
	for _, file := range s.files(0) {
		var info syscall.Stat_t
		if syscall.Stat(file.Source, &info) == nil {
			total += 512 * info.Blocks
		}
	}
	return total
}

// prune keeps the snapshots of this boot that were used last, within the limits.
func prune(shelf string, count int, bytes int64) {
	boot, _ := hostBoot() // There would be no slot without it.
	entries, _ := os.ReadDir(shelf)
	var found []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.Name() != workDir {
			found = append(found, info)
		}
	}
	slices.SortFunc(found, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range found {
		s := slot{shelf, info.Name()}
		if size := s.bytes(); strings.HasPrefix(s.name, boot) && count > 0 && size <= bytes {
			count, bytes = count-1, bytes-size
		} else {
			s.drop()
		}
	}
}
