package client

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// TailFilter picks lines. A line must meet every field that is set, and one value of each list.
type TailFilter struct {
	// Types are those of the events in entries, whole or as in "effect.denied". A seal's is "chain.sealed".
	Types    []event.Type
	Verdicts []event.Verdict
	// Kinds are those of the effects that were allowed or denied.
	Kinds []event.EffectKind
	// Denied picks denied effects and refused runs.
	Denied bool
	// Since is the earliest time of an entry.
	Since time.Time
}

// TailTypes lists the types that a line can have, in their short form.
func TailTypes() (all []event.Type) {
	for _, data := range []event.Data{
		event.RunRequested{}, event.RunStop{}, event.ToolRevoke{}, event.RunAdmitted{}, event.RunRefused{}, event.RunQueued{}, event.RunPlaced{},
		event.BoxStarting{}, event.EffectAllowed{}, event.EffectDenied{}, event.BudgetCharged{}, event.ChildRecalled{}, event.CheckpointSaved{},
		event.BoxExited{}, event.BoxDied{}, event.BoxLost{}, event.RunReprovisioning{}, event.RunEnded{}, event.Seal{},
	} {
		all = append(all, shortType(event.TypeOf(data)))
	}
	return all
}

// TailVerdicts lists the verdicts that an entry can have.
func TailVerdicts() []event.Verdict {
	return []event.Verdict{event.Accepted, event.Void, event.Rejected}
}

// TailKinds lists the kinds of effect.
func TailKinds() []event.EffectKind {
	return []event.EffectKind{
		event.EffectStart, event.EffectPull, event.EffectCheckpoint, event.EffectLookup, event.EffectConnect, event.EffectRequest,
		event.EffectPacket, event.EffectCall, event.EffectLex, event.EffectSpawn, event.EffectTool,
		event.EffectExec, event.EffectRead, event.EffectWrite, event.EffectList, event.EffectUnlisted,
	}
}

func shortType(t event.Type) event.Type {
	return event.Type(strings.TrimSuffix(strings.TrimPrefix(string(t), "bailey."), ".v1"))
}

// checked returns the one form that equal filters share. A slip of the pen would otherwise be a feed that stays silent.
func (f TailFilter) checked() (_ TailFilter, err error) {
	f.Types = slices.Clone(f.Types)
	for i, t := range f.Types {
		f.Types[i] = shortType(t)
	}
	if f.Types, err = among("type of event", f.Types, TailTypes()); err != nil {
		return f, err
	}
	if f.Verdicts, err = among("verdict", f.Verdicts, TailVerdicts()); err != nil {
		return f, err
	}
	if f.Kinds, err = among("kind of effect", f.Kinds, TailKinds()); err != nil {
		return f, err
	}
	if !f.satisfiable() {
		return f, problem.Invalid("bad_usage", "no line can meet all of %s", f).Fix("a line must meet every filter; leave one out, or run two readers")
	}
	return f, nil
}

func among[T ~string](what string, chosen, known []T) ([]T, error) {
	for _, one := range chosen {
		if !slices.Contains(known, one) {
			return nil, problem.Invalid("bad_usage", "%.80q is no %s", one, what).Fix("use one of %s", known)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(chosen))), nil
}

// facts are what a filter asks of a line. One that the line lacks is empty.
type facts struct {
	typ     event.Type
	verdict event.Verdict
	kind    event.EffectKind
}

func (f TailFilter) meets(l facts) bool {
	return allows(f.Types, l.typ) && allows(f.Verdicts, l.verdict) && allows(f.Kinds, l.kind) && (!f.Denied || l.typ == "effect.denied" || l.typ == "run.refused")
}

func allows[T comparable](list []T, value T) bool {
	return len(list) == 0 || slices.Contains(list, value)
}

func (f TailFilter) satisfiable() bool {
	possible := []facts{{verdict: event.Rejected}, {typ: "chain.sealed"}}
	for _, t := range TailTypes() {
		kinds := []event.EffectKind{""}
		if t == "chain.sealed" {
			continue
		} else if strings.HasPrefix(string(t), "effect.") {
			kinds = TailKinds()
		}
		for _, kind := range kinds {
			possible = append(possible, facts{t, event.Accepted, kind}, facts{t, event.Void, kind})
		}
	}
	return slices.ContainsFunc(possible, f.meets)
}

// picks takes an entry or a seal, and when the bus stored it.
func (f TailFilter) picks(line event.Data, stored time.Time) bool {
	entry, isEntry := line.(event.Entry)
	if !isEntry {
		return !stored.Before(f.Since) && f.meets(facts{typ: shortType(event.TypeOf(line))})
	}
	l := facts{verdict: entry.Verdict}
	if len(f.Types)+len(f.Kinds) > 0 || f.Denied {
		// Maps, since a struct would also take a client's own "TYPE" for the type.
		var envelope map[string]json.RawMessage
		var data struct {
			Effect struct{ Kind event.EffectKind }
		}
		// A rejected message has no event, and so neither fact.
		if json.Unmarshal(entry.Event, &envelope) == nil && json.Unmarshal(envelope["type"], &l.typ) == nil {
			l.typ = shortType(l.typ)
		}
		if strings.HasPrefix(string(l.typ), "effect.") && json.Unmarshal(envelope["data"], &data) == nil {
			l.kind = data.Effect.Kind
		}
	}
	return !entry.Time.Before(f.Since) && f.meets(l)
}

// String names the fields that are set.
func (f TailFilter) String() string {
	var words []string
	add := func(set bool, word string) {
		if set {
			words = append(words, word)
		}
	}
	add(len(f.Types) > 0, fmt.Sprintf("type=%s", f.Types))
	add(len(f.Verdicts) > 0, fmt.Sprintf("verdict=%s", f.Verdicts))
	add(len(f.Kinds) > 0, fmt.Sprintf("kind=%s", f.Kinds))
	add(f.Denied, "denied")
	add(!f.Since.IsZero(), "since="+f.Since.UTC().Format(time.RFC3339Nano))
	return strings.Join(words, " ")
}
