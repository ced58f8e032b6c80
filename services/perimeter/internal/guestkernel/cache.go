package guestkernel

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The files of an entry. Beside each is its SHA-256, as sha256sum prints it.
const (
	imageFile       = "vmlinux"
	releaseFile     = "release"
	modulesFile     = "modules-2.cpio"
	initramfsPrefix = "initramfs-"
	sumSuffix       = ".sha256"
)

const (
	// keyLength is how many hexadecimal digits of a hash go into a name.
	keyLength = 32
	// keep is how many kernels stay, and how many initramfs files of each. It is
	// above one because several versions of Bailey may share a cache.
	keep     = 4
	maxKept  = maxModules*maxModule + maxGuest
	lockPoll = 50 * time.Millisecond
)

// entry is one kernel's directory in the cache. Readers take no lock: a file
// counts only if it matches its sum, and whoever finds otherwise looks again under the lock.
type entry struct{ parent, key string }

func entryOf(c Config, key string) entry {
	return entry{filepath.Join(c.Cache, "kernels"), key}
}

func (e entry) path(name string) string { return filepath.Join(e.parent, e.key, name) }

func sumLine(sum, name string) string { return sum + "  " + name + "\n" }

func (e entry) intact(names ...string) bool {
	for _, name := range names {
		recorded, err := readFile(e.path(name+sumSuffix), 1<<10)
		if err != nil {
			return false
		}
		actual, err := sumOf(e.path(name), maxKept)
		if err != nil || string(recorded) != sumLine(actual, name) {
			return false
		}
		if info, err := os.Stat(e.path(name)); err != nil || info.Mode().Perm() != 0o644 {
			return false
		}
	}
	return true
}

func (e entry) kernel(initramfs string) (Kernel, error) {
	release, err := readFile(e.path(releaseFile), 1<<10)
	return Kernel{Image: e.path(imageFile), Initramfs: e.path(initramfs), Release: string(release)}, err
}

// lock admits one writer to the whole cache. The kernel releases it if the writer dies.
func (e entry) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(e.parent, 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(e.parent, ".lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := cmp.Or(ctx.Err(), syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB))
		if err == nil {
			return func() { file.Close() }, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			file.Close()
			return nil, err
		}
		time.Sleep(lockPoll)
	}
}

// workDir returns an empty directory. Its name is fixed, so that what a dead
// writer left is removed by the next. It and all that follows need the lock.
func (e entry) workDir() (string, error) {
	dir := filepath.Join(e.parent, ".work")
	return dir, cmp.Or(os.RemoveAll(dir), os.Mkdir(dir, 0o755))
}

// replace puts files in the entry, and drops each initramfs whose modules they change.
func (e entry) replace(files map[string][]byte) error {
	if recorded, _ := readFile(e.path(modulesFile+sumSuffix), 1<<10); string(recorded) != sumLine(sum(files[modulesFile]), modulesFile) {
		if err := os.RemoveAll(e.path("")); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(e.path(""), 0o755); err != nil {
		return err
	}
	for name, data := range files {
		if err := e.put(name, data); err != nil {
			return err
		}
	}
	return nil
}

// put does not sync: what a crash damages fails its sum and is made again.
func (e entry) put(name string, data []byte) error {
	defer forgetSum(e.path(name))
	if err := e.write(name, data); err != nil {
		return err
	}
	return e.write(name+sumSuffix, []byte(sumLine(sum(data), name)))
}

func (e entry) write(name string, data []byte) error {
	partial := filepath.Join(e.parent, ".partial")
	defer os.Remove(partial)
	if err := os.WriteFile(partial, data, 0o644); err != nil {
		return err
	}
	if err := os.Chmod(partial, 0o644); err != nil {
		return err
	}
	if isDir(e.path(name)) {
		_ = os.RemoveAll(e.path(name)) // If it stays, Rename says so.
	}
	return os.Rename(partial, e.path(name))
}

// prune removes the oldest kernels and initramfs files, but not those in hand.
// What cannot be removed only takes up room.
func (e entry) prune(initramfs string) {
	for _, name := range surplus(e.path(""), func(name string) bool {
		return name != initramfs && strings.HasPrefix(name, initramfsPrefix) && !strings.HasSuffix(name, sumSuffix)
	}) {
		_ = errors.Join(os.Remove(e.path(name+sumSuffix)), os.Remove(e.path(name)))
	}
	// The download stays, because making it again needs the network.
	for _, key := range surplus(e.parent, func(key string) bool { return key != e.key && len(key) == keyLength }) {
		_ = os.RemoveAll(filepath.Join(e.parent, key))
	}
}

// surplus names the candidates in dir for which there is no room beside the one in hand.
func surplus(dir string, candidate func(name string) bool) []string {
	entries, _ := os.ReadDir(dir)
	var names []string
	modified := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && candidate(entry.Name()) {
			names, modified[entry.Name()] = append(names, entry.Name()), info.ModTime()
		}
	}
	slices.SortFunc(names, func(a, b string) int { return modified[b].Compare(modified[a]) })
	return names[min(len(names), keep-1):]
}
