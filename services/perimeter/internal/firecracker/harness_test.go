package firecracker

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

const (
	scratchBytes = 1 << 20
	patience     = time.Minute
)

// TestMain lets the test binary play firecracker, the jailer and a perimeter.
func TestMain(m *testing.M) {
	var err error
	switch args := slices.Concat(os.Args[1:], []string{""}); args[0] {
	case "--version":
		fmt.Printf("Firecracker v%s\n", doubleVersion)
	case "play-jailer":
		err = playJailer(behaviour(args[1]), args[2], os.Args[4:])
	case "play-perimeter":
		err = playPerimeter(args[1])
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// host is a directory with the programs, the shared files and the sites of a test.
type host string

func (h host) path(name string) string { return filepath.Join(string(h), name) }

// sites is too long a path for a socket's address.
func (h host) sites() string { return h.path("sites/" + strings.Repeat("long ", 30)) }

// newHost puts the double alone on PATH.
func newHost(t *testing.T, acts behaviour) host {
	t.Helper()
	testneed.Root(t)
	t.Log("this runs against a recording double of Firecracker, which does not replace the live run (make test-kvm)")
	h := host(t.TempDir())
	self, err := os.Executable()
	must(t, err)
	must(t, os.Symlink(self, h.path("firecracker")))
	h.script(t, "jailer", fmt.Sprintf("[ \"$1\" = --version ] && echo Jailer v%s && exit\nexec %s \"$@\"",
		doubleVersion, printable.Shell(self, "play-jailer", string(acts), h.path("record"))))
	for _, name := range []string{"record", "vmlinux", "initrd", "image"} {
		must(t, os.WriteFile(h.path(name), nil, 0o600))
		// Only the jail's mounts keep these from being written.
		must(t, os.Chmod(h.path(name), 0o666))
	}
	t.Setenv("PATH", string(h))
	return h
}

func (h host) script(t *testing.T, name, body string) {
	t.Helper()
	_ = os.Remove(h.path(name))
	must(t, os.WriteFile(h.path(name), []byte("#!/bin/sh\n"+body+"\n"), 0o755))
}

func (h host) calls(t *testing.T) (calls []call) {
	t.Helper()
	record, err := os.ReadFile(h.path("record"))
	must(t, err)
	for line := range strings.Lines(string(record)) {
		var c call
		if json.Unmarshal([]byte(line), &c) == nil {
			calls = append(calls, c)
		}
	}
	return calls
}

// booted is a machine on a site.
type booted struct {
	machine vm.Machine
	site    *hostbox.Site
	vmm     int
}

// boot starts a machine, after edit, if any, has changed its plan or site.
func (h host) boot(ctx context.Context, edit func(*hostbox.Site, *vm.Plan)) (*booted, error) {
	return h.bootWith(ctx, New(), edit)
}

func (h host) bootWith(ctx context.Context, m vm.Monitor, edit func(*hostbox.Site, *vm.Plan)) (*booted, error) {
	return hostbox.Build(h.sites(), func(site *hostbox.Site) (b *booted, err error) {
		b = &booted{site: site}
		plan := vm.Plan{
			Kernel: h.path("vmlinux"), Initramfs: h.path("initrd"), Root: h.path("image"), Scratch: filepath.Join(site.Dir, "scratch"),
			Args: []string{"quiet", "panic=-1"}, MemoryMiB: 192, VCPUs: 2,
			Confine: func(pid int) error { b.vmm = pid; return nil },
		}
		if err := os.WriteFile(plan.Scratch, make([]byte, scratchBytes), 0o600); err != nil {
			return nil, err
		}
		if err := site.ClaimOwner(); err != nil {
			return nil, err
		}
		if edit != nil {
			edit(site, &plan)
		}
		b.machine, err = m.Boot(ctx, site, plan)
		return b, err
	})
}

func (h host) mustBoot(t *testing.T, edit func(*hostbox.Site, *vm.Plan)) *booted {
	t.Helper()
	b, err := h.boot(t.Context(), edit)
	must(t, err)
	t.Cleanup(func() {
		must(t, b.site.Clear())
		h.checkNothingLeft(t)
	})
	return b
}

// processes are the doubles of this host.
func (h host) processes() (found []string) {
	all, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range all {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), h.path("record")) {
			found = append(found, path)
		}
	}
	return found
}

func (h host) checkNothingLeft(t *testing.T) {
	t.Helper()
	if left := h.processes(); len(left) > 0 {
		t.Errorf("processes are left: %v", left)
	}
	children, _ := filepath.Glob("/proc/self/task/*/children")
	for _, path := range children {
		if left, _ := os.ReadFile(path); len(left) > 0 {
			t.Errorf("children are left: %s", left)
		}
	}
	if left, _ := os.ReadDir(h.sites()); len(left) > 0 {
		t.Errorf("sites are left: %v", left)
	}
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), "/jail") {
		t.Errorf("a jail is mounted on the host:\n%s", mounts)
	}
}

// status is a field of /proc/PID/status, or "" if the process is gone.
func status(pid int, field string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.Join(strings.Fields(value), " ")
}

func stopped(pid int) bool { return strings.HasPrefix(status(pid, "State"), "T") }

// checkConfined looks at a VMM, real or double, from outside.
func checkConfined(t *testing.T, pid int, site *hostbox.Site) {
	t.Helper()
	for field, id := range map[string]int{"Uid": site.Owner.UID, "Gid": site.Owner.GID} {
		if got, want := status(pid, field), fmt.Sprintf("%d %[1]d %[1]d %[1]d", id); got != want {
			t.Errorf("%s is %q, want %q", field, got, want)
		}
	}
	if groups, caps := status(pid, "Groups"), status(pid, "CapPrm"); groups != "" || strings.Trim(caps, "0") != "" {
		t.Errorf("the VMM has groups %q and capabilities %s", groups, caps)
	}
	for _, kind := range []string{"pid", "net", "mnt", "ipc", "uts"} {
		theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
		if ours, _ := os.Readlink("/proc/self/ns/" + kind); err != nil || theirs == ours {
			t.Errorf("the VMM's %s namespace is %q (%v), and the host's is %q", kind, theirs, err, ours)
		}
	}
	root := fmt.Sprintf("/proc/%d/root/", pid)
	if _, err := os.Stat(root + "etc"); !os.IsNotExist(err) {
		t.Errorf("the VMM's root has /etc: %v", err)
	}
	for _, name := range []string{kernelFile, initramfsFile} {
		if _, err := os.OpenFile(root+name, os.O_WRONLY, 0); err == nil || !strings.Contains(err.Error(), "read-only file system") {
			t.Errorf("opening the jail's %s to write: %v", name, err)
		}
	}
}
