package image

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// format changes whenever the same image would be stored differently.
const format = "v1"

// The directories of the cache.
const (
	entriesDir = "sha256"
	namesDir   = "names"
	stagingDir = "staging"
)

// What an entry holds.
const (
	rootName   = "root"
	indexName  = "index.gob"
	configName = "config.json"
	diskName   = "root.ext4"
	// sourcesName has a file for each place that is known to serve the image.
	sourcesName = "sources"
)

// Cache holds unpacked images. An entry appears whole, by one rename, and a
// shared lock on its directory keeps it from being collected.
type Cache struct {
	// BeforePull, if set, is called before a registry is asked for an image. Its error prevents that.
	BeforePull func(context.Context) error
	Limits     Limits
	base       string
	dir        string
}

// NewCache returns the images in dir, which is usually home.Cache(). It creates nothing.
func NewCache(dir string) *Cache {
	return &Cache{Limits: DefaultLimits(), base: dir, dir: filepath.Join(dir, "images", format+"-"+architecture)}
}

func (c *Cache) entry(id digest.Digest) string { return filepath.Join(c.dir, entriesDir, id.String()) }

func fileName(text string) string { return digest.Of([]byte(text)).String() }

func touch(path string) error { return os.Chtimes(path, time.Time{}, time.Now()) }

// open returns fs.ErrNotExist for an image that is not cached.
func (c *Cache) open(ctx context.Context, id digest.Digest) (*Image, error) {
	held, err := waitFor(ctx, func() (*os.File, error) { return lockDir(c.entry(id), shared) })
	if err != nil {
		return nil, err
	}
	image := &Image{Digest: id, cache: c, held: held}
	data, err := os.ReadFile(image.path(configName))
	if err == nil {
		err = errors.Join(json.Unmarshal(data, &image.Config), touch(held.Name()))
	}
	if err != nil {
		held.Close()
		return nil, cacheFailed(err)
	}
	return image, nil
}

// openFrom is open for an image that source is known to have served. Knowing
// a digest must not be enough to run what came from somewhere else.
func (c *Cache) openFrom(ctx context.Context, source string, id digest.Digest) (*Image, error) {
	if _, err := os.Stat(filepath.Join(c.entry(id), sourcesName, fileName(source))); err != nil {
		return nil, err
	}
	return c.open(ctx, id)
}

// stage gives work an empty directory, which nobody else with the same key has
// meanwhile, and removes whatever work leaves there.
func (c *Cache) stage(ctx context.Context, key string, work func(dir string) error) error {
	for _, name := range []string{entriesDir, namesDir, stagingDir} {
		if err := os.MkdirAll(filepath.Join(c.dir, name), 0o700); err != nil {
			return err
		}
	}
	c.sweep()
	dir := filepath.Join(c.dir, stagingDir, fileName(key))
	held, err := waitFor(ctx, func() (*os.File, error) {
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		held, err := lockDir(dir, exclusive)
		if errors.Is(err, fs.ErrNotExist) {
			err = home.ErrLocked
		}
		return held, err
	})
	if err != nil {
		return err
	}
	defer held.Close()
	defer os.RemoveAll(dir)
	inner, err := os.MkdirTemp(dir, "")
	if err != nil {
		return err
	}
	return work(inner)
}

// sweep removes what killed processes were making. What it cannot remove, the next sweep tries again.
func (c *Cache) sweep() {
	staging := filepath.Join(c.dir, stagingDir)
	entries, _ := os.ReadDir(staging)
	for _, entry := range entries {
		if held, err := lockDir(filepath.Join(staging, entry.Name()), exclusive); err == nil {
			_ = os.RemoveAll(held.Name())
			held.Close()
		}
	}
}

// commit makes the tree an entry, unless there already is one.
func (c *Cache) commit(ctx context.Context, id digest.Digest, t *tree, config Config) error {
	if _, err := os.Stat(c.entry(id)); err == nil {
		return nil
	}
	dir := filepath.Join(t.dir, "entry")
	data, err := json.Marshal(config)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Join(dir, sourcesName), 0o700), os.WriteFile(filepath.Join(dir, configName), data, 0o600))
	}
	if err == nil {
		err = t.write(ctx, dir)
	}
	if err == nil {
		err = syncAll(dir)
	}
	if err != nil {
		return err
	}
	if err := os.Rename(dir, c.entry(id)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// vouch opens an image that source has just been seen to serve.
func (c *Cache) vouch(ctx context.Context, source string, id digest.Digest) (*Image, error) {
	image, err := c.open(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(image.path(sourcesName), fileName(source)), nil, 0o600); err != nil {
		return nil, errors.Join(err, image.Close())
	}
	return image, nil
}

// memo is what a tag or a directory last resolved to.
type memo struct {
	Digest digest.Digest `json:"digest"`
	// Stamp is how a directory looked then.
	Stamp digest.Digest `json:"stamp,omitzero"`
}

func (c *Cache) recall(name string) memo {
	return readMemo(filepath.Join(c.dir, namesDir, fileName(name)))
}

// readMemo returns zero for one that cannot be read, which only costs the time to look again.
func readMemo(path string) (m memo) {
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &m) != nil {
		return memo{}
	}
	return m
}

func (c *Cache) remember(name string, m memo) error {
	if c.recall(name) == m {
		return nil
	}
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return home.WriteFile(filepath.Join(c.dir, namesDir, fileName(name)), data)
}
