package rootfs

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLocateStaysInsideTheRoot(t *testing.T) {
	root := t.TempDir()
	if err := errors.Join(os.MkdirAll(root+"/usr/bin", 0o755), os.Symlink("usr/bin", root+"/bin"), os.Symlink("/opt/tool", root+"/usr/bin/tool"),
		os.Symlink("../../../../etc", root+"/usr/up"), os.Symlink("loop", root+"/loop")); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"/bin/new/file": "/usr/bin/new/file", "/bin/tool": "/opt/tool", "/usr/up/hosts": "/etc/hosts", "/bin/..": "/usr"} {
		if got, err := locate(root, name); err != nil || got != root+want {
			t.Errorf("%s: %s (%v), want %s", name, got, err, want)
		}
	}
	if _, err := locate(root, "/loop"); !errors.Is(err, unix.ELOOP) {
		t.Errorf("a loop: %v", err)
	}
}
