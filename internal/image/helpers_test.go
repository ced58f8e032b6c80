package image_test

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/bailey-runtime/bailey/internal/image"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type entry struct {
	tar.Header
	text string
}

func file(name, text string) entry {
	return entry{tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(text))}, text}
}

func special(kind byte, name, target string) entry {
	return entry{Header: tar.Header{Name: name, Typeflag: kind, Mode: 0o755, Linkname: target}}
}

func dir(name string) entry              { return special(tar.TypeDir, name, "") }
func symlink(name, target string) entry  { return special(tar.TypeSymlink, name, target) }
func hardlink(name, target string) entry { return special(tar.TypeLink, name, target) }

func (e entry) as(mode int64, owner int) entry {
	e.Mode, e.Uid, e.Gid = mode, owner, owner+1
	return e
}

func archive(t testing.TB, entries ...entry) []byte {
	t.Helper()
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, e := range entries {
		must(t, w.WriteHeader(&e.Header))
		_, err := io.WriteString(w, e.text)
		must(t, err)
	}
	must(t, w.Close())
	return data.Bytes()
}

func layerOf(t testing.TB, data []byte, options ...tarball.LayerOption) v1.Layer {
	t.Helper()
	l, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }, options...)
	must(t, err)
	return l
}

func layer(t testing.TB, entries ...entry) v1.Layer { return layerOf(t, archive(t, entries...)) }

func buildFor(t testing.TB, architecture string, layers ...v1.Layer) v1.Image {
	t.Helper()
	img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: architecture, Config: v1.Config{Cmd: []string{"sh"}}})
	must(t, err)
	img, err = mutate.AppendLayers(img, layers...)
	must(t, err)
	return img
}

func build(t testing.TB, layers ...v1.Layer) v1.Image { return buildFor(t, runtime.GOARCH, layers...) }

func inLayout(t testing.TB, images ...v1.Image) manifest.Image {
	t.Helper()
	path, err := layout.Write(t.TempDir(), empty.Index)
	must(t, err)
	for _, img := range images {
		must(t, path.AppendImage(img))
	}
	return manifest.Image("oci:" + path)
}

type cache struct {
	*image.Cache
	t   testing.TB
	dir string
}

func newCache(t testing.TB) cache {
	dir := t.TempDir()
	return cache{image.NewCache(dir), t, dir}
}

func (c cache) get(ref manifest.Image) *image.Image {
	c.t.Helper()
	img, err := c.Resolve(c.t.Context(), ref, nil)
	must(c.t, err)
	c.t.Cleanup(func() { img.Close() })
	return img
}

func named(t testing.TB, err error, reason problem.Reason) {
	t.Helper()
	if !problem.Is(err, reason) || problem.From(err).Hint == "" {
		t.Fatalf("want %s with a fix, got %v", reason, err)
	}
}

// refuses also requires that nothing is left in the cache.
func (c cache) refuses(ref manifest.Image, reason problem.Reason) {
	c.t.Helper()
	_, err := c.Resolve(c.t.Context(), ref, nil)
	named(c.t, err, reason)
	c.isEmpty()
}

func (c cache) isEmpty() {
	c.t.Helper()
	if left, _ := filepath.Glob(c.dir + "/images/*/*/*"); left != nil {
		c.t.Fatalf("left behind: %v", left)
	}
}

// listing shows files as name=text, links as name>target and directories as name/.
func listing(t testing.TB, root string) string {
	t.Helper()
	var lines []string
	must(t, filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, root+"/")
		switch {
		case err != nil || path == root:
		case e.IsDir():
			lines = append(lines, name+"/")
		case e.Type() == fs.ModeSymlink:
			target, err := os.Readlink(path)
			lines = append(lines, name+">"+target)
			return err
		default:
			text, err := os.ReadFile(path)
			lines = append(lines, name+"="+string(text))
			return err
		}
		return err
	}))
	return strings.Join(lines, " ")
}

func holds(t testing.TB, img *image.Image, want string) {
	t.Helper()
	if got := listing(t, img.Dir()); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}
