package firecracker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

func TestBootAsksForExactlyThisMachine(t *testing.T) {
	h := newHost(t, works)
	callsWhenConfined := 0
	b := h.mustBoot(t, func(_ *hostbox.Site, plan *vm.Plan) {
		plan.Confine = func(int) error { callsWhenConfined = len(h.calls(t)); return nil }
	})
	calls := h.calls(t)
	vmm, err := hostbox.RealPath(h.path("firecracker"))
	must(t, err)
	// Seccomp is on unless --no-seccomp or --seccomp-filter is among these.
	wantArgs := []string{
		"--id", b.site.Name, "--exec-file", vmm, "--chroot-base-dir", b.site.Dir + "/jail",
		"--uid", fmt.Sprint(b.site.Owner.UID), "--gid", fmt.Sprint(b.site.Owner.GID),
		"--resource-limit", "fsize=1048576", "--resource-limit", "no-file=256",
		"--", "--api-sock", "/api.sock", "--level", "Error",
	}
	if !slices.Equal(calls[0].Args, wantArgs) {
		t.Errorf("the jailer got\n%q, want\n%q", calls[0].Args, wantArgs)
	}
	var got strings.Builder
	for _, c := range calls[1:] {
		fmt.Fprintf(&got, "%s %s\n", c.Request, c.Body)
	}
	// There is no /network-interfaces and no /mmds.
	const want = `PUT /machine-config {"mem_size_mib":192,"smt":false,"vcpu_count":2}
PUT /boot-source {"boot_args":"console=ttyS0 reboot=k pci=off i8042.noaux i8042.nomux i8042.nopnp i8042.dumbkbd BAILEY_CHANNEL=vsock quiet panic=-1","initrd_path":"/initramfs","kernel_image_path":"/kernel"}
PUT /drives/scratch {"drive_id":"scratch","is_read_only":false,"is_root_device":false,"path_on_host":"/scratch.img"}
PUT /drives/root {"drive_id":"root","is_read_only":true,"is_root_device":false,"path_on_host":"/root.img"}
PUT /vsock {"guest_cid":3,"uds_path":"/vsock.sock"}
PUT /actions {"action_type":"InstanceStart"}
`
	if got.String() != want {
		t.Errorf("the API got\n%swant\n%s", &got, want)
	}
	if callsWhenConfined != 1 {
		t.Errorf("Confine ran after %d calls, want after the jailer's start and before any request", callsWhenConfined)
	}
}

func TestNoRootMeansNoRootDisk(t *testing.T) {
	h := newHost(t, works)
	h.mustBoot(t, func(_ *hostbox.Site, plan *vm.Plan) { plan.Root = "" })
	if slices.ContainsFunc(h.calls(t), func(c call) bool { return c.Request == "PUT /drives/root" }) {
		t.Error("a root disk was added")
	}
}

func TestSharedFilesAreBoundIntoAJailOnAnyFilesystem(t *testing.T) {
	h := newHost(t, works)
	must(t, os.Mkdir(h.path("sites"), 0o700))
	must(t, unix.Mount("sites", h.path("sites"), "tmpfs", unix.MS_NODEV|unix.MS_NOEXEC, ""))
	t.Cleanup(func() { must(t, unix.Unmount(h.path("sites"), unix.MNT_DETACH)) })
	must(t, unix.Mount("", h.path("sites"), "", unix.MS_SHARED, ""))
	var before, after, jailed unix.Stat_t
	must(t, unix.Stat(h.path("image"), &before))

	b := h.mustBoot(t, nil)
	checkConfined(t, b.vmm, b.site)
	root := fmt.Sprintf("/proc/%d/root/", b.vmm)
	must(t, errors.Join(unix.Stat(h.path("image"), &after), unix.Stat(root+rootFile, &jailed)))
	if after != before || jailed != before {
		t.Errorf("the image was\n%+v, is\n%+v, and in the jail is\n%+v", before, after, jailed)
	}
	if _, err := os.OpenFile(root+rootFile, os.O_WRONLY, 0); !errors.Is(err, unix.EROFS) {
		t.Errorf("opening the jail's root disk to write: %v", err)
	}
	var fs unix.Statfs_t
	must(t, unix.Statfs(root, &fs))
	if fs.Flags&(unix.ST_NODEV|unix.ST_NOEXEC) != 0 {
		t.Errorf("the jail is mounted with flags %#x, so the VMM could not run or open KVM", fs.Flags)
	}
	if err := os.WriteFile(root+"big", make([]byte, fs.Blocks*uint64(fs.Bsize)+1), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Errorf("filling the jail: %v", err)
	}
	if seen, err := os.ReadDir(b.site.Dir + "/jail"); err != nil || len(seen) > 0 {
		t.Errorf("the host sees the jail's mounts: %v, %v", seen, err)
	}
}

func TestChannelLosesNoByteAndCloseInterruptsIt(t *testing.T) {
	b := newHost(t, works).mustBoot(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	channel, err := b.machine.Channel(ctx)
	cancel()
	must(t, err)
	fmt.Fprint(channel, "echo")
	got := make([]byte, len(guestHello+"echo"))
	if _, err := io.ReadFull(channel, got); err != nil || string(got) != guestHello+"echo" {
		t.Errorf("read %q, %v", got, err)
	}
	go channel.Close()
	if _, err := channel.Read(got); err == nil {
		t.Error("Read outlasted Close")
	}
}

func TestAChannelRequestThatIsLostIsMadeAgain(t *testing.T) {
	channel, err := newHost(t, losesARequest).mustBoot(t, nil).machine.Channel(t.Context())
	must(t, err)
	defer channel.Close()
	got := make([]byte, len(guestHello))
	if _, err := io.ReadFull(channel, got); err != nil || string(got) != guestHello {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestPauseResumeAndKill(t *testing.T) {
	b := newHost(t, works).mustBoot(t, nil)
	must(t, b.machine.Pause())
	eventually(t, "the VMM stops", func() bool { return stopped(b.vmm) })
	b.machine.Resume()
	eventually(t, "the VMM runs", func() bool { return !stopped(b.vmm) })
	must(t, b.machine.Pause())
	b.machine.Kill()
	<-b.machine.Exited()
	b.machine.Kill()
	if state := status(b.vmm, "State"); state != "" {
		t.Errorf("the VMM is %s after Exited", state)
	}
	if b.machine.Pause() == nil {
		t.Error("a dead machine was paused")
	}
}

func TestAKilledVMMIsNoticed(t *testing.T) {
	b := newHost(t, works).mustBoot(t, nil)
	must(t, syscall.Kill(b.vmm, syscall.SIGKILL))
	<-b.machine.Exited()
	if console := b.machine.Console(); !strings.Contains(console, "firecracker: signal: killed") {
		t.Errorf("the console is %q", console)
	}
}

func TestConsoleIsBounded(t *testing.T) {
	b := newHost(t, floodsConsole).mustBoot(t, nil)
	eventually(t, "the flood ends", func() bool { return strings.Contains(b.machine.Console(), "flood over") })
	if size := len(b.machine.Console()); size > 16<<10 {
		t.Errorf("%d bytes are kept", size)
	}
}

// expiring is a context whose deadline passes when the test says so.
type expiring struct {
	context.Context
	done chan struct{}
}

func (e expiring) Done() <-chan struct{} { return e.done }

func (e expiring) Err() error {
	select {
	case <-e.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func TestFailedBootsAreNamedAndLeaveNothing(t *testing.T) {
	const quoted = "[2Jlast words"
	for name, c := range map[string]struct {
		acts behaviour
		edit func(*hostbox.Site, *vm.Plan)
		// expireAfter is the number of calls after which the deadline passes.
		expireAfter int
		reason      problem.Reason
		says        []string
	}{
		"no API":           {acts: neverListens, expireAfter: 1, reason: box.ReasonBootTimeout},
		"API hangs":        {acts: hangsAtStart, expireAfter: 7, reason: box.ReasonBootTimeout, says: []string{quoted}},
		"guest hangs":      {acts: guestHangs, expireAfter: 8, reason: box.ReasonBootTimeout, says: []string{quoted}},
		"jailer crashes":   {acts: crashesAtOnce, reason: box.ReasonBootFailed, says: []string{quoted, "crashed"}},
		"VMM crashes":      {acts: diesAtStart, reason: box.ReasonBootFailed, says: []string{quoted, "exit status 3"}},
		"API refuses":      {acts: refusesStart, reason: box.ReasonBootFailed, says: []string{quoted, "starting the machine: no KVM"}},
		"guest panics":     {acts: guestPanics, reason: box.ReasonBootFailed, says: []string{quoted, "it exited"}},
		"garbled greeting": {acts: garblesVsock, reason: box.ReasonBootFailed, says: []string{"vsock answered"}},
		"linked socket":    {acts: linksVsock, reason: box.ReasonBootFailed, says: []string{"not a socket"}},
		"VMM is root":      {acts: staysRoot, reason: box.ReasonBootFailed, says: []string{"running as 0:0"}},
		"no kernel": {
			acts: works, edit: func(_ *hostbox.Site, p *vm.Plan) { p.Kernel += ".gone" },
			reason: box.ReasonBootFailed, says: []string{"vmlinux.gone in the jail"},
		},
		"no cgroup": {
			acts: works, edit: func(_ *hostbox.Site, p *vm.Plan) { p.Confine = func(int) error { return unix.EBUSY } },
			reason: box.ReasonBootFailed, says: []string{"cgroups"},
		},
		"no owner": {acts: works, edit: func(s *hostbox.Site, _ *vm.Plan) { s.Owner = nil }, reason: box.ReasonSetupFailed},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, c.acts)
			ctx := expiring{context.Background(), make(chan struct{})}
			var err error
			var booting sync.WaitGroup
			booting.Go(func() {
				var b *booted
				if b, err = h.boot(ctx, c.edit); err == nil {
					_, err = b.machine.Channel(ctx)
					err = errors.Join(err, b.site.Clear())
				}
			})
			if c.expireAfter > 0 {
				eventually(t, "the double hangs", func() bool { return len(h.calls(t)) >= c.expireAfter })
				close(ctx.done)
			}
			booting.Wait()
			if !problem.Is(err, c.reason) || problem.From(err).Hint == "" || strings.Contains(err.Error(), "\x1b") {
				t.Fatalf("got %q, want a printable %s with a fix", err, c.reason)
			}
			for _, words := range c.says {
				if !strings.Contains(err.Error(), words) {
					t.Errorf("%q does not say %q", err, words)
				}
			}
			h.checkNothingLeft(t)
		})
	}
}

func TestACancelledBootIsNoFailure(t *testing.T) {
	h := newHost(t, hangsAtStart)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := h.boot(ctx, func(_ *hostbox.Site, p *vm.Plan) { p.Confine = func(int) error { cancel(); return nil } })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	h.checkNothingLeft(t)
}

// playPerimeter boots and pauses a machine, prints its VMM's id and waits to be killed.
func playPerimeter(dir string) error {
	b, err := host(dir).boot(context.Background(), nil)
	if err == nil {
		err = b.machine.Pause()
	}
	if err == nil {
		fmt.Println(b.vmm)
		<-b.machine.Exited()
	}
	return err
}

func TestAPausedVMMDiesWithAKilledPerimeter(t *testing.T) {
	newHost(t, works).killPerimeter(t)
}

func (h host) killPerimeter(t *testing.T) {
	t.Helper()
	perimeter := exec.CommandContext(t.Context(), "/proc/self/exe", "play-perimeter", string(h))
	perimeter.Stderr = os.Stderr
	out, err := perimeter.StdoutPipe()
	must(t, errors.Join(err, perimeter.Start()))
	var vmm, warden int
	_, err = fmt.Fscan(bufio.NewReader(out), &vmm)
	must(t, err)
	_, err = fmt.Sscan(status(vmm, "PPid"), &warden)
	must(t, err)
	// With the warden stopped too, only the kernel can do it.
	must(t, syscall.Kill(warden, syscall.SIGSTOP))
	eventually(t, "both stop", func() bool { return stopped(vmm) && stopped(warden) })

	must(t, perimeter.Process.Kill())
	_ = perimeter.Wait()
	eventually(t, "the VMM is gone", func() bool { return status(vmm, "State") == "" })
	must(t, hostbox.Sweep(h.sites(), nil))
	h.checkNothingLeft(t)
}
