// Package namespace is the rung that shares the host's kernel and walls a
// program in with namespaces, cgroups and seccomp. It works as root and rootless.
package namespace

import (
	"context"
	"sync"

	"github.com/moby/sys/mountinfo"

	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/cgroup"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/scratch"
)

type rung struct {
	config box.Config
	// tenant is nil unless the walls are around a sandbox.
	tenant Tenant

	mu    sync.Mutex
	known *abilities
}

// New returns the namespace rung.
func New(config box.Config) box.Rung { return &rung{config: config} }

// abilities returns what Probe last found, or else what the host appears to have.
func (r *rung) abilities() abilities {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		found := r.survey()
		r.known = &found
	}
	return *r.known
}

// Sweep has only cgroups and files to remove. The kernel ended the processes
// with their perimeter, and freed the mounts and loop devices with the processes.
func (r *rung) Sweep(ctx context.Context) error {
	return hostbox.Sweep(r.config.Dir, func(dir string) error { return hostbox.RemoveCgroups(ctx, dir) })
}

// Probe boots one box with every limit that the host appears to have. Only if
// that fails does it boot more, to find which claim was false.
func (r *rung) Probe(ctx context.Context) host.RungOffer {
	offer := host.RungOffer{Rung: manifest.RungNamespace}
	if offer.Gap = checkKernel(); offer.Gap != nil {
		return offer
	}
	can := r.survey()
	try := func(limits manifest.Resources) *problem.Problem {
		spec := box.Spec{Grant: grant.Grant{Filesystem: grant.FilesystemReadWrite, Exec: grant.ExecSandboxed}, Resources: limits}
		return hostbox.Trial(ctx, func(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
			return r.start(ctx, can, spec, ports)
		}, spec)
	}
	if failure := try(can.trialLimits()); failure != nil {
		if failure.Reason == box.ReasonBootTimeout {
			offer.Gap = failure // Each further trial would take as long.
			return offer
		}
		if offer.Gap = try(manifest.Resources{}); offer.Gap != nil {
			can = r.adapt(withCgroups(cgroup.Host{}))
			if try(can.trialLimits()) != nil {
				return offer
			}
			offer.Gap = nil
		}
		can.disprove(try)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known, offer.Limits = &can, can.limits
	return offer
}

func (r *rung) Check(spec box.Spec) error {
	if err := check(r.abilities(), spec); err != nil || len(spec.Mounts) == 0 {
		return err
	}
	view, err := r.hostView()
	if err != nil {
		return err
	}
	_, err = view.mounts(spec.Mounts)
	return err
}

// check is Check without the mounts.
func check(can abilities, spec box.Spec) error {
	if err := hostbox.CheckCommand(spec); err != nil {
		return err
	}
	if disk := spec.Resources.Disk; disk != 0 && disk < scratch.MinFixedSize {
		return hostbox.Unenforceable("disk", "it is too small to hold a filesystem", "Give --disk at least 1M.").Gap
	}
	return hostbox.CheckLimits(spec.Resources, can.limits)
}

func (r *rung) Start(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
	can := r.abilities()
	if err := check(can, spec); err != nil {
		return nil, err
	}
	ports, err := hostbox.GrantedPorts(spec, ports)
	if err != nil {
		return nil, err
	}
	return r.start(ctx, can, spec, ports)
}

func (r *rung) hostView() (hostView, error) {
	table, err := mountinfo.GetMounts(nil)
	if err != nil {
		return hostView{}, problem.Failed(box.ReasonSetupFailed, "the host's mounts cannot be listed: %v", err).Fix("Mount /proc.")
	}
	// One box must not read another's files, so the rung's own directory is private too.
	private := append([]string{r.config.Dir}, r.config.Private...)
	if r.config.Cache != "" {
		private = append(private, r.config.Cache)
	}
	return newHostView(table, private), nil
}
