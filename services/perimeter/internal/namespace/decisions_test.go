package namespace

import (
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
