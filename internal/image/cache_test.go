package image_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/internal/image"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func smallRoot(t testing.TB) string {
	t.Helper()
	root := t.TempDir()
	must(t, errors.Join(os.WriteFile(root+"/a", []byte("1"), 0o644), os.Link(root+"/a", root+"/b"), os.Symlink("/etc", root+"/.wh.c")))
	return root
}

func TestADirectoryIsNamedByItsContentAndReadOnce(t *testing.T) {
	c, root := newCache(t), smallRoot(t)
	first := c.get(manifest.Image(root))
	holds(t, first, ".wh.c>/etc a=1 b=1")
	if twin := c.get(manifest.Image(smallRoot(t))); twin.Digest != first.Digest {
		t.Fatal("the same content has two digests")
	}
	again, err := c.Resolve(t.Context(), manifest.Image(root), func(int64, int64) { t.Error("it was read again") })
	must(t, err)
	must(t, again.Close())

	before, err := os.Stat(root + "/a")
	must(t, err)
	must(t, errors.Join(os.WriteFile(root+"/a", []byte("2"), 0o644), os.Chtimes(root+"/a", time.Time{}, before.ModTime())))
	holds(t, c.get(manifest.Image(root)), ".wh.c>/etc a=2 b=2")
	pinned := manifest.Image(root).Pinned(first.Digest)
	holds(t, c.get(pinned), ".wh.c>/etc a=1 b=1")
	newCache(t).refuses(pinned, image.ReasonMismatch)
}

func TestBadDirectories(t *testing.T) {
	c, root := newCache(t), smallRoot(t)
	c.refuses(manifest.Image(root+"/absent"), image.ReasonMissing)
	c.refuses(manifest.Image(root+"/a"), image.ReasonMissing)
	c.refuses(manifest.Image(filepath.Dir(c.dir)), image.ReasonBadReference)
	_, err := c.Resolve(t.Context(), manifest.Image(root), func(int64, int64) { must(t, os.WriteFile(root+"/late", nil, 0o644)) })
	named(t, err, image.ReasonMismatch)
	c.Limits.Entries = 2
	c.refuses(manifest.Image(root), image.ReasonTooLarge)
}

func TestPinnedReadsNoPathAndLendsNoOtherSourcesImage(t *testing.T) {
	root := manifest.Image(smallRoot(t))
	c := newCache(t)
	id := c.get(root).Digest
	img, err := c.Pinned(t.Context(), root.Pinned(id))
	must(t, err)
	must(t, img.Close())

	_, err = newCache(t).Pinned(t.Context(), root.Pinned(id))
	named(t, err, image.ReasonMissing)
	_, err = c.Pinned(t.Context(), manifest.Image(smallRoot(t)).Pinned(id))
	named(t, err, image.ReasonMissing)
	_, err = c.Pinned(t.Context(), root)
	named(t, err, image.ReasonBadReference)
}

func TestManyUsersUnpackAnImageOnce(t *testing.T) {
	dir, ref := t.TempDir(), inLayout(t, build(t, layer(t, file("a", "1"))))
	var readers atomic.Int32
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			read := sync.OnceFunc(func() { readers.Add(1) })
			img, err := image.NewCache(dir).Resolve(t.Context(), ref, func(int64, int64) { read() })
			if err == nil {
				_, err = img.Disk(t.Context())
				err = errors.Join(err, img.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if n := readers.Load(); n != 1 {
		t.Fatalf("it was read %d times", n)
	}
}

func TestAnImageLeavesTheDisksReserve(t *testing.T) {
	root := manifest.Image(smallRoot(t))
	img := newCache(t).get(root)
	t.Setenv("BAILEY_DISK_RESERVE", "1P")
	newCache(t).refuses(root, diskspace.Full)
	_, err := img.Disk(t.Context())
	named(t, err, diskspace.Full)
}

func TestACancelledUnpackLeavesNothing(t *testing.T) {
	c := newCache(t)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := c.Resolve(ctx, inLayout(t, build(t, layer(t, file("a", strings.Repeat("x", 1<<20))))), func(int64, int64) { cancel() })
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	c.isEmpty()
}

func TestCollectSparesWhatIsOpenRecentOrKept(t *testing.T) {
	c := newCache(t)
	img, err := image.Import(t.Context(), c.dir, smallRoot(t))
	must(t, err)
	frees := func(want int, age time.Duration, keep map[digest.Digest]bool, dryRun bool) {
		t.Helper()
		if freed, err := c.Collect(t.Context(), time.Now().Add(-age), keep, dryRun); err != nil || freed.Images != want {
			t.Fatalf("freed %+v: %v", freed, err)
		}
	}
	frees(0, -time.Hour, nil, false)
	must(t, img.Close())
	frees(0, time.Hour, nil, false)
	frees(0, -time.Hour, map[digest.Digest]bool{img.Digest: true}, false)
	frees(1, -time.Hour, nil, true)
	holds(t, img, ".wh.c>/etc a=1 b=1")
	must(t, os.MkdirAll(filepath.Join(img.Dir(), "../../../staging/abandoned/part"), 0o700))
	frees(1, -time.Hour, nil, false)
	c.isEmpty()
}
