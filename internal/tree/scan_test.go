package tree_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
)

func TestScanFollowsNoLinkThatAppearsMeanwhile(t *testing.T) {
	outside := treetest.Dir(t, files{"secret": "secret"})
	dir, store := treetest.Dir(t, files{"dir/secret": "", "file": "", "pipe": "", "vanishes": "", "stays": "1"}), treetest.New()
	// The filter runs between the look at a name and its opening.
	swap := func(c *tree.Candidate) (tree.Decision, error) {
		path := filepath.Join(dir, c.Path)
		if c.Path != "stays" {
			check(t, os.RemoveAll(path))
		}
		switch c.Path {
		case "dir":
			check(t, os.Symlink(outside, path))
		case "file":
			check(t, os.Symlink(outside+"/secret", path))
		case "pipe":
			check(t, syscall.Mkfifo(path, 0o644))
		}
		return tree.Decision{}, nil
	}
	summary, err := tree.Scan(t.Context(), dir, store, tree.ScanOptions{Filter: swap, Unlock: true})
	check(t, err)
	treetest.Expect(t, restore(t, store, summary.ID), files{"stays": "1"})
}

func TestFilterAndProgress(t *testing.T) {
	dir, store := treetest.Dir(t, files{"skip/a": "1", "swap": "secret", "keep": "123"}), treetest.New()
	var done int64
	opts := tree.ScanOptions{Progress: func(n int64) { done = n }, Filter: func(c *tree.Candidate) (tree.Decision, error) {
		if c.Kind == tree.Dir {
			return tree.Decision{Skip: true}, nil
		}
		head, err := c.Peek(3)
		if string(head) == "sec" {
			return tree.Decision{Replace: []byte("-")}, err
		}
		return tree.Decision{}, err
	}}
	summary, err := tree.Scan(t.Context(), dir, store, opts)
	check(t, err)
	treetest.Expect(t, restore(t, store, summary.ID), files{"swap": "-", "keep": "123"})
	measured, err := tree.Measure(t.Context(), dir, opts)
	if err != nil || done != 4 || measured != (tree.Summary{Entries: 2, Files: 2, Bytes: 4}) {
		t.Errorf("progress reached %d; measured %+v, %v", done, measured, err)
	}
}

func TestQuota(t *testing.T) {
	dir, store := treetest.Dir(t, files{"a": "12345"}), treetest.New()
	check(t, os.Link(filepath.Join(dir, "a"), filepath.Join(dir, "b")))
	summary, err := tree.Scan(t.Context(), dir, store, tree.ScanOptions{MaxBytes: 10})
	check(t, err)
	_, err = tree.Scan(t.Context(), dir, store, tree.ScanOptions{MaxBytes: 9})
	wantReason(t, err, tree.ReasonDiskLimit)

	out := t.TempDir()
	wantReason(t, tree.Restore(t.Context(), store, summary.ID, out, tree.RestoreOptions{MaxBytes: 9}), tree.ReasonDiskLimit)
	check(t, tree.Restore(t.Context(), store, summary.ID, out, tree.RestoreOptions{MaxBytes: 10}))

	check(t, tree.Summary{Entries: 4097}.Within(1024))
	wantReason(t, tree.Summary{Entries: 4098}.Within(1024), tree.ReasonDiskLimit)
}

func TestSparseFileIsRefusedUnread(t *testing.T) {
	dir, store := treetest.Dir(t, files{"sparse": ""}), treetest.New()
	check(t, os.Truncate(filepath.Join(dir, "sparse"), tree.MaxFileSize+1))
	_, err := tree.Scan(t.Context(), dir, store, tree.ScanOptions{MaxBytes: 1 << 30})
	wantReason(t, err, tree.ReasonDiskLimit)
	_, err = tree.Scan(t.Context(), dir, store, tree.ScanOptions{})
	wantReason(t, err, tree.ReasonTooLarge)
	if puts, _ := store.Calls(); puts != 0 {
		t.Errorf("stored %d blobs", puts)
	}
}

func TestLargeFileIsStreamed(t *testing.T) {
	const size = 128 << 20
	dir, store := treetest.Dir(t, files{"large": "start"}), treetest.New()
	check(t, os.Truncate(filepath.Join(dir, "large"), size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	out := restore(t, store, scan(t, dir, store).ID)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/8 {
		t.Errorf("allocated %d bytes", allocated)
	}
	if info := lstat(t, out, "large"); info.Size() != size || info.Sys().(*syscall.Stat_t).Blocks*512 > size/8 {
		t.Errorf("the restored file is not sparse and whole: %+v", info.Sys())
	}
}

func TestDepthLimit(t *testing.T) {
	deepest := strings.Repeat("d/", tree.MaxDepth)
	dir, store := treetest.Dir(t, files{deepest: ""}), treetest.New()
	treetest.Expect(t, restore(t, store, scan(t, dir, store).ID), files{deepest: ""})
	treetest.Write(t, dir, files{deepest + "f": ""})
	_, err := tree.Scan(t.Context(), dir, store, tree.ScanOptions{})
	wantReason(t, err, tree.ReasonTooLarge)
}

// rerunUnprivileged reports whether it has run the test again as an ordinary
// user, which it does for root, whom modes do not bind.
func rerunUnprivileged(t *testing.T) bool {
	if os.Geteuid() != 0 {
		return false
	}
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", fmt.Sprintf("-test.run=^%s$", t.Name()))
	cmd.Dir, cmd.Env = "/", []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return true
}

func TestUnlock(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	want := files{"shut/file": "1", "unsearchable/file": "2"}
	dir, store := treetest.Dir(t, want), treetest.New()
	locks := []struct {
		name string
		mode os.FileMode
	}{{".", 0}, {"shut", 0}, {"shut/file", 0}, {"unsearchable", 0o400}}
	for i := len(locks) - 1; i >= 0; i-- {
		check(t, os.Chmod(filepath.Join(dir, locks[i].name), locks[i].mode))
	}
	_, err := tree.Scan(t.Context(), dir, store, tree.ScanOptions{})
	wantReason(t, err, tree.ReasonUnreadable)

	summary, err := tree.Scan(t.Context(), dir, store, tree.ScanOptions{Unlock: true})
	check(t, err)
	out := restore(t, store, summary.ID)
	check(t, os.Chmod(out, 0))
	for _, top := range []string{dir, out} {
		for _, lock := range locks {
			if mode := lstat(t, top, lock.name).Mode().Perm(); mode != lock.mode {
				t.Errorf("%s has the mode %v, want %v", lock.name, mode, lock.mode)
			}
			check(t, os.Chmod(filepath.Join(top, lock.name), 0o700))
		}
		treetest.Expect(t, top, want)
	}
}
