package guestkernel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func names(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestDamageIsRepaired(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	w := newWorld(t, distribution(t, testRelease, "").write(t))
	kernel := w.kernel()
	for _, path := range []string{kernel.Image, kernel.Initramfs} {
		want := read(t, path)
		for name, damage := range map[string]func() error{
			"removed":     func() error { return os.Remove(path) },
			"truncated":   func() error { return os.Truncate(path, 10) },
			"closed":      func() error { return os.Chmod(path, 0o600) },
			"without sum": func() error { return errors.Join(os.Remove(path+sumSuffix), os.Truncate(path, 10)) },
			"overwritten": func() error {
				return errors.Join(os.WriteFile(path, make([]byte, len(want)), 0), os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
			},
		} {
			must(t, damage())
			again := w.kernel()
			info, err := os.Stat(path)
			must(t, err)
			if again != kernel || !bytes.Equal(read(t, path), want) || info.Mode() != 0o644 {
				t.Errorf("%s was %s and not repaired", filepath.Base(path), name)
			}
		}
	}
}

func TestOnlyAWriterWaitsForTheLock(t *testing.T) {
	w := newWorld(t, oneFile(t, monolith(testRelease)))
	kernel := w.kernel()
	unlock, err := entryOf(w.Config, "").lock(t.Context())
	must(t, err)
	defer unlock()
	if again := w.kernel(); again != kernel {
		t.Errorf("got %v, then %v", kernel, again)
	}
	must(t, os.Remove(kernel.Image))
	ctx, cancel := context.WithTimeout(t.Context(), 3*lockPoll)
	defer cancel()
	if _, err := w.prepare(ctx, w.Config); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestManyCallersShareACache(t *testing.T) {
	w := newWorld(t, distribution(t, testRelease, "").write(t))
	kernels, errs := make([]Kernel, 12), make([]error, 12)
	var callers sync.WaitGroup
	for i := range kernels {
		config := w.Config
		config.Guest = oneFile(t, fmt.Append(nil, i%keep))
		callers.Go(func() { kernels[i], errs[i] = w.prepare(t.Context(), config) })
	}
	callers.Wait()
	must(t, errors.Join(errs...))
	for i, kernel := range kernels {
		if _, content := unpackInitramfs(t, kernel.Initramfs); string(content["init"]) != fmt.Sprint(i%keep) {
			t.Errorf("caller %d got the guest %q", i, content["init"])
		}
	}
}

func TestOldFilesDoNotPileUp(t *testing.T) {
	w := newWorld(t, "")
	var kernel Kernel
	for i := range keep + 2 {
		w.Own = oneFile(t, monolith(fmt.Sprint("6.", i)))
		for j := range keep + 2 {
			w.Guest = oneFile(t, fmt.Append(nil, j))
			kernel = w.kernel()
			hasModules(t, kernel, nil)
		}
	}
	if left := names(t, w.Cache+"/kernels"); len(left) != keep+1 {
		t.Errorf("the cache has %v", left)
	}
	if left := strings.Join(names(t, filepath.Dir(kernel.Image)), " "); strings.Count(left, initramfsPrefix) != 2*keep {
		t.Errorf("the entry has %s", left)
	}
}

func TestAnUnusableCacheIsNamed(t *testing.T) {
	w := newWorld(t, oneFile(t, monolith(testRelease)))
	w.Cache = w.Guest
	w.fails(ReasonCacheUnusable, w.Cache)
}
