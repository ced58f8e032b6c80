// Package rungs is the list of the rungs that Bailey can make.
package rungs

import (
	"slices"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/firecracker"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/gvisor"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/namespace"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/process"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/qemu"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/sel4"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

var makers = map[manifest.Rung]func(box.Config) box.Rung{
	manifest.RungProcess:   process.New,
	manifest.RungNamespace: namespace.New,
	manifest.RungGvisor:    gvisor.New,
	manifest.RungFirecracker: func(c box.Config) box.Rung {
		return vm.New(c, manifest.RungFirecracker, firecracker.New())
	},
	manifest.RungQEMU: func(c box.Config) box.Rung { return vm.New(c, manifest.RungQEMU, qemu.New(qemu.KVM)) },
	manifest.RungQEMUEmulated: func(c box.Config) box.Rung {
		return vm.New(c, manifest.RungQEMUEmulated, qemu.New(qemu.Emulator))
	},
	manifest.RungSeL4: sel4.New,
}

// Names lists the rungs, cheapest first.
func Names() []manifest.Rung {
	return slices.DeleteFunc(manifest.Rungs(), func(name manifest.Rung) bool { return makers[name] == nil })
}

// New returns one of the rungs that Names lists. It has no effect on the host.
func New(name manifest.Rung, config box.Config) box.Rung { return makers[name](config) }
