// Package host is what a perimeter says that its host can do, and the rule
// that matches a manifest to it.
package host

import (
	"iter"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Method names how a limit is enforced.
type Method string

// The methods.
const (
	CgroupV1 Method = "cgroup-v1"
	CgroupV2 Method = "cgroup-v2"
	// Rlimit is a per-user resource limit, counted inside the box's user namespace.
	Rlimit Method = "rlimit"
	// FixedDisk is a filesystem of exactly that size: a write past it fails.
	FixedDisk Method = "fixed-disk"
	// Machine is the size of a virtual machine, which nothing in it can change.
	Machine Method = "machine"
	// InGuest means that the kernel inside the box counts. Whoever breaks that
	// kernel is still held by the box's other limits.
	InGuest Method = "in-guest"
	// Polled means that use is measured at intervals, so a box can overshoot
	// before it is ended.
	Polled Method = "polled"
)

// Enforcement is how a rung enforces one limit on this host, or why it cannot.
// Exactly one field is set.
type Enforcement struct {
	Method Method           `json:"method,omitzero"`
	Gap    *problem.Problem `json:"gap,omitempty"`
}

// Enforcements holds an Enforcement for each resource.
type Enforcements struct {
	Memory Enforcement `json:"memory,omitzero"`
	CPUs   Enforcement `json:"cpus,omitzero"`
	Pids   Enforcement `json:"pids,omitzero"`
	Disk   Enforcement `json:"disk,omitzero"`
}

// Resource names one of the things that a box is limited in.
type Resource string

// All yields each resource with its enforcement.
func (e Enforcements) All() iter.Seq2[Resource, Enforcement] {
	return func(yield func(Resource, Enforcement) bool) {
		_ = yield("memory", e.Memory) && yield("cpus", e.CPUs) && yield("pids", e.Pids) && yield("disk", e.Disk)
	}
}

// ProbeSubject is where any client may send a Probe, as JSON. No stream stores it.
const ProbeSubject = "bailey.probe"

// Probe asks every host to try rungs. The results appear in their leases.
type Probe struct {
	Rungs []manifest.Rung `json:"rungs"`
	// Fresh boots a box even where a result is remembered.
	Fresh bool `json:"fresh,omitzero"`
}

// RungOffer is the result of probing one rung by booting a box on it.
type RungOffer struct {
	Rung manifest.Rung `json:"rung"`
	// Gap says why the rung is not offered, with the fix. It is nil if it is.
	Gap    *problem.Problem `json:"gap,omitempty"`
	Limits Enforcements     `json:"limits,omitzero"`
	// Defaults are the limits of a box that asks for none, where the rung must have some.
	Defaults manifest.Resources `json:"defaults,omitzero"`
	// Unprobed means that no run has needed the rung yet. It is not offered until one has.
	// A Gap beside it is what was found before, which may have been mended since.
	Unprobed bool `json:"unprobed,omitzero"`
	// Probing means that a probe is under way.
	Probing bool `json:"probing,omitzero"`
	// Detail names the versions that the probe found.
	Detail string `json:"detail,omitempty"`
	// Warnings are weaknesses of a rung that is offered all the same.
	Warnings []*problem.Problem `json:"warnings,omitempty"`
}
