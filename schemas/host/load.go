package host

import (
	"cmp"

	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// Load is what boxes have claimed of a host.
type Load Capacity

// Claim is what one box takes. CPUs that were not stated are shared, and count for nothing.
func (o Offer) Claim(asked manifest.Resources) Load {
	return Load{Boxes: 1, Memory: cmp.Or(asked.Memory, o.BoxMemory), CPUs: asked.CPUs}
}

// Plus is the sum of two loads.
func (l Load) Plus(other Load) Load {
	return Load{Boxes: l.Boxes + other.Boxes, Memory: l.Memory + other.Memory, CPUs: l.CPUs + other.CPUs}
}

// Minus takes away a load that was added.
func (l Load) Minus(other Load) Load {
	return Load{Boxes: l.Boxes - other.Boxes, Memory: l.Memory - other.Memory, CPUs: l.CPUs - other.CPUs}
}

// Holds reports whether the load is within c.
func (c Capacity) Holds(l Load) bool {
	return l.Boxes <= c.Boxes && l.Memory <= c.Memory && l.CPUs <= c.CPUs
}

// Share is the largest part that the load takes of any one resource. Above 1 it does not fit.
func (c Capacity) Share(l Load) float64 {
	part := func(used, all uint64) float64 { return float64(used) / float64(max(all, 1)) }
	return max(part(uint64(l.Boxes), uint64(c.Boxes)), part(uint64(l.Memory), uint64(c.Memory)), part(uint64(l.CPUs), uint64(c.CPUs)))
}
