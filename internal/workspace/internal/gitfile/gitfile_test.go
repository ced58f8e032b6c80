package gitfile

import (
	"strings"
	"testing"
)

func TestIsDotGit(t *testing.T) {
	for name, want := range map[string]bool{
		".git": true, ".GiT": true, ".git .": true, "GIT~1": true, ".git::$INDEX_ALLOCATION": true, `.git\config`: true, "\ufeff.git": true,
		".github": false, ".gitignore": false, "git": false, "a.git": false,
	} {
		if IsDotGit(name) != want {
			t.Errorf("%q: want %v", name, want)
		}
	}
}

func TestValidRef(t *testing.T) {
	for name, want := range map[string]bool{
		"refs/heads/a/b": true, "refs/tags/v1.0": true, "refs/heads/é": true, "refs/replacements": true,
		"config": false, "refs/../config": false, "refs/heads/a.lock": false, "refs/heads/": false, "refs/heads/a\nb": false, "refs/Replace/a": false,
	} {
		if ValidRef(name) != want {
			t.Errorf("%q: want %v", name, want)
		}
	}
}

func FuzzIndex(f *testing.F) {
	entry := Staged{id: strings.Repeat("i", 20), flags: extendedFlag, extended: 0x2000}
	whole := Staging{HashSize: 20, Paths: map[string][]Staged{"a/b": {entry}, "c": {entry}}}.Encode()
	if s, ok := ParseIndex(whole); !ok || len(s.Paths) != 2 {
		f.Fatalf("got %+v, %v", s, ok)
	}
	for size := range len(whole) + 1 {
		f.Add(whole[:size])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, ok := ParseIndex(data)
		if !ok {
			return
		}
		second, ok := ParseIndex(first.Encode())
		for path := range first.Paths {
			if !ok || first.At(path) != second.At(path) {
				t.Fatalf("%q did not survive being written", path)
			}
		}
	})
}
