package vm

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/cgroup"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/guestkernel"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/scratch"
)

// What a machine gets beyond its program's limit: for the guest's kernel, and on the host for its monitor.
const (
	kernelMiB  = 160
	monitorMiB = 384
)

func (r *rung) plan(ctx context.Context, site *hostbox.Site, spec box.Spec) (plan Plan, err error) {
	kernel, err := guestkernel.Prepare(ctx, r.kernel())
	if err != nil {
		return plan, err
	}
	memory := int64(spec.Resources.Memory+1<<20-1) >> 20
	plan = Plan{
		Kernel: kernel.Image, Initramfs: kernel.Initramfs, Scratch: filepath.Join(site.Dir, "scratch.ext4"),
		Args: []string{"quiet", "loglevel=3", "panic=-1", "oops=panic", "cryptomgr.notests", "audit=0"},
		// The kernel's tables of pages grow with the memory.
		MemoryMiB: memory + memory/32 + kernelMiB, VCPUs: int64(spec.Resources.CPUs+999) / 1000,
	}
	if !r.config.NoSnapshots {
		plan.Snapshots = filepath.Join(r.config.Cache, "snapshots")
	}
	if spec.Root != nil {
		if plan.Root, err = spec.Root.Disk(ctx); err != nil {
			return plan, err
		}
	}
	if err := site.ClaimOwner(); err != nil {
		return plan, err
	}
	if err := makeScratch(ctx, site, plan.Scratch, spec.Resources.Disk); err != nil {
		return plan, fmt.Errorf("making a disk of %s: %w", spec.Resources.Disk, err)
	}
	group := r.cgroups().Group(site.Name, r.monitorLimits(plan))
	if err := site.RecordCgroups(group); err != nil {
		return plan, err
	}
	plan.Confine = group.Add
	return plan, group.CreateWhole()
}

// monitorLimits hold a monitor that has been broken into, where the host has the cgroups for that.
func (r *rung) monitorLimits(plan Plan) (limits manifest.Resources) {
	const ioThreads, ioShare = 256, 500
	has := func(controller cgroup.Controller) bool { return r.cgroups().Method(controller) != "" }
	if has(cgroup.Memory) {
		limits.Memory = manifest.Bytes(plan.MemoryMiB+monitorMiB) << 20
	}
	if has(cgroup.CPU) {
		limits.CPUs = manifest.CPUs(1000*plan.VCPUs + ioShare)
	}
	if has(cgroup.Pids) {
		limits.Pids = uint32(plan.VCPUs + ioThreads)
	}
	return limits
}

func makeScratch(ctx context.Context, site *hostbox.Site, path string, size manifest.Bytes) error {
	image, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer image.Close()
	// Disks come in whole blocks.
	if err := scratch.Format(ctx, image, uint64(size)&^4095); err != nil || site.Owner == nil {
		return err
	}
	return image.Chown(site.Owner.UID, site.Owner.GID)
}

// powerOn returns once the guest has said hello. A monitor's own word that it has started proves nothing.
func (r *rung) powerOn(ctx context.Context, site *hostbox.Site, plan Plan) (Machine, *wire.Host, error) {
	booting, cancel := context.WithTimeout(ctx, r.config.BootTimeout)
	defer cancel()
	m, err := r.monitor.Boot(booting, site, plan)
	if err != nil {
		return nil, nil, err
	}
	site.Undo(func() error {
		m.Kill()
		<-m.Exited()
		return nil
	})
	channel, err := m.Channel(booting)
	hello := make([]byte, len(machine.Hello))
	if err == nil {
		site.Undo(func() error { channel.Close(); return nil })
		keep := context.AfterFunc(booting, func() { channel.Close() })
		if _, err = io.ReadFull(channel, hello); !keep() {
			err = booting.Err()
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil, nil, context.Cause(ctx)
	case err != nil && booting.Err() != nil:
		return nil, nil, r.hung(m)
	case err != nil:
		return nil, nil, problem.Failed(box.ReasonBootFailed, "the %s machine ended before its guest spoke: %s", r.name, lastWords(m)).
			Fix("Run `bailey doctor --probe`. With a kernel of your own, check it against docs/kernels.md.")
	case string(hello) != machine.Hello:
		return nil, nil, problem.Failed(box.ReasonProtocol, "the %s machine said %q in place of its greeting", r.name, hello).
			Fix("Check that bailey and bailey-guest come from the same build.")
	}
	session, err := wire.NewHost(channel)
	if err == nil {
		site.Undo(func() error { session.Close(); return nil })
	}
	return m, session, err
}

func (r *rung) hung(m Machine) *problem.Problem {
	fix := "On a slow host, raise BAILEY_BOOT_TIMEOUT."
	cause := ""
	if r.name.SecurityBoundary() {
		cause = ": /dev/kvm opens, but cannot run a guest"
		fix = "Use bare metal, or a virtual machine with nested virtualization. " + fix
	}
	return problem.Failed(box.ReasonBootTimeout, "the %s machine did not boot within %s%s (its console: %s)", r.name, r.config.BootTimeout, cause, lastWords(m)).
		Fix("%s", fix)
}

// lastWords kills the machine, and quotes the end of its console.
func lastWords(m Machine) string {
	const shown = 450
	select {
	case <-m.Exited():
	case <-time.After(200 * time.Millisecond): // One that is ending by itself gets to finish its sentence.
		m.Kill()
		<-m.Exited()
	}
	console := strings.TrimSuffix(m.Console(), "\nsignal: killed")
	// The cause of a panic comes before it, and only registers after.
	if before, rest, found := strings.Cut(console, "Kernel panic"); found {
		line, _, _ := strings.Cut(rest, "\n")
		console = before + "Kernel panic" + line
	}
	console = strings.Join(strings.Fields(console), " ")
	if console == "" {
		return "nothing"
	}
	return link.Quote(console[max(len(console)-shown, 0):])
}
