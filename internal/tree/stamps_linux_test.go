package tree_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// watched is a restored directory, and a sink that tells which of its files are read. Each starts with "@" and a letter.
type watched struct {
	*treetest.Store
	t      *testing.T
	dir    string
	stamps tree.Stamps
	read   []string
}

func watch(t *testing.T, dir string) *watched {
	w := &watched{Store: treetest.New(), t: t, dir: dir}
	id := scan(t, treetest.Dir(t, files{"a": "@a 1", "b": "@b 1", "x/f": "@x 1", "y/f": "@y 1"}), w).ID
	check(t, tree.Restore(t.Context(), w, id, dir, tree.RestoreOptions{Stamps: &w.stamps}))
	treetest.Settle(t)
	w.checkpoint()
	return w
}

func (w *watched) Put(ctx context.Context, data []byte) (digest.Digest, error) {
	if len(data) > 1 && data[0] == '@' && !slices.ContainsFunc(data, func(b byte) bool { return b > '~' }) {
		w.read = append(w.read, string(data[1]))
	}
	return w.Store.Put(ctx, data)
}

// checkpoint requires the tree that reading everything gives, and returns the letters of what was read.
func (w *watched) checkpoint() string {
	w.t.Helper()
	w.read = nil
	got, err := tree.Scan(w.t.Context(), w.dir, w, tree.ScanOptions{Stamps: &w.stamps})
	check(w.t, err)
	if want := scan(w.t, w.dir, treetest.New()); got != want {
		w.t.Fatalf("a change was missed: the files are %.40q", treetest.Read(w.t, w.dir))
	}
	return strings.Join(w.read, "")
}

func (w *watched) wantRead(letters string) {
	w.t.Helper()
	treetest.Settle(w.t)
	if got := w.checkpoint(); got != letters {
		w.t.Errorf("read %q, want %q", got, letters)
	}
}

// forge changes a file, and keeps its inode, size and mtime.
func (w *watched) forge(name, text string) {
	was := lstat(w.t, w.dir, name).ModTime()
	check(w.t, os.WriteFile(w.dir+"/"+name, []byte(text), 0))
	check(w.t, os.Chtimes(w.dir+"/"+name, was, was))
}

func (w *watched) swap(one, other string) {
	check(w.t, unix.Renameat2(unix.AT_FDCWD, w.dir+"/"+one, unix.AT_FDCWD, w.dir+"/"+other, unix.RENAME_EXCHANGE))
}

// mapped leaves no descriptor open.
func (w *watched) mapped(name string) []byte {
	file, err := os.OpenFile(w.dir+"/"+name, os.O_RDWR, 0)
	check(w.t, err)
	defer file.Close()
	memory, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	check(w.t, err)
	return memory
}

var hiddenChanges = map[string]func(*watched){
	"the same size and mtime": func(w *watched) { w.forge("a", "@a 2") },
	"writes in one tick": func(w *watched) {
		for i := range 50 {
			w.forge("a", fmt.Sprint("@a ", i%10))
			w.checkpoint()
		}
	},
	"swapped files":       func(w *watched) { w.swap("a", "b") },
	"swapped directories": func(w *watched) { w.swap("x", "y") },
	"a new file in the old one's place": func(w *watched) {
		was := lstat(w.t, w.dir, "a").ModTime()
		check(w.t, os.Remove(w.dir+"/a"))
		treetest.Write(w.t, w.dir, files{"a": "@a 2"})
		check(w.t, os.Chtimes(w.dir+"/a", was, was))
	},
	"a hard link that is gone again": func(w *watched) {
		check(w.t, os.Link(w.dir+"/a", w.dir+"/link"))
		treetest.Settle(w.t)
		w.checkpoint()
		w.forge("link", "@a 2")
		check(w.t, os.Remove(w.dir+"/link"))
	},
	"a mapping that is written before and after": func(w *watched) {
		memory := w.mapped("a")
		for _, memory[3] = range []byte("234") {
			treetest.Settle(w.t)
			w.checkpoint()
		}
		memory[3] = '5'
		check(w.t, unix.Munmap(memory))
	},
	"a mapping that is read, written and gone": func(w *watched) {
		memory := w.mapped("a")
		memory[3] = memory[1]
		check(w.t, unix.Munmap(memory))
	},
	"a mapping that is locked while it is saved": func(w *watched) {
		memory := w.mapped("a")
		memory[3] = '2'
		check(w.t, unix.Mprotect(memory, unix.PROT_READ))
		treetest.Settle(w.t)
		w.checkpoint()
		check(w.t, unix.Mprotect(memory, unix.PROT_READ|unix.PROT_WRITE))
		memory[3] = '3'
		check(w.t, unix.Munmap(memory))
	},
}

func TestStampsMissNoChange(t *testing.T) {
	for place, parent := range map[string]string{"disk": os.TempDir(), "tmpfs": "/dev/shm"} {
		for name, change := range hiddenChanges {
			t.Run(place+"/"+name, func(t *testing.T) {
				dir, err := os.MkdirTemp(parent, "bailey-stamps")
				if err != nil {
					testneed.Missing(t, err.Error())
				}
				defer os.RemoveAll(dir)
				w := watch(t, dir)
				change(w)
				w.checkpoint()
			})
		}
	}
}

func TestOnlyWhatChangedIsRead(t *testing.T) {
	treetest.NeedStamps(t)
	w := watch(t, t.TempDir())
	w.wantRead("")
	w.forge("b", "@b 2")
	treetest.Write(t, w.dir, files{"long": "@l" + strings.Repeat(".", 2*tree.MaxBlobSize)})
	w.wantRead("bl")
	w.wantRead("")
	w.Delete(digest.Of([]byte("@a 1")))
	w.Delete(digest.Of([]byte("..")))
	w.wantRead("al")
}

func TestARestoreSeedsTheStamps(t *testing.T) {
	treetest.NeedStamps(t)
	w := &watched{Store: treetest.New(), t: t, dir: t.TempDir()}
	id := scan(t, treetest.Dir(t, files{"a/b": "@a", "long": "@l" + strings.Repeat(".", 16*tree.MaxBlobSize)}), w).ID
	check(t, tree.Restore(t.Context(), w, id, w.dir, tree.RestoreOptions{Stamps: &w.stamps}))
	w.wantRead("")
}

// A kernel with fine timestamps hides this case from TestStampsMissNoChange.
func TestAFileFromTheScansOwnTickIsNotRemembered(t *testing.T) {
	treetest.NeedStamps(t)
	w := watch(t, t.TempDir())
	_, err := tree.Scan(t.Context(), w.dir, w, tree.ScanOptions{Stamps: &w.stamps, Filter: func(c *tree.Candidate) (tree.Decision, error) {
		if c.Path == "a" {
			check(t, os.Chtimes(w.dir+"/b", time.Unix(1, 0), time.Unix(1, 0)))
		}
		return tree.Decision{}, nil
	}})
	check(t, err)
	w.wantRead("b")
}
