package uploadcache

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAnIntactFileOfThisBuildIsBelieved(t *testing.T) {
	cache, seals, stamps := t.TempDir()+"/uploads", []blob.Seal{{1}, {2}}, bytes.Repeat([]byte{7}, tree.StampSize)
	k := Load(cache, "/a")
	check(t, k.Stamps.UnmarshalBinary(stamps))
	check(t, k.Save(seals))
	good, err := os.ReadFile(k.path)
	check(t, err)
	believed := func(data []byte) bool {
		check(t, os.WriteFile(k.path, data, 0o600))
		got := Load(cache, "/a")
		encoded, err := got.Stamps.AppendBinary(nil)
		check(t, err)
		if len(encoded)+len(got.Seals) > 0 && (!bytes.Equal(encoded, stamps) || !slices.Equal(got.Seals, seals)) {
			t.Fatalf("loaded %x and %x", encoded, got.Seals)
		}
		return len(encoded) > 0
	}
	if !believed(good) || len(Load(cache, "/b").Seals) > 0 {
		t.Fatal("the file does not serve its own directory, and that alone")
	}
	for i := range good {
		bad := slices.Clone(good)
		if bad[i] ^= 1; believed(bad) || believed(good[:i]) {
			t.Fatalf("damage at byte %d went unseen", i)
		}
	}
	other := slices.Clone(good[:len(good)-sumSize])
	other[len(magic)] ^= 1
	if sum := digest.Of(other); believed(append(other, sum[:]...)) {
		t.Error("another build's file was believed")
	}
}

func TestTheCacheIsBoundedAndCollected(t *testing.T) {
	cache := t.TempDir()
	for i := range maxFiles + 5 {
		path := fmt.Sprint(cache, "/", i)
		check(t, os.WriteFile(path, nil, 0o600))
		check(t, os.Chtimes(path, time.Time{}, time.Unix(int64(i), 0)))
	}
	check(t, Load(cache, "/a").Save([]blob.Seal{{1}}))
	if left, _ := os.ReadDir(cache); len(left) != maxFiles {
		t.Errorf("%d files are left", len(left))
	}
	check(t, Collect(cache, time.Now().Add(-time.Hour)))
	if left, _ := os.ReadDir(cache); len(left) != 1 || len(Load(cache, "/a").Seals) != 1 {
		t.Errorf("%d files are left, want the one in use", len(left))
	}
}
