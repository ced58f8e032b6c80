package manifest

// Floor is the weakest isolation that a run accepts. Zero means not stated.
type Floor uint8

// The floors, weakest first.
const (
	FloorNamespace Floor = iota + 1
	FloorGvisor
	FloorMicroVM
)

// Rung is one way of making a box.
type Rung string

// The rungs. A host offers only those on which it has booted a box.
const (
	RungProcess      Rung = "process"
	RungNamespace    Rung = "namespace"
	RungGvisor       Rung = "gvisor"
	RungFirecracker  Rung = "firecracker"
	RungQEMU         Rung = "qemu"
	RungQEMUEmulated Rung = "qemu-emulated"
	RungSeL4         Rung = "sel4"
)

// Rungs lists every rung, cheapest first.
func Rungs() []Rung {
	return []Rung{RungProcess, RungNamespace, RungGvisor, RungFirecracker, RungQEMU, RungQEMUEmulated, RungSeL4}
}

// Floor is the highest floor that r meets, or zero if it meets none.
func (r Rung) Floor() Floor {
	switch r {
	case RungNamespace:
		return FloorNamespace
	case RungGvisor:
		return FloorGvisor
	case RungFirecracker, RungQEMU:
		return FloorMicroVM
	default:
		return 0
	}
}

// SecurityBoundary reports whether r is meant to hold a hostile program.
func (r Rung) SecurityBoundary() bool { return r.Floor() != 0 }
