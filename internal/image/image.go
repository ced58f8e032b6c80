// Package image turns container images and root directories into root
// filesystems that boxes share. They are kept by digest in the user's cache,
// which any number of processes may use at once.
package image

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// Image is an unpacked image. It stays in the cache at least until Close.
type Image struct {
	Digest digest.Digest
	Config Config
	// Notice, if set, is something that the user should hear about how it was found.
	Notice string

	cache *Cache
	held  *os.File
}

// Config is how an image wants its program started.
type Config struct {
	Env        []string `json:"env,omitempty"`
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
}

// Dir holds the image's files, and must not be written. Its parent is closed to other users.
func (i *Image) Dir() string { return i.path(rootName) }

func (i *Image) path(name string) string { return filepath.Join(i.cache.entry(i.Digest), name) }

// Close lets Collect remove the image, once it has been unused for long enough.
func (i *Image) Close() error { return errors.Join(touch(i.held.Name()), i.held.Close()) }

// Command is the entry point followed by args, or by the image's own if there are none.
func (c Config) Command(args []string) []string {
	if len(args) == 0 {
		args = c.Cmd
	}
	return slices.Concat(c.Entrypoint, args)
}

// Environment is the image's variables with given laid over them. HOME and
// Bailey's own stay the box's.
func (c Config) Environment(given []string) []string {
	var env []string
	for _, pair := range c.Env {
		name, _, ok := strings.Cut(pair, "=")
		overridden := slices.ContainsFunc(given, func(other string) bool { return strings.HasPrefix(other, name+"=") })
		if !ok || name == "" || name == "HOME" || strings.HasPrefix(name, "BAILEY_") || overridden {
			continue
		}
		env = append(env, pair)
	}
	return append(env, given...)
}

// Import puts a root directory into the cache in dir, and opens it.
func Import(ctx context.Context, dir, root string) (*Image, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	return NewCache(dir).Resolve(ctx, manifest.Image(root), nil)
}

// architecture is what every rung's boxes run: the host's own.
const architecture = runtime.GOARCH
