package vm

import (
	"cmp"
	"context"
	"fmt"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
)

// spare is a machine that has its walls, and is paused until it is given a run.
type spare struct {
	rung  *rung
	shape box.Shape
	site  *hostbox.Site
	guest *guest
}

// Blank implements box.Poolable.
func (r *rung) Blank(spec box.Spec) (box.Spec, box.Shape, bool) {
	blank := box.Spec{Grant: spec.Grant, Resources: r.sized(spec.Resources), Root: spec.Root}
	limits := blank.Resources
	shape := fmt.Sprintf("%v %d %d %d %d %q", blank.Grant, limits.Memory, limits.CPUs, limits.Pids, limits.Disk, hostbox.ImageDir(blank))
	return blank, box.Shape(shape), len(spec.Mounts) == 0
}

func (r *rung) Start(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
	// What would be refused is not worth a boot.
	if _, err := r.admit(ctx, spec, ports); err != nil {
		return nil, err
	}
	s, err := r.Boot(ctx, spec)
	if err != nil {
		return nil, err
	}
	return s.Start(ctx, spec, ports)
}

func (r *rung) admit(ctx context.Context, spec box.Spec, ports box.Ports) (box.Ports, error) {
	if err := cmp.Or(r.Check(spec), ctx.Err()); err != nil {
		return ports, err
	}
	return hostbox.GrantedPorts(spec, ports)
}

// Boot implements box.Poolable.
func (r *rung) Boot(ctx context.Context, spec box.Spec) (box.Spare, error) {
	blank, shape, _ := r.Blank(spec)
	return hostbox.Build(r.config.Dir, func(site *hostbox.Site) (box.Spare, error) {
		plan, err := r.plan(ctx, site, blank)
		if err != nil {
			return nil, err
		}
		m, session, err := r.powerOn(ctx, site, plan)
		if err != nil {
			return nil, err
		}
		g := &guest{machine: m, session: session, patience: r.config.BootTimeout}
		if err := g.build(ctx, blank); err != nil {
			return nil, err
		}
		return &spare{rung: r, shape: shape, site: site, guest: g}, m.Pause()
	})
}

func (s *spare) Discard() error { return s.site.Clear() }

func (s *spare) Start(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
	b, err := s.start(ctx, spec, ports)
	if err != nil {
		return nil, s.site.Abandon(err)
	}
	return b, nil
}

func (s *spare) start(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
	ports, err := s.rung.admit(ctx, spec, ports)
	if err != nil {
		return nil, err
	}
	blank, shape, _ := s.rung.Blank(spec)
	if shape != s.shape {
		return nil, spoilt{problem.Failed(box.ReasonSetupFailed, "the spare machine was built for another kind of run").Fix("This is a fault in Bailey. Please report it.")}
	}
	spec.Resources = blank.Resources
	g := s.guest
	g.machine.Resume()
	if err := g.furnish(ctx, spec); problem.Is(err, box.ReasonChannelLost) {
		return nil, spoilt{err}
	} else if err != nil {
		return nil, err
	}
	starting, cancel := context.WithTimeoutCause(ctx, g.patience, g.silent())
	defer cancel()
	conversation, err := link.Begin(starting, g.session, hostbox.WalledProgram(spec), ports)
	if err != nil {
		return nil, g.explain(err)
	}
	return newBox(s.site, spec, g, conversation), nil
}

// spoilt is box.ErrSpoilt in its cause's words, which also suit a machine that never waited.
type spoilt struct{ error }

func (s spoilt) Unwrap() []error { return []error{s.error, box.ErrSpoilt} }
