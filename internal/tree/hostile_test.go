package tree_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// These helpers write the format without any of the package's checks.

func put(t testing.TB, store *treetest.Store, data []byte) digest.Digest {
	id, err := store.Put(t.Context(), data)
	check(t, err)
	return id
}

func ref(size uint64, id digest.Digest) []byte {
	return append(binary.BigEndian.AppendUint64(nil, size), id[:]...)
}

func stream(t testing.TB, store *treetest.Store, data []byte) []byte {
	if len(data) == 0 {
		return ref(0, digest.Digest{})
	}
	return ref(uint64(len(data)), put(t, store, data))
}

func text(s string) []byte { return append(binary.BigEndian.AppendUint16(nil, uint16(len(s))), s...) }

func entry(kind byte, mode uint16, name string, rest []byte) []byte {
	return slices.Concat(binary.BigEndian.AppendUint16([]byte{kind}, mode), make([]byte, 8), text(name), rest)
}

func root(t testing.TB, store *treetest.Store, entries, files, size uint64, top ...[]byte) digest.Digest {
	b := []byte("bailey-tree 1\n")
	for _, n := range []uint64{entries, files, size} {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	return put(t, store, append(b, stream(t, store, bytes.Join(top, nil))...))
}

func TestMalformedTrees(t *testing.T) {
	s := treetest.New()
	empty, abc := stream(t, s, nil), put(t, s, []byte("abc"))
	file := func(name string) []byte { return entry('f', 0o644, name, empty) }
	one := func(e []byte) digest.Digest { return root(t, s, 1, 1, 0, e) }
	outside := t.TempDir()
	treetest.Expect(t, restore(t, s, one(file("fine"))), files{"fine": ""})

	for name, id := range map[string]digest.Digest{
		"dot":             one(file(".")),
		"dot dot":         one(file("..")),
		"slash":           one(file("a/b")),
		"absolute":        one(file(outside + "/x")),
		"no name":         one(file("")),
		"NUL":             one(file("a\x00b")),
		"long name":       one(file(strings.Repeat("n", 256))),
		"setuid":          one(entry('f', 0o4755, "a", empty)),
		"device":          one(entry('c', 0o644, "a", empty)),
		"kind zero":       one(entry(0, 0o644, "a", empty)),
		"no target":       one(entry('l', 0o777, "a", text(""))),
		"cut short":       one(file("a")[:20]),
		"negative size":   one(entry('f', 0o644, "a", ref(1<<63, abc))),
		"ref with no use": one(entry('f', 0o644, "a", ref(0, abc))),
		"out of order":    root(t, s, 2, 2, 0, file("b"), file("a")),
		"link, then a directory of its name": root(t, s, 3, 2, 0,
			entry('l', 0o777, "a", text(outside)), entry('d', 0o755, "a", stream(t, s, file("x")))),
		"blob longer than said": root(t, s, 1, 1, 2, entry('f', 0o644, "a", ref(2, abc))),
		"bad index":             root(t, s, 1, 1, 2<<20, entry('f', 0o644, "a", ref(2<<20, abc))),
		"understated bytes":     root(t, s, 1, 1, 2, entry('f', 0o644, "a", ref(3, abc))),
		"overstated bytes":      root(t, s, 1, 1, 4, entry('f', 0o644, "a", ref(3, abc))),
		"negative total":        root(t, s, 1<<63, 1, 0, file("a")),
		"not a root":            abc,
	} {
		t.Run(name, func(t *testing.T) {
			wantReason(t, tree.Restore(t.Context(), s, id, t.TempDir(), tree.RestoreOptions{}), tree.ReasonInvalid)
			treetest.Expect(t, outside, files{})
		})
	}
}

func TestBombs(t *testing.T) {
	s := treetest.New()
	doubling := entry('f', 0o644, "a", stream(t, s, nil))
	for range 100 {
		below := stream(t, s, doubling)
		doubling = append(entry('d', 0o755, "a", below), entry('d', 0o755, "b", below)...)
	}
	deep := entry('f', 0o644, "a", stream(t, s, nil))
	for range tree.MaxDepth {
		deep = entry('d', 0o755, "a", stream(t, s, deep))
	}
	for name, c := range map[string]struct {
		id   digest.Digest
		want problem.Reason
	}{
		"that lies":    {root(t, s, 150, 150, 0, doubling), tree.ReasonInvalid},
		"that owns up": {root(t, s, tree.MaxEntries+1, 0, 0, doubling), tree.ReasonTooLarge},
		"of bytes":     {root(t, s, 1, 1, uint64(tree.MaxTotalSize)+1), tree.ReasonTooLarge},
		"of depth":     {root(t, s, tree.MaxDepth+1, 1, 0, deep), tree.ReasonTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			wantReason(t, tree.Restore(t.Context(), s, c.id, t.TempDir(), tree.RestoreOptions{}), c.want)
			wantReason(t, tree.Compare(t.Context(), s, digest.Digest{}, c.id, func(tree.Change) error { return nil }), c.want)
			wantReason(t, tree.NewReach(s, func(digest.Digest) {}).Add(t.Context(), c.id), c.want)
		})
	}
}

func FuzzListing(f *testing.F) {
	f.Add(entry('l', 0o777, "a", text("..")))
	f.Add(append(entry('d', 0o700, "a", ref(0, digest.Digest{})), entry('f', 0o600, "b", ref(0, digest.Digest{}))...))
	f.Fuzz(func(t *testing.T, listing []byte) {
		s, parent := treetest.Store{}, treetest.Dir(t, files{"in/": ""})
		_ = tree.Restore(t.Context(), &s, root(t, &s, 9, 9, 9, listing), parent+"/in", tree.RestoreOptions{})
		if names, err := os.ReadDir(parent); err != nil || len(names) != 1 {
			t.Fatalf("beside the target there is %v, %v", names, err)
		}
	})
}
