package namespace

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

func (r *rung) Blank(spec box.Spec) (box.Spec, box.Shape, bool) { return hostbox.Blank(spec) }

// spare is a box that has waited, and must show that nothing has changed meanwhile.
type spare struct {
	*build
	sources []string
	// stamp is that of the sources, from before the box was planned.
	stamp string
}

func (r *rung) Boot(ctx context.Context, blank box.Spec) (box.Spare, error) {
	s := &spare{sources: r.sources(blank)}
	s.stamp = stamp(s.sources)
	var err error
	if s.build, err = r.boot(ctx, r.abilities(), blank); err != nil {
		return nil, err
	}
	if err := s.waiting.Built(ctx); err != nil {
		return nil, s.abandon(err)
	}
	return s, nil
}

var errHostChanged = errors.New("the host's files or mounts have changed")

func (s *spare) Start(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
	ports, ungranted := hostbox.GrantedPorts(spec, ports)
	if err := cmp.Or(check(s.can, spec), ungranted); err != nil {
		return nil, s.abandon(err)
	}
	spoilt := s.waiting.Alive()
	if stamp(s.sources) != s.stamp {
		spoilt = errHostChanged
	}
	if spoilt != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", box.ErrSpoilt, spoilt), s.Discard())
	}
	return s.run(ctx, spec, ports)
}

func (s *spare) Discard() error { return s.Site.Clear() }

// run gives a booted box all that is its run's.
func (b *build) run(ctx context.Context, spec box.Spec, ports box.Ports) (started box.Box, err error) {
	// A guest that has only just been started builds its walls meanwhile.
	if err = b.Site.Furnish(ctx, spec); err == nil {
		err = b.waiting.Built(ctx)
	}
	if err == nil {
		err = b.fillBundles(spec)
	}
	if err == nil {
		started, err = b.waiting.Run(ctx, spec, b.connect(ports))
	}
	if err != nil {
		return nil, b.abandon(err)
	}
	return started, nil
}

func (b *build) abandon(err error) error {
	if problem.Is(err, box.ReasonUsernsBlocked) {
		err = readBlockers().explain(err)
	}
	if b.tenant != nil {
		err = b.tenant.Explain(err)
	}
	return b.Site.Abandon(err)
}
