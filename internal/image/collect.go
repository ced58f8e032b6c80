package image

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Freed is what Collect removed, or would remove.
type Freed struct {
	Images int
	Bytes  int64
}

// Collect removes the images that were last used before cutoff, but none that
// is open in any process or that keep holds.
func (c *Cache) Collect(ctx context.Context, cutoff time.Time, keep map[digest.Digest]bool, dryRun bool) (freed Freed, err error) {
	entries, err := os.ReadDir(filepath.Join(c.dir, entriesDir))
	if errors.Is(err, fs.ErrNotExist) {
		return freed, nil
	}
	for _, entry := range entries {
		if id, malformed := digest.Parse(entry.Name()); err == nil && malformed == nil && !keep[id] {
			err = c.collect(ctx, id, cutoff, dryRun, &freed)
		}
	}
	if err == nil && !dryRun {
		c.sweep()
		err = c.forget()
	}
	return freed, cacheFailed(err)
}

func (c *Cache) collect(ctx context.Context, id digest.Digest, cutoff time.Time, dryRun bool, freed *Freed) error {
	held, err := lockDir(c.entry(id), exclusive)
	if errors.Is(err, home.ErrLocked) || errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer held.Close()
	if info, err := held.Stat(); err != nil || !info.ModTime().Before(cutoff) {
		return err
	}
	err = filepath.WalkDir(held.Name(), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return errors.Join(err, ctx.Err())
		}
		info, err := entry.Info()
		if err == nil {
			freed.Bytes += info.Size()
		}
		return err
	})
	if freed.Images++; err != nil || dryRun {
		return err
	}
	// It leaves in one step, so that no process finds half an image.
	doomed := filepath.Join(c.dir, stagingDir, "old-"+rand.Text())
	if err := os.Rename(held.Name(), doomed); err != nil {
		return err
	}
	return os.RemoveAll(doomed)
}

// forget removes the names of images that are gone.
func (c *Cache) forget() error {
	names, err := os.ReadDir(filepath.Join(c.dir, namesDir))
	for _, name := range names {
		path := filepath.Join(c.dir, namesDir, name.Name())
		if id := readMemo(path).Digest; !id.IsZero() && !strings.HasPrefix(name.Name(), ".") {
			if _, gone := os.Stat(c.entry(id)); errors.Is(gone, fs.ErrNotExist) {
				err = errors.Join(err, os.RemoveAll(path))
			}
		}
	}
	return err
}
