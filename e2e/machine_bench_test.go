package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// BenchmarkMachine times `true` in an emulated machine of the default size, from the pool and booted for the run.
func BenchmarkMachine(b *testing.B) {
	ref, _ := startRegistry(b, "").push("app:1", shellImage(b, v1.Config{}))
	pooled, cold := newWorld(b).withMachines(), newWorld(b, "BAILEY_POOL=0").withMachines()
	start := func(w *world) func() result {
		return func() result { return w.bailey("run", "--rung=qemu-emulated", "--image", ref, "--", "true") }
	}
	// A shape earns a spare with its second run.
	for _, w := range []*world{cold, pooled, pooled} {
		start(w)().exits(0)
	}
	const fromPool, booted = "bailey run, qemu-emulated", "bailey run, qemu-emulated, no pool"
	took := samples{}
	for b.Loop() {
		for range 8 {
			pooled.awaitSpareMachines()
			took.time(booted, start(cold))
			took.time(fromPool, start(pooled))
		}
	}
	took.report(b, "ms", figure{What: booted}, figure{What: fromPool, Against: booted, AtMost: 0.2})
}

// awaitSpareMachines waits until the daemon has machines, and all are paused, as a spare is.
func (w *world) awaitSpareMachines() {
	eventually(w.t, "the spare machines have booted", func() bool {
		var states string
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", w.daemonPID()))
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for _, pid := range strings.Fields(string(children)) {
				stat, _ := os.ReadFile("/proc/" + pid + "/stat")
				if _, rest, found := strings.Cut(string(stat), "(qemu-system-x86) "); found {
					states += rest[:1]
				}
			}
		}
		return states != "" && strings.Trim(states, "T") == ""
	})
}
