package scratch

import (
	"errors"
	"os"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestRemoveFollowsNoLink(t *testing.T) {
	dir, outside := t.TempDir()+"/box", t.TempDir()
	must(t, os.MkdirAll(dir+"/a/b", 0o700), os.WriteFile(outside+"/kept", nil, 0o600), os.Symlink(outside, dir+"/a/b/link"), os.Chmod(dir+"/a", 0))
	must(t, Remove(dir), Remove(dir))
	if _, err := os.Lstat(dir); err == nil {
		t.Error("the directory is left")
	}
	if _, err := os.Stat(outside + "/kept"); err != nil {
		t.Error(err)
	}
}

func TestUsageCountsEachFileOnceAndRestoresModes(t *testing.T) {
	const size = 1 << 20
	dir, outside := t.TempDir(), t.TempDir()
	must(t, os.Mkdir(dir+"/locked", 0o700), os.WriteFile(dir+"/locked/file", make([]byte, size), 0o600), os.Link(dir+"/locked/file", dir+"/locked/same"),
		os.WriteFile(outside+"/large", make([]byte, size), 0o600), os.Symlink(outside, dir+"/link"), os.Chmod(dir+"/locked", 0o100))
	used, err := Usage(t.Context(), dir, os.Getpid(), true)
	info, statErr := os.Stat(dir + "/locked")
	must(t, err, statErr, os.Chmod(dir+"/locked", 0o700))
	if used < size || used >= 2*size || info.Mode().Perm() != 0o100 {
		t.Errorf("%d bytes, and the mode is now %v", used, info.Mode())
	}
}
