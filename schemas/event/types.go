package event

import (
	"encoding/json"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Type is a CloudEvents type.
type Type string

// Data is the payload of an event. Only this package's types implement it.
type Data interface {
	kind() Kind
}

// Kind describes one type of event.
type Kind struct {
	Type Type
	// Writers are the services that may sign it. A client's event has none.
	Writers []trust.Service
	// Zero is an empty payload of this type.
	Zero   Data
	decode func(raw []byte) (Data, error)
}

// TypeOf is the type of the event that carries data.
func TypeOf(data Data) Type { return data.kind().Type }

func kindOf[D Data](name string, writers ...trust.Service) Kind {
	var zero D
	return Kind{Type: Type("bailey." + name + ".v1"), Writers: writers, Zero: zero, decode: func(raw []byte) (Data, error) {
		var data D
		err := json.Unmarshal(raw, &data)
		return data, err
	}}
}

func (RunRequested) kind() Kind { return kindOf[RunRequested]("run.requested") }
func (RunStop) kind() Kind      { return kindOf[RunStop]("run.stop") }
func (ToolRevoke) kind() Kind   { return kindOf[ToolRevoke]("tool.revoke") }
func (RunAdmitted) kind() Kind  { return kindOf[RunAdmitted]("run.admitted", trust.Checker) }
func (RunRefused) kind() Kind {
	return kindOf[RunRefused]("run.refused", trust.Checker, trust.Resolver)
}
func (RunQueued) kind() Kind     { return kindOf[RunQueued]("run.queued", trust.Resolver) }
func (RunPlaced) kind() Kind     { return kindOf[RunPlaced]("run.placed", trust.Resolver) }
func (BoxStarting) kind() Kind   { return kindOf[BoxStarting]("box.starting", trust.Perimeter) }
func (EffectAllowed) kind() Kind { return kindOf[EffectAllowed]("effect.allowed", trust.Perimeter) }
func (EffectDenied) kind() Kind  { return kindOf[EffectDenied]("effect.denied", trust.Perimeter) }
func (BudgetCharged) kind() Kind { return kindOf[BudgetCharged]("budget.charged", trust.Perimeter) }
func (ChildRecalled) kind() Kind { return kindOf[ChildRecalled]("child.recalled", trust.Perimeter) }
func (CheckpointSaved) kind() Kind {
	return kindOf[CheckpointSaved]("checkpoint.saved", trust.Perimeter)
}
func (BoxExited) kind() Kind { return kindOf[BoxExited]("box.exited", trust.Perimeter) }
func (BoxDied) kind() Kind   { return kindOf[BoxDied]("box.died", trust.Perimeter) }
func (BoxLost) kind() Kind   { return kindOf[BoxLost]("box.lost", trust.Supervisor) }
func (RunReprovisioning) kind() Kind {
	return kindOf[RunReprovisioning]("run.reprovisioning", trust.Supervisor)
}
func (RunEnded) kind() Kind { return kindOf[RunEnded]("run.ended", trust.Supervisor) }
func (Entry) kind() Kind    { return kindOf[Entry]("entry.chained", trust.Auditor) }
func (Seal) kind() Kind     { return kindOf[Seal]("chain.sealed", trust.Auditor) }
func (MessageIgnored) kind() Kind {
	return kindOf[MessageIgnored]("message.ignored", trust.Auditor, trust.Perimeter)
}
func (RosterChanged) kind() Kind { return kindOf[RosterChanged]("roster.changed", trust.Operator) }

var kinds = func() (all []Kind) {
	for _, data := range []Data{
		RunRequested{}, RunStop{}, ToolRevoke{}, RunAdmitted{}, RunRefused{}, RunQueued{}, RunPlaced{},
		BoxStarting{}, EffectAllowed{}, EffectDenied{}, BudgetCharged{}, ChildRecalled{}, CheckpointSaved{}, BoxExited{}, BoxDied{},
		BoxLost{}, RunReprovisioning{}, RunEnded{}, Entry{}, Seal{}, MessageIgnored{}, RosterChanged{}, MarkReached{},
		SealProved{}, LogSigned{},
	} {
		all = append(all, data.kind())
	}
	return all
}()

// Kinds lists every type of event.
func Kinds() []Kind { return slices.Clone(kinds) }

// writtenBy reports whether the event may come from this service, or from a
// client if there is none.
func (k Kind) writtenBy(service trust.Service) bool {
	return slices.Contains(k.Writers, service) || service == "" && k.Writers == nil
}
