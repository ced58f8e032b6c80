package perimeter

import (
	"cmp"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// A worker keeps a tenth of its memory for the system, the gateway and the monitors of machines.
	workerKeeps     = 10
	workerBoxMemory = 2 << 30
	mebibyte        = 1 << 20
)

// Share is what the operator has a host give out. A zero field takes its default.
type Share struct {
	host.Capacity
	BoxMemory manifest.Bytes
	Labels    manifest.Labels
}

func measure() (host.Capacity, error) {
	var memory unix.Sysinfo_t
	if err := unix.Sysinfo(&memory); err != nil {
		return host.Capacity{}, fmt.Errorf("measuring the host's memory: %w", err)
	}
	return host.Capacity{Memory: manifest.Bytes(memory.Totalram) * manifest.Bytes(memory.Unit), CPUs: manifest.CPUs(runtime.NumCPU() * 1000)}, nil
}

// offer has no rungs yet. On a worker, where tenants share the host, every box
// counts for the memory that it may take.
func (s Share) offer(machine host.Capacity, worker bool) (host.Offer, error) {
	memory := machine.Memory
	if worker {
		memory -= memory / workerKeeps
	}
	o := host.Offer{Network: true, Labels: s.Labels, BoxMemory: s.BoxMemory, Capacity: host.Capacity{
		Boxes: s.Boxes, Memory: cmp.Or(s.Memory, memory/mebibyte*mebibyte), CPUs: cmp.Or(s.CPUs, machine.CPUs),
	}}
	if worker {
		o.BoxMemory = cmp.Or(s.BoxMemory, max(min(workerBoxMemory, o.Capacity.Memory/4/mebibyte*mebibyte), manifest.MinMemory))
	}
	switch {
	case o.Capacity.Memory > machine.Memory:
		return o, problem.Invalid("bad_setting", "BAILEY_MEMORY is %s, and this host has only %s", s.Memory, machine.Memory/mebibyte*mebibyte).
			Fix("lower it, or unset it")
	case o.BoxMemory > o.Capacity.Memory:
		return o, problem.Invalid("bad_setting", "BAILEY_BOX_MEMORY is %s, and this host gives out only %s", o.BoxMemory, o.Capacity.Memory).
			Fix("lower it, or raise BAILEY_MEMORY")
	}
	return o, nil
}
