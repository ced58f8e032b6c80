package perimeter

import (
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/capsule"
	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// policy is what a box is held to.
type policy struct {
	manifest manifest.Manifest
	rung     manifest.Rung
	limits   host.Limits
	spec     box.Spec
}

// gate derives a placed run's policy from its request. The fold has seen to
// it that both verdicts are signed and are about that request; neither is
// believed beyond that, so a faulty checker or resolver cannot widen a box.
func gate(run fold.Run, limit manifest.Manifest, offer host.Offer) (policy, error) {
	if err := run.Request.Validate(); err != nil {
		return policy{}, err
	}
	admitted := run.Admission.Effective
	m, over := ceiling.Admit(manifest.Inherit(run.Request.Manifest, admitted), limit)
	if over != nil {
		return policy{}, over
	}
	installed, passed := run.Installed("")
	if presented := run.Request.Program.Capsule; presented != nil {
		var err error
		if m, err = capsule.Confine(*presented, m); err != nil {
			return policy{}, err
		}
	}
	if passed != (run.Request.Program.Capsule != nil) || manifest.Narrow(admitted, m) != nil {
		return policy{}, problem.Refused("verdict_mismatch", "the manifest that the checker admitted does not cover the one that was requested").
			Fix("give the checker and the perimeters the same version and the same ceilings")
	}
	placed := run.Placement.Rung
	offer.Rungs = slices.DeleteFunc(slices.Clone(offer.Rungs), func(r host.RungOffer) bool { return r.Rung != placed })
	rung, gap := offer.Match(m)
	if gap != nil {
		return policy{}, gap
	}
	limits, given := offer.Limits(rung, m.Resources), m.Grant
	if given.Network == grant.NetworkAllowlist && len(m.Egress) == 0 {
		given.Network = grant.NetworkNone // an empty list allows nothing
	}
	return policy{manifest: m, rung: rung.Rung, limits: limits, spec: box.Spec{
		Grant: given, Resources: limits.Resources, Mounts: m.Mounts,
		Files: box.Files(run.Files), Capsule: installed.Files, Idle: run.Request.Program.Idle, Terminal: run.Request.Program.Terminal,
		Env: append(slices.Clone(run.Request.Program.Env),
			"BAILEY_GOAL="+m.Goal.Description,
			fmt.Sprint("BAILEY_ATTEMPT=", run.Attempt),
			"BAILEY_RUN="+string(run.Key.Run)),
	}}, nil
}

// entry is the box's first command. The interpreter is named by its path, so
// that no image, workspace or PATH can put an unchecked program in its place.
func entry(program event.Program, resources manifest.Resources) ([]string, error) {
	if program.Lex == nil {
		return program.Argv, nil
	}
	order, err := wire.LexOrder{Program: *program.Lex, Memory: uint64(resources.Memory)}.Arguments()
	return append([]string{boot.GuestPath, wire.LexCommand}, order...), err
}

// judgeVisit is the grant's gate. It returns what goes on the record either way.
func judgeVisit(run fold.Run, order visit.Order, given grant.Grant) (effect event.Effect, why *problem.Problem) {
	err := order.Check()
	switch {
	case err != nil:
	case order.Exec != nil:
		err = event.Program{Argv: order.Exec.Argv, Env: order.Exec.Env}.Validate()
		effect = event.Effect{Kind: event.EffectExec, Exec: order.Exec}
	case order.File != nil:
		effect.Kind = event.EffectKind(order.File.Verb)
		if effect.Target, err = visit.Local(order.File.Path); err != nil {
			effect.Target = printable.Clip(order.File.Path, visit.MaxPath)
		}
	case order.Tool != "":
		effect = event.Effect{Kind: event.EffectTool, Target: printable.Clip(order.Tool, wire.MaxHandle)}
	default:
		effect.Kind = event.EffectCheckpoint
	}
	if err != nil {
		return effect, problem.From(err)
	}
	return effect, run.Welcomes(order, given)
}
