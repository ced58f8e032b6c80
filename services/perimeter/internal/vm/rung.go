package vm

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync"

	"github.com/moby/sys/mountinfo"

	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/cgroup"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/guestkernel"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/scratch"
)

type rung struct {
	config  box.Config
	name    manifest.Rung
	monitor Monitor
	cgroups func() cgroup.Host
}

// New returns the rung of this name, whose machines the monitor supplies. It is a box.Costly and a box.Poolable.
func New(config box.Config, name manifest.Rung, monitor Monitor) box.Rung {
	config.BootTimeout = cmp.Or(config.BootTimeout, box.DefaultBootTimeout)
	return &rung{config: config, name: name, monitor: monitor, cgroups: sync.OnceValue(func() cgroup.Host {
		table, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2")) // Without it, the monitor gets no cgroup.
		return cgroup.Discover(table)
	})}
}

func (r *rung) kernel() guestkernel.Config {
	return guestkernel.Config{Cache: r.config.Cache, Own: r.config.Kernel, Guest: r.config.Guest}
}

// Survey implements box.Costly.
func (r *rung) Survey() (string, *problem.Problem) {
	monitor, gap := r.monitor.Survey()
	if gap == nil && !scratch.CanFormat() {
		gap = problem.Refused(box.ReasonToolMissing, "mke2fs, which makes a machine's disk, is not installed").Fix("Install e2fsprogs.")
	}
	if gap != nil {
		return "", gap
	}
	kernel, gap := guestkernel.Survey(r.kernel())
	return fmt.Sprintln(monitor, kernel, r.config.BootTimeout), gap
}

// Sweep has only cgroups and files to remove, since machines die with their perimeter.
func (r *rung) Sweep(ctx context.Context) error {
	return hostbox.Sweep(r.config.Dir, func(dir string) error { return hostbox.RemoveCgroups(ctx, dir) })
}

func (r *rung) Probe(ctx context.Context) host.RungOffer {
	offer := host.RungOffer{Rung: r.name}
	if _, offer.Gap = r.Survey(); offer.Gap != nil {
		return offer
	}
	offer.Detail, offer.Warnings = r.monitor.Describe(ctx)
	// Not under the boot's time-out: the first time, this may be a download.
	kernel, err := guestkernel.Prepare(ctx, r.kernel())
	if err != nil {
		offer.Gap = problem.From(err)
		return offer
	}
	offer.Detail += ", guest Linux " + kernel.Release
	ctx, cancel := context.WithTimeout(ctx, 3*r.config.BootTimeout)
	defer cancel()
	offer.Gap = hostbox.Trial(ctx, r.Start, box.Spec{
		Grant:     grant.Grant{Filesystem: grant.FilesystemReadWrite, Exec: grant.ExecSandboxed},
		Resources: manifest.Resources{Memory: 64 << 20, CPUs: 1000, Pids: 64, Disk: 16 << 20},
	})
	if offer.Gap == nil {
		_, offer.Warnings = r.monitor.Describe(ctx) // The trial may have shown more.
		machine := host.Enforcement{Method: host.Machine}
		offer.Limits = host.Enforcements{Memory: machine, CPUs: machine, Disk: machine, Pids: host.Enforcement{Method: host.InGuest}}
		offer.Defaults = r.sized(manifest.Resources{})
	}
	return offer
}

// sized fills in what a machine cannot be without.
func (r *rung) sized(asked manifest.Resources) manifest.Resources {
	cpus := manifest.CPUs(1000 * min(runtime.NumCPU(), 2))
	if r.name == manifest.RungQEMUEmulated {
		cpus = 1000 // Emulating more takes longer than it saves.
	}
	return manifest.Resources{
		Memory: cmp.Or(asked.Memory, 2<<30), CPUs: cmp.Or(asked.CPUs, cpus), Pids: asked.Pids, Disk: cmp.Or(asked.Disk, 8<<30),
	}
}

func (r *rung) Check(spec box.Spec) error {
	const maxCPUs = 32_000
	switch {
	case len(spec.Mounts) > 0:
		return problem.Refused(box.ReasonMountForbidden, "the %s rung shares no host directory with its machine, so it cannot mount %q", r.name, spec.Mounts[0]).
			Fix("Put the files in the image or the workspace.")
	case spec.Resources.CPUs > maxCPUs:
		return hostbox.Unenforceable("CPU", "a machine has at most 32 processors", "Lower --cpus.").Gap
	case spec.Resources.Disk != 0 && spec.Resources.Disk < scratch.MinFixedSize:
		return hostbox.Unenforceable("disk", "it is too small to hold a filesystem", "Give --disk at least 1M.").Gap
	}
	return hostbox.CheckCommand(spec)
}
