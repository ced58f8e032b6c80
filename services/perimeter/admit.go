package perimeter

import (
	"context"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/capsule"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/nursery"
)

// admit is the second gate, and then all else that can be known to fail
// without starting anything.
func (a *attempt) admit(ctx context.Context) (policy, error) {
	if a.lineage.disowned != nil {
		return policy{}, a.lineage.disowned
	}
	limit, err := a.p.config.Ceilings(a.run.Key.Tenant)
	if err != nil {
		return policy{}, err
	}
	p, err := gate(a.run, limit, a.p.ladder.offer())
	if err != nil {
		return p, err
	}
	if err := mountsWithin(p.spec.Mounts, limit.Mounts); err != nil {
		return p, err
	}
	// The local tenant's store is made at start-up; another's when it first has a run.
	if tenant := a.run.Key.Tenant; tenant != event.LocalTenant {
		if err := blob.Ensure(ctx, a.p.env.Bus.For(tenant).JS, string(tenant)); err != nil {
			return p, err
		}
	}
	p.spec.Blobs = a.blobs
	program := a.run.Request.Program
	if program.Capsule != nil {
		if program, err = capsule.Program(ctx, a.blobs, p.spec.Capsule, *program.Capsule); err != nil {
			return p, err
		}
	}
	if p.spec.Argv, err = entry(program, p.spec.Resources); err != nil {
		return p, err
	}
	if err := a.checkRoom(ctx, p.spec.Resources.Disk); err != nil {
		return p, err
	}
	used, err := nursery.Settle(a.unhalted, a.nurseryConfig(ctx))
	if err != nil {
		return p, err
	}
	if a.gateway, err = a.openGateway(ctx, p, used, program.Lex != nil); err != nil {
		return p, err
	}
	p.spec.Trust, p.spec.Env = a.gateway.Trust(), append(p.spec.Env, a.gateway.Env()...)
	if p.spec.Root, err = a.openImage(p.rung); err != nil {
		return p, err
	}
	return p, a.p.ladder.rungs[p.rung].Check(p.spec)
}

func (a *attempt) checkRoom(ctx context.Context, disk manifest.Bytes) error {
	var size int64
	for _, id := range []digest.Digest{a.run.Files.Workspace, a.run.Files.Home} {
		summary, err := tree.Size(ctx, a.blobs, id)
		if err != nil {
			return err
		}
		size += summary.Bytes
	}
	if disk != 0 && manifest.Bytes(size) > disk {
		return problem.Refused(tree.ReasonDiskLimit, "the run's files take %d bytes, over its disk limit of %s", size, disk).
			Fix("raise resources.disk (--disk), or leave files out with .baileyignore")
	}
	return a.p.config.Reserve.Room(size)
}
