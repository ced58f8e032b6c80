package manifest

import (
	"fmt"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/grant"
)

// Floor is the weakest isolation that a run accepts. Zero means not stated.
type Floor uint8

// The floors, weakest first.
const (
	FloorNamespace Floor = iota + 1
	FloorGvisor
	FloorMicroVM
)

var floorNames = map[Floor]string{FloorNamespace: "Namespace", FloorGvisor: "Gvisor", FloorMicroVM: "MicroVm"}

// ParseFloor reads a floor in any case, with or without hyphens.
func ParseFloor(text string) (Floor, error) {
	for floor, name := range floorNames {
		if fold(name) == fold(text) {
			return floor, nil
		}
	}
	return 0, invalid("%.40q is not an isolation floor", text).Fix("use one of Namespace, Gvisor, MicroVm")
}

// String is the canonical name, such as "MicroVm". The zero value is "none".
func (f Floor) String() string {
	if name, ok := floorNames[f]; ok {
		return name
	}
	if f == 0 {
		return "none"
	}
	return fmt.Sprintf("floor(%d)", uint8(f))
}

// MarshalText implements encoding.TextMarshaler. The zero value has no text.
func (f Floor) MarshalText() ([]byte, error) {
	if _, err := ParseFloor(f.String()); err != nil {
		return nil, err
	}
	return []byte(f.String()), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *Floor) UnmarshalText(text []byte) (err error) {
	*f, err = ParseFloor(string(text))
	return err
}

// EffectiveFloor is the declared floor, or else the one that the grant implies.
func (m Manifest) EffectiveFloor() Floor {
	if m.Floor != 0 {
		return m.Floor
	}
	return impliedFloor(m.Grant)
}

func impliedFloor(g grant.Grant) Floor {
	if g.Exec == grant.ExecFull {
		return FloorMicroVM
	}
	return FloorNamespace
}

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
	// RungSeL4 may be asked for as "sel4", and is always labelled as what it is.
	RungSeL4 Rung = "sel4-emulated"
)

// Rungs lists every rung, cheapest first.
func Rungs() []Rung {
	return []Rung{RungProcess, RungNamespace, RungGvisor, RungFirecracker, RungQEMU, RungQEMUEmulated, RungSeL4}
}

// ParseRung reads the name of a rung in any case, with or without hyphens.
func ParseRung(text string) (Rung, error) {
	var names []string
	for _, rung := range Rungs() {
		if fold(string(rung)) == fold(text) || rung == RungSeL4 && fold(text) == "sel4" {
			return rung, nil
		}
		names = append(names, string(rung))
	}
	return "", invalid("%.40q is not a rung", text).Fix("use one of %s", strings.Join(names, ", "))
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

// waivesFloor reports whether m names a rung that is no security boundary.
func (m Manifest) waivesFloor() bool { return m.Rung != "" && !m.Rung.SecurityBoundary() }
