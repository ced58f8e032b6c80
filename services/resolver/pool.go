package resolver

import (
	"cmp"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// pool is what the hosts can do for one kind of run, of any size.
type pool struct {
	// least is the smallest run of the kind.
	least manifest.Resources
	seats []seat
	// The sizes of the hosts that can take such a run; that could, if they were
	// back; that are finding out; and that left before they had found out.
	ready, away, probing, untried sizes
	// free is what the seats had left when a search last failed. Room only
	// shrinks in a round, so it spares most of the runs that wait a search.
	free     sizes
	searched bool
}

// seat is a host that takes work, with the rung that it would use.
type seat struct {
	*site
	rung manifest.Rung
}

func (p *pool) add(s *site, m manifest.Manifest, gone bool) {
	offer := s.Offer
	if !s.Live {
		offer = offer.Settled()
	}
	rung, gap := offer.Match(m)
	switch size := host.Load(offer.Capacity); {
	case gap == nil && s.Live && !s.draining && !gone:
		p.seats = append(p.seats, seat{s, rung.Rung})
		p.ready.add(size)
	case gap == nil:
		p.away.add(size)
	case gap.Reason == host.NotProbed && s.Live:
		p.probing.add(size)
	case gap.Reason == host.NotProbed:
		p.untried.add(size)
	}
}

func (s *site) after(asked manifest.Resources) host.Load { return s.load.Plus(s.Offer.Claim(asked)) }

func (s *site) hasRoom(asked manifest.Resources) bool {
	return !s.reserved && s.Offer.Capacity.Holds(s.after(asked))
}

func (s *site) share(asked manifest.Resources) float64 { return s.Offer.Capacity.Share(s.after(asked)) }

// choose prefers the host of a child's parent, which has its image already;
// then the cheapest rung; and then the host that is left the least full.
func (p *pool) choose(asked manifest.Resources, beside *site) (best seat, found bool) {
	if p.searched && !p.free.fits(asked) {
		return best, false
	}
	for _, s := range p.seats {
		switch {
		case !s.hasRoom(asked):
		case s.site == beside:
			return s, true
		case !found || cmp.Or(cmp.Compare(s.rung.Floor(), best.rung.Floor()), cmp.Compare(s.share(asked), best.share(asked))) < 0:
			best, found = s, true
		}
	}
	if !found {
		p.free, p.searched = nil, true
		for _, s := range p.seats {
			if s.hasRoom(p.least) {
				p.free.add(host.Load(s.Offer.Capacity).Minus(s.load))
			}
		}
	}
	return best, found
}

// reserve takes the host that is nearest to having room. It can only get nearer, so the choice holds.
func (p *pool) reserve(asked manifest.Resources) {
	var best *site
	for _, s := range p.seats {
		if !s.reserved && s.Offer.Capacity.Holds(s.Offer.Claim(asked)) && (best == nil || s.share(asked) < best.share(asked)) {
			best = s.site
		}
	}
	if best != nil {
		best.reserved = true
	}
}

// sizes holds amounts of memory and CPU, less each that another covers. Real fleets leave a few.
type sizes []host.Load

func covers(a, b host.Load) bool { return a.Memory >= b.Memory && a.CPUs >= b.CPUs }

func (s *sizes) add(size host.Load) {
	if !s.fits(manifest.Resources{Memory: size.Memory, CPUs: size.CPUs}) {
		*s = append(slices.DeleteFunc(*s, func(other host.Load) bool { return covers(size, other) }), size)
	}
}

func (s *sizes) fits(asked manifest.Resources) bool {
	return slices.ContainsFunc(*s, func(size host.Load) bool { return covers(size, host.Load{Memory: asked.Memory, CPUs: asked.CPUs}) })
}
