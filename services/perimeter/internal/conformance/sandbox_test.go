package conformance

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// sandboxParts are the processes of runsc that answer a program: its kernel and its file server.
var sandboxParts = []string{"runsc-sandbox", "runsc-gofer"}

// partOfSandbox finds a process of the test's one box.
func (r *rig) partOfSandbox(name string) int {
	r.Helper()
	for _, pid := range processesUnder(os.Getpid()) {
		if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.HasPrefix(string(line), name+"\x00") {
			return pid
		}
	}
	r.Fatalf("the box has no %s", name)
	return 0
}

func TestRunscIsConfinedOnTheHost(t *testing.T) {
	t.Run(string(manifest.RungGvisor), func(t *testing.T) {
		r := newRig(t, manifest.RungGvisor)
		r.run(r.shell("echo ready; exec $subject idle")).await("ready")
		for _, name := range sandboxParts {
			dir := fmt.Sprintf("/proc/%d", r.partOfSandbox(name))
			status, err := os.ReadFile(dir + "/status")
			r.must(err)
			if !strings.Contains(string(status), "\nSeccomp:\t2\n") || !strings.Contains(string(status), "\nNoNewPrivs:\t1\n") {
				t.Errorf("%s has no filter:\n%s", name, status)
			}
			_, err = os.Stat(dir + "/root/")
			r.must(err)
			for _, path := range []string{r.config.Dir, guest(), "/etc/shadow"} {
				if _, err := os.Lstat(dir + "/root" + path); !errors.Is(err, os.ErrNotExist) {
					t.Errorf("%s sees the host's %s (%v)", name, path, err)
				}
			}
		}
	})
}

func TestTheLossOfPartOfRunscIsADeath(t *testing.T) {
	t.Run(string(manifest.RungGvisor), func(t *testing.T) {
		r := newRig(t, manifest.RungGvisor)
		for _, name := range sandboxParts {
			b := r.run(r.shell("echo kept >file; echo ready; exec $subject idle")).await("ready")
			r.must(unix.Kill(r.partOfSandbox(name), unix.SIGKILL))
			if got := r.read(b.fails(box.Died, box.ReasonChannelLost).save().Workspace, "file"); got != "kept\n" {
				t.Errorf("without %s, saved %q", name, got)
			}
			b.nothingRuns(r.config.Dir)
		}
	})
}

// The image has links where a box has places of its own.
func TestAnImageDirectoryIsTheRootAndIsNeverWritten(t *testing.T) {
	busybox := testneed.Program(t, "busybox")
	everyRungThatShowsTheHost(t, func(t *testing.T, r *rig) {
		dir := t.TempDir()
		r.must(errors.Join(os.Chmod(dir, 0o755), os.Mkdir(dir+"/bin", 0o755), copyFile(busybox, dir+"/bin/busybox"),
			os.Symlink("/bin/busybox", dir+"/bin/sh"), os.WriteFile(dir+"/note", []byte("image\n"), 0o644),
			os.Symlink("/", dir+"/workspace"), os.Symlink("/proc", dir+"/tmp"), os.Symlink("/bundle", dir+"/bailey"), os.Symlink("/bin", dir+"/capsule")))
		for level, want := range map[grant.Filesystem]string{
			grant.FilesystemReadWrite: "image capsule 1000 no no yes",
			grant.FilesystemFull:      "image capsule 1000 no yes yes",
		} {
			spec := r.shell(can + `busybox cat /note /capsule/note; busybox id -u; busybox find /workspace /tmp ~ -mindepth 1
				can 'test -e /usr'; can 'echo changed >/note && echo >/bin/new'; can 'echo out >file'`)
			spec.Root, spec.Mounts, spec.Grant.Filesystem = &box.Root{Dir: dir}, nil, level
			spec.Argv[0], spec.Capsule = "/bin/sh", r.tree(map[string]string{"note": "capsule\n"})
			if got := r.read(r.run(spec).prints(want).save().Workspace, "file"); got != "out\n" {
				t.Errorf("%v saved %q", level, got)
			}
		}
		note, _ := os.ReadFile(dir + "/note")
		if entries, _ := os.ReadDir(dir); string(note) != "image\n" || len(entries) != 6 {
			t.Errorf("the image now has %q and %v", note, entries)
		}
	})
}
