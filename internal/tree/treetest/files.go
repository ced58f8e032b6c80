package treetest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Files describes a directory by slash-separated paths. A path that ends in "/"
// is a directory, and a value that starts with "-> " is a link's target.
type Files map[string]string

// Write makes the files in dir, in place of whatever has their names.
func Write(t testing.TB, dir string, files Files) {
	t.Helper()
	for name, content := range files {
		if err := write(filepath.Join(dir, name), content, strings.HasSuffix(name, "/")); err != nil {
			t.Fatal(err)
		}
	}
}

func write(path, content string, isDir bool) error {
	if isDir {
		return os.MkdirAll(path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	target, isLink := strings.CutPrefix(content, "-> ")
	if info, err := os.Lstat(path); err == nil && (isLink || !info.Mode().IsRegular()) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if isLink {
		return os.Symlink(target, path)
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

// Dir returns a new temporary directory that holds the files.
func Dir(t testing.TB, files Files) string {
	t.Helper()
	dir := t.TempDir()
	Write(t, dir, files)
	return dir
}

// Read describes dir, without package tree's help. Of directories it lists only
// the empty ones.
func Read(t testing.TB, dir string) Files {
	t.Helper()
	files := Files{}
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		name := path[len(dir)+1:]
		delete(files, filepath.Dir(name)+"/")
		switch {
		case d.IsDir():
			files[name+"/"] = ""
		case d.Type() == fs.ModeSymlink:
			target, err := os.Readlink(path)
			files[name] = "-> " + target
			return err
		case d.Type().IsRegular():
			data, err := os.ReadFile(path)
			files[name] = string(data)
			return err
		default:
			files[name] = d.Type().String()
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// Expect fails the test at each path where dir is not as wanted.
func Expect(t testing.TB, dir string, want Files) {
	t.Helper()
	got := Read(t, dir)
	describe := func(files Files, name string) string {
		if content, ok := files[name]; ok {
			return fmt.Sprintf("%.200q", content)
		}
		return "nothing"
	}
	for name, content := range got {
		if wanted, ok := want[name]; !ok || wanted != content {
			t.Errorf("%q: got %s, want %s", name, describe(got, name), describe(want, name))
		}
	}
	for name := range want {
		if _, ok := got[name]; !ok {
			t.Errorf("%q: got nothing, want %s", name, describe(want, name))
		}
	}
}
