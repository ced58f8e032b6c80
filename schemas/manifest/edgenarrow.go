package manifest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// inheritEdge copies what binds the ceiling: where it is metered, at what
// prices, and by which rules.
func inheritEdge(child, ceiling Manifest) Edge {
	edge, reach := child.Edge, child.EgressPolicy()
	edge.Metered = extended(child.Metered, ceiling.Metered, func(e egress.Entry) bool {
		return !egress.Policy{Entries: child.Metered}.Covers(e)
	})
	edge.Prices = extended(child.Prices, ceiling.Prices, func(p Price) bool {
		return !slices.ContainsFunc(child.Prices, func(own Price) bool { return own.Model == p.Model })
	})
	edge.HTTP = extended(child.HTTP, ceiling.HTTP, func(r route.Rule) bool {
		return reach.Reaches(r.Host) && !child.HTTP.Restricts(r.Host)
	})
	return edge
}

// extended never writes to own's array, which another manifest may share.
func extended[S ~[]T, T any](own, offered S, wanted func(T) bool) S {
	own = slices.Clip(own)
	for _, item := range offered {
		if wanted(item) {
			own = append(own, item)
		}
	}
	return own
}

func narrowEdge(parent, child Manifest) error {
	// The lists were within their limits before Inherit added to them.
	if f := cmp.Or(child.checkEdge(), child.checkSize()); f != nil {
		return fmt.Errorf("with what it inherits, %w", f.problem)
	}
	return cmp.Or(
		subset("hosts", child.Hosts, parent.Hosts, EveryMapping()),
		subset("secrets", child.Secrets, parent.Secrets, EverySecret),
		subset("commands", child.Commands, parent.Commands, EveryCommand),
		narrowRules(parent, child),
		narrowPrices(parent, child),
	)
}

func subset[T comparable](f field, child, parent []T, every T) error {
	for _, item := range child {
		if !slices.Contains(parent, item) && !slices.Contains(parent, every) {
			return unlisted(f, item, parent)
		}
	}
	return nil
}

func narrowRules(parent, child Manifest) error {
	_, capped := parent.Budget.Money()
	excess := child.HTTP.Exceeds(parent.HTTP, child.EgressPolicy(), capped)
	if excess == nil {
		return nil
	}
	asked, outer := fmt.Sprintf("%q", excess.Inner), excess.Outer
	switch excess.Kind {
	case route.Unruled:
		return widens("http", fmt.Sprintf("every request to part of %q", outer.Host), "only what its rules match").
			Fix("state rules for all of %s that the run can reach, or for none of it", outer.Host)
	case route.Uncovered:
		return unlisted("http", excess.Inner, extended(nil, parent.HTTP, func(r route.Rule) bool { return r.Host.Overlaps(excess.Inner.Host) }))
	case route.NewPrice:
		return widens("http", asked, "a price only inside one of its own priced rules").
			Fix("leave the price out, or have the rule added to the parent's")
	default:
		return widens("http", asked, fmt.Sprintf("some of that only as %q", outer)).
			Fix("give the rule that class and price, or repeat the parent's rule beside it")
	}
}
