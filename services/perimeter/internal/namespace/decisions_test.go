package namespace

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

func TestEachBlockerHasItsFix(t *testing.T) {
	for fix, b := range map[string]blockers{
		"user.max_user_namespaces=16384":     {maxNamespaces: "0", appArmorRestricts: "1"},
		"kernel.unprivileged_userns_clone=1": {unprivilegedClone: "0"},
		"seccomp=unconfined":                 {filtered: true, appArmorRestricts: "1"},
		"--cap-add SYS_ADMIN":                {root: true, unprivilegedClone: "0", appArmorRestricts: "1"},

		`profile bailey "/opt/my tools/bailey" flags=(unconfined) { userns, }`: {appArmorRestricts: "1", executable: "/opt/my tools/bailey"},
	} {
		if p := b.explain(unix.EPERM); p.Reason != box.ReasonUsernsBlocked || !strings.Contains(p.Hint, fix) {
			t.Errorf("%+v: %+v, want %q", b, p, fix)
		}
	}
}

func TestRanges(t *testing.T) {
	for _, c := range []struct {
		table, separator string
		first, count     int
		want             []idRange
	}{
		{"root:x:0:0:A Name:/root:/bin/sh\n+::::::\n\nb:x:70:1::/:", ":", 2, -1, []idRange{{0, 1}, {70, 1}}},
		{"alice:100000:65536\n# none\n", ":", 1, 2, []idRange{{100000, 65536}}},
		{"         0       1000          1\n         1     100000      65536\n", " ", 0, 2, []idRange{{0, 1}, {1, 65536}}},
	} {
		path := filepath.Join(t.TempDir(), "table")
		if err := os.WriteFile(path, []byte(c.table), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := ranges(path, c.separator, c.first, c.count); !slices.Equal(got, c.want) {
			t.Errorf("%q: %v, want %v", c.table, got, c.want)
		}
	}
}

func TestAnIDHasOneHolder(t *testing.T) {
	id := 1<<40 + uint64(os.Getpid()) // No box can have it.
	first, err := lockID(id)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := lockID(id); !errors.Is(err, unix.EADDRINUSE) {
		t.Errorf("a second claim: %v", err)
	}
	first.Close()
	second, err := lockID(id)
	if err != nil {
		t.Fatalf("after the first was closed: %v", err)
	}
	second.Close()
}

func TestEveryWayToAPrivatePathIsPrivate(t *testing.T) {
	view := newHostView([]*mountinfo.Info{
		{Minor: 1, Root: "/", Mountpoint: "/"},
		{Minor: 2, Root: "/users", Mountpoint: "/no-home"},
		{Minor: 2, Root: "/", Mountpoint: "/no-pool"},
		{Minor: 2, Root: "/users/a/bailey/log", Mountpoint: "/no-log"},
		{Minor: 3, Root: "/", Mountpoint: "/no-home/a/bailey/keys"},
		{Minor: 3, Root: "/", Mountpoint: "/no-stick"},
	}, []string{"/no-home/a/bailey"})
	for path, want := range map[string]bool{
		"/no-home/a/bailey/socket": true, "/no-pool/users/a/bailey": true, "/no-log/1": true, "/no-stick/key": true,
		"/no-home/a": false, "/no-home/a/bailey2": false, "/no-pool/users/b": false, "/users/a/bailey": false,
	} {
		if view.isPrivate(path) != want {
			t.Errorf("%s: private is %v", path, !want)
		}
	}
}
