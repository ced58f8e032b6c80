package tree_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

type files = treetest.Files

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a flag on the command line overrides it
	os.Exit(m.Run())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantReason(t testing.TB, err error, reason problem.Reason) {
	t.Helper()
	if !problem.Is(err, reason) || problem.From(err).Hint == "" {
		t.Fatalf("got %v, want a problem with the reason %s and a hint", err, reason)
	}
}

func scan(t testing.TB, dir string, sink tree.Sink) tree.Summary {
	t.Helper()
	summary, err := tree.Scan(t.Context(), dir, sink, tree.ScanOptions{})
	check(t, err)
	return summary
}

func restore(t testing.TB, src tree.Source, id digest.Digest) string {
	t.Helper()
	dir := t.TempDir()
	check(t, tree.Restore(t.Context(), src, id, dir, tree.RestoreOptions{}))
	return dir
}

func lstat(t testing.TB, dir, name string) fs.FileInfo {
	t.Helper()
	info, err := os.Lstat(filepath.Join(dir, name))
	check(t, err)
	return info
}

// The fixture was written from the package comment, by another program.
func TestVersion1Fixture(t *testing.T) {
	file, err := os.Open("testdata/v1.json.gz")
	check(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	check(t, err)
	var fixture struct {
		Root  digest.Digest
		Blobs map[digest.Digest][]byte
	}
	check(t, json.NewDecoder(unzipped).Decode(&fixture))
	store := treetest.New()
	for _, blob := range fixture.Blobs {
		put(t, store, blob)
	}

	dir := restore(t, store, fixture.Root)
	treetest.Expect(t, dir, files{
		"big": strings.Repeat("x", 1<<20) + "y", "bin/run.sh": "#!/bin/sh\n", "empty/": "", "link": "-> ../out", "odd\n\xff": "",
	})
	if info := lstat(t, dir, "bin"); info.Mode().Perm() != 0o750 || info.ModTime().Unix() != 1700000002 {
		t.Errorf("bin has mode %v and time %v", info.Mode(), info.ModTime())
	}
	want := tree.Summary{ID: fixture.Root, Entries: 6, Files: 4, Bytes: 1<<20 + 11}
	if got := scan(t, dir, treetest.New()); got != want {
		t.Errorf("scanned %+v, want %+v", got, want)
	}
}

func TestRoundTrip(t *testing.T) {
	want := files{
		"zero": "", "one": strings.Repeat("a", 1<<20), "over": strings.Repeat("b", 1<<20+1),
		"holes":      strings.Repeat("\x00", 1<<20) + "x" + strings.Repeat("\x00", 2<<20-1),
		"a/b/empty/": "", "a/tool": "#!", "read-only/file": "r", "-\n \\\xff\xfe": "odd", strings.Repeat("n", 255): "long",
		"to-file": "-> zero", "to-dir": "-> a", "dangling": "-> /no/such", "loop": "-> loop",
	}
	dir, store := treetest.Dir(t, want), treetest.New()
	check(t, os.Chmod(filepath.Join(dir, "a/tool"), 0o755|fs.ModeSetuid|fs.ModeSetgid))
	check(t, os.Chmod(filepath.Join(dir, "read-only"), 0o555))
	check(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o644))
	then := time.Unix(1_600_000_000, 123_456_000)
	check(t, os.Chtimes(filepath.Join(dir, "a/tool"), then, then))

	summary := scan(t, dir, store)
	out := restore(t, store, summary.ID)
	treetest.Expect(t, out, want)
	if info := lstat(t, out, "a/tool"); info.Mode() != 0o755 || !info.ModTime().Equal(then) {
		t.Errorf("the tool has mode %v and time %v", info.Mode(), info.ModTime())
	}
	if again := scan(t, out, store); again != summary {
		t.Errorf("the restored tree is %+v, want %+v", again, summary)
	}
	if size, err := tree.Size(t.Context(), store, summary.ID); err != nil || size != summary {
		t.Errorf("Size = %+v, %v; want %+v", size, err, summary)
	}
	for _, top := range []string{dir, out} {
		check(t, os.Chmod(filepath.Join(top, "read-only"), 0o755))
	}
}

func TestEmptyTreeCostsNothing(t *testing.T) {
	store := treetest.New()
	summary := scan(t, t.TempDir(), store)
	treetest.Expect(t, restore(t, store, summary.ID), files{})
	if puts, gets := store.Calls(); summary != (tree.Summary{}) || puts+gets != 0 {
		t.Errorf("got %+v after %d puts and %d gets", summary, puts, gets)
	}
}

func TestListingLongerThanABlob(t *testing.T) {
	want := files{}
	for i := range 300 {
		want[fmt.Sprint(i)] = "-> " + strings.Repeat("t", 4000)
	}
	store := treetest.New()
	id := scan(t, treetest.Dir(t, want), store).ID
	treetest.Expect(t, restore(t, store, id), want)
	wantAllReached(t, store, id)
}

func changes(t testing.TB, src tree.Source, before, after digest.Digest) (paths []string) {
	t.Helper()
	check(t, tree.Compare(t.Context(), src, before, after, func(c tree.Change) error {
		paths = append(paths, c.Path)
		return nil
	}))
	return paths
}

func TestTouchIsNoChange(t *testing.T) {
	dir, store := treetest.Dir(t, files{"a/file": "content"}), treetest.New()
	before := scan(t, dir, store)
	check(t, os.Chtimes(filepath.Join(dir, "a/file"), time.Time{}, time.Unix(1, 0)))
	if got := changes(t, store, before.ID, scan(t, dir, store).ID); got != nil {
		t.Errorf("a touch changed %q", got)
	}
}

func TestCompareSkipsEqualSubtrees(t *testing.T) {
	dir, store := treetest.Dir(t, files{"same/a/b/c": "1", "edit": "1", "mode": "1", "gone/x": "1", "swap": "1"}), treetest.New()
	before := scan(t, dir, store)
	check(t, os.RemoveAll(filepath.Join(dir, "gone")))
	check(t, os.Remove(filepath.Join(dir, "swap")))
	check(t, os.Chmod(filepath.Join(dir, "mode"), 0o700))
	treetest.Write(t, dir, files{"edit": "2", "swap/y": "1"})
	got := changes(t, store, before.ID, scan(t, dir, store).ID)
	if want := []string{"edit", "gone", "gone/x", "mode", "swap", "swap/y"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, gets := store.Calls(); gets != 6 {
		t.Errorf("read %d blobs, want two roots and four listings", gets)
	}
}

func TestCompareAgreesWithTheFiles(t *testing.T) {
	paths := rapid.SampledFrom([]string{"a", "a.b", "a0", "d/a", "d/e/a", "d/e/b", "d-", "z/a"})
	layout := rapid.MapOf(paths, rapid.SampledFrom([]string{"", "1", "2", "-> a"}))
	rapid.Check(t, func(r *rapid.T) {
		a, b, store := layout.Draw(r, "a"), layout.Draw(r, "b"), treetest.New()
		got := changes(t, store, scan(t, treetest.Dir(t, a), store).ID, scan(t, treetest.Dir(t, b), store).ID)
		for _, path := range slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))) {
			before, was := a[path]
			after, is := b[path]
			if differs := was != is || before != after; differs != slices.Contains(got, path) {
				r.Fatalf("%s differs: %v, but Compare gave %q", path, differs, got)
			}
		}
	})
}

func TestFinder(t *testing.T) {
	store := treetest.New()
	id := scan(t, treetest.Dir(t, files{"a/b/c": "1", "link": "-> a", "z": ""}), store).ID
	finder, err := tree.NewFinder(t.Context(), store, id)
	check(t, err)
	for path, want := range map[string]tree.Kind{
		"a/b/c": tree.File, "a": tree.Dir, "link": tree.Link, "link/b": tree.Absent, "a/b/c/d": tree.Absent, "y": tree.Absent,
	} {
		if e, err := finder.Find(t.Context(), path); err != nil || e.Kind != want {
			t.Errorf("%s is %q, %v; want %q", path, e.Kind, err, want)
		}
	}
}

func wantAllReached(t *testing.T, store *treetest.Store, id digest.Digest) {
	t.Helper()
	unmarked := store.Blobs()
	check(t, tree.NewReach(store, func(id digest.Digest) { delete(unmarked, id) }).Add(t.Context(), id))
	if len(unmarked) > 0 {
		t.Errorf("%d blobs were not reached", len(unmarked))
	}
}

func TestReachLooksInsideAListingThatIsAlsoAFile(t *testing.T) {
	store := treetest.New()
	inner := entry('f', 0o644, "x", stream(t, store, []byte("deep")))
	wantAllReached(t, store, root(t, store, 3, 2, uint64(4+len(inner)),
		entry('f', 0o644, "a", stream(t, store, inner)), entry('d', 0o755, "b", stream(t, store, inner))))
}

func TestReachGoesOnPastAMissingBlob(t *testing.T) {
	store := treetest.New()
	lost := entry('f', 0o644, "x", stream(t, store, nil))
	id := root(t, store, 3, 2, 4, entry('d', 0o755, "a", stream(t, store, lost)), entry('f', 0o644, "b", stream(t, store, []byte("kept"))))
	store.Delete(digest.Of(lost))
	marked := map[digest.Digest]bool{}
	wantReason(t, tree.NewReach(store, func(id digest.Digest) { marked[id] = true }).Add(t.Context(), id), tree.ReasonMissing)
	if !marked[digest.Of([]byte("kept"))] {
		t.Error("the blob after the missing one was not marked")
	}
}

func TestRestoreWantsAnEmptyDirectory(t *testing.T) {
	err := tree.Restore(t.Context(), treetest.New(), digest.Digest{}, treetest.Dir(t, files{"a": ""}), tree.RestoreOptions{})
	wantReason(t, err, "directory_not_empty")
}

func TestRestoreGivesEverythingToTheOwner(t *testing.T) {
	testneed.Root(t)
	outside := treetest.Dir(t, files{"file": ""})
	store, out := treetest.New(), t.TempDir()
	id := scan(t, treetest.Dir(t, files{"d/f": "", "link": "-> " + outside + "/file"}), store).ID
	check(t, tree.Restore(t.Context(), store, id, out, tree.RestoreOptions{Owner: &tree.Owner{UID: 1234, GID: 4321}}))
	for _, name := range []string{".", "d", "d/f", "link"} {
		if stat := lstat(t, out, name).Sys().(*syscall.Stat_t); stat.Uid != 1234 || stat.Gid != 4321 {
			t.Errorf("%s belongs to %d:%d", name, stat.Uid, stat.Gid)
		}
	}
	if lstat(t, outside, "file").Sys().(*syscall.Stat_t).Uid != 0 {
		t.Error("the link was followed")
	}
}

func TestCancellation(t *testing.T) {
	dir, store := treetest.Dir(t, files{"a": ""}), treetest.New()
	id := scan(t, dir, store).ID
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := tree.Scan(ctx, dir, store, tree.ScanOptions{})
	if restoreErr := tree.Restore(ctx, store, id, t.TempDir(), tree.RestoreOptions{}); !errors.Is(err, context.Canceled) || !errors.Is(restoreErr, context.Canceled) {
		t.Errorf("got %v and %v", err, restoreErr)
	}
}
