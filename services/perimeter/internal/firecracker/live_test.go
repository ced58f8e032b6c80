package firecracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/guestkernel"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// TestLive boots the real Firecracker. It skips where that cannot be done, in
// CI too, unless BAILEY_TEST_RUNGS says that this host can.
func TestLive(t *testing.T) {
	unable := t.Skipf
	if strings.Contains(os.Getenv("BAILEY_TEST_RUNGS"), string(manifest.RungFirecracker)) {
		unable = t.Fatalf
	}
	if _, gap := New().Survey(); gap != nil {
		unable("the live Firecracker test cannot run: %v", gap)
	}
	h := host(t.TempDir())
	config := liveConfig(t, h)
	must(t, os.WriteFile(h.path("image"), make([]byte, 1<<20), 0o600))
	must(t, os.Chmod(h.path("image"), 0o644))
	watched := &watchedMonitor{Monitor: New(), t: t, root: h.path("image")}
	offer := vm.New(config, manifest.RungFirecracker, watched).Probe(t.Context())
	h.checkNothingLeft(t)
	if offer.Gap != nil && offer.Gap.Reason == box.ReasonBootTimeout {
		unable("the live Firecracker test cannot run: %v", offer.Gap)
	}
	if offer.Gap != nil || !watched.inspected {
		t.Fatalf("the probe's gap is %v, and the VMM was inspected: %v", offer.Gap, watched.inspected)
	}
	t.Logf("%s; warnings: %v", offer.Detail, offer.Warnings)

	kernel, err := guestkernel.Prepare(t.Context(), guestkernel.Config{Cache: config.Cache, Own: config.Kernel, Guest: config.Guest})
	must(t, err)
	must(t, errors.Join(os.Symlink(kernel.Image, h.path("vmlinux")), os.Symlink(kernel.Initramfs, h.path("initrd"))))
	t.Run("killed perimeter", h.killPerimeter)
	t.Run("no kernel in the file", func(t *testing.T) {
		_, err := h.boot(t.Context(), func(_ *hostbox.Site, plan *vm.Plan) { plan.Kernel = h.path("image") })
		if !problem.Is(err, box.ReasonBootFailed) || !strings.Contains(err.Error(), "starting the machine") {
			t.Errorf("got %v", err)
		}
		t.Log(err)
		h.checkNothingLeft(t)
	})
	t.Run("guest panics", func(t *testing.T) {
		b := h.mustBoot(t, func(_ *hostbox.Site, plan *vm.Plan) { plan.Args = append(plan.Args, "rdinit=/absent") })
		ctx, cancel := context.WithTimeout(t.Context(), config.BootTimeout)
		defer cancel()
		if _, err := b.machine.Channel(ctx); !problem.Is(err, box.ReasonBootFailed) {
			t.Errorf("got %v", err)
		}
		if console := b.machine.Console(); !strings.Contains(console, "Kernel panic") {
			t.Errorf("the console is %q", console)
		}
	})
}

func liveConfig(t *testing.T, h host) box.Config {
	t.Helper()
	timeout, err := time.ParseDuration(cmp.Or(os.Getenv("BAILEY_BOOT_TIMEOUT"), "30s"))
	must(t, err)
	bin := os.Getenv("BAILEY_TEST_BIN")
	if bin == "" {
		bin = t.TempDir()
		build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", bin, "github.com/bailey-runtime/bailey/cmd/bailey-guest")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		must(t, build.Run())
	}
	return box.Config{
		Dir: h.sites(), Guest: filepath.Join(bin, "bailey-guest"), BootTimeout: timeout,
		Cache: cmp.Or(os.Getenv("BAILEY_TEST_CACHE"), h.path("cache")), Kernel: os.Getenv("BAILEY_TEST_KERNEL"),
	}
}

// watchedMonitor adds a root disk, and inspects each VMM once its guest has answered.
type watchedMonitor struct {
	vm.Monitor
	t         *testing.T
	root      string
	inspected bool
}

type watchedMachine struct {
	vm.Machine
	answered func()
}

func (w *watchedMonitor) Boot(ctx context.Context, site *hostbox.Site, plan vm.Plan) (vm.Machine, error) {
	vmm, confine := 0, plan.Confine
	plan.Root, plan.Confine = w.root, func(pid int) error { vmm = pid; return confine(pid) }
	m, err := w.Monitor.Boot(ctx, site, plan)
	if err != nil {
		return nil, err
	}
	return watchedMachine{m, func() {
		inspect(w.t, vmm, site)
		// The probe's program then shows that the guest outlives a pause.
		must(w.t, m.Pause())
		eventually(w.t, "the VMM stops", func() bool { return stopped(vmm) })
		m.Resume()
		w.inspected = true
	}}, nil
}

func (w watchedMachine) Channel(ctx context.Context) (io.ReadWriteCloser, error) {
	channel, err := w.Machine.Channel(ctx)
	if err == nil {
		w.answered()
	}
	return channel, err
}

func inspect(t *testing.T, vmm int, site *hostbox.Site) {
	checkConfined(t, vmm, site)
	read := func(pid int, name string) string {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
		must(t, err)
		return strings.TrimSpace(string(text))
	}
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", vmm))
	must(t, err)
	for _, thread := range threads {
		var id int
		_, _ = fmt.Sscan(thread.Name(), &id)
		name, seccomp, cgroup := read(id, "comm"), status(id, "Seccomp"), read(id, "cgroup")
		t.Logf("thread %s: uid %s, seccomp mode %s, cgroup %s", name, status(id, "Uid"), seccomp, cgroup)
		// Newer kernels list KVM's own workers among the threads.
		if !strings.HasPrefix(name, "kvm-") && (seccomp != "2" || status(id, "NoNewPrivs") != "1" || !strings.Contains(cgroup, site.Name)) {
			t.Errorf("thread %s is not confined", name)
		}
	}
	if devices := regexp.MustCompile(`(?m)^ *(eth|en|wl|tap)\S*:`).FindAllString(read(vmm, "net/dev"), -1); devices != nil {
		t.Errorf("the VMM sees network devices %q", devices)
	}
	if limits := read(vmm, "limits"); !regexp.MustCompile(`(?s)file size +\d+ +\d+ .*open files +256 +256 `).MatchString(limits) {
		t.Errorf("the VMM's limits are\n%s", limits)
	}
	for mount := range strings.Lines(read(vmm, "mountinfo")) {
		point, options := strings.Fields(mount)[4], strings.Fields(mount)[5]
		t.Logf("mount %s %s", point, options)
		if point != "/" && point != "/"+scratchFile && !strings.HasPrefix(options, "ro,") {
			t.Errorf("%s is writable", point)
		}
	}
}
