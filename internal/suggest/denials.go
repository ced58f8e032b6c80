package suggest

import (
	"slices"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

const maxDenials, maxDeniedCommand = 256, 200

// Denial is one thing that was refused, however often and in whichever of the runs or their children.
type Denial struct {
	Kind     event.EffectKind `json:"kind"`
	Function string           `json:"function,omitempty"`
	Target   string           `json:"target,omitempty"`
	Host     string           `json:"host,omitempty"`
	Port     uint16           `json:"port,omitzero"`
	Method   route.Method     `json:"method,omitempty"`
	Path     string           `json:"path,omitempty"`
	Reason   problem.Reason   `json:"reason"`
	// Expected is true if the manifest's expected_denials match it.
	Expected bool   `json:"expected"`
	Count    uint64 `json:"count"`
}

type denials struct {
	listed  []Denial
	omitted uint64
}

func (d *denials) add(denied event.EffectDenied) {
	e := denied.Effect
	if denied.Problem == nil || e.Kind == event.EffectStart || e.Kind == event.EffectCheckpoint {
		return
	}
	if e.Exec != nil && denied.Count == 0 { // A count names only the first of its commands.
		e.Target = printable.Command(e.Exec.Argv, maxDeniedCommand)
	}
	d.count(Denial{
		Kind: e.Kind, Function: e.Function, Target: e.Target, Host: e.Host, Port: e.Port, Method: e.Method, Path: e.Path,
		Reason: denied.Problem.Reason, Expected: denied.Expected, Count: max(denied.Count, 1),
	})
}

func (d *denials) count(next Denial) {
	at := slices.IndexFunc(d.listed, func(earlier Denial) bool {
		earlier.Count = next.Count
		return earlier == next
	})
	switch {
	case at >= 0:
		d.listed[at].Count += next.Count
	case len(d.listed) < maxDenials:
		d.listed = append(d.listed, next)
	default:
		d.omitted += next.Count
	}
}

func (d *denials) merge(other denials) {
	d.omitted += other.omitted
	for _, denial := range other.listed {
		d.count(denial)
	}
}
