package fold

import (
	"bytes"
	"maps"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The reasons for which a child may not start, or go on.
const (
	ReasonParentGone  problem.Reason = "parent_gone"
	ReasonNotItsChild problem.Reason = "not_its_child"
	ReasonRevoked     problem.Reason = "tool_revoked"
	ReasonTooDeep     problem.Reason = "too_deep"
)

// Family relates the open runs to each other.
type Family struct {
	open  []*Run
	byKey map[event.Key]*Run
}

// FamilyOf costs nothing until it is asked about a child. It is not safe for concurrent use.
func FamilyOf(open []*Run) *Family { return &Family{open: open} }

// Ancestors are the open runs above this one, its parent first.
func (f *Family) Ancestors(run *Run) (above []*Run) {
	if run.Request.Parent != nil && f.byKey == nil {
		f.byKey = make(map[event.Key]*Run, len(f.open))
		for _, r := range f.open {
			f.byKey[r.Key] = r
		}
	}
	// The bound also ends a cycle of false claims.
	for run.Request.Parent != nil && len(above) <= event.MaxGenerations {
		if run = f.byKey[event.Key{Tenant: run.Key.Tenant, Run: run.Request.Parent.Run}]; run == nil {
			break
		}
		above = append(above, run)
	}
	return above
}

// Revoked lists the tools that were taken from the run, or from one above it.
func (f *Family) Revoked(run *Run) []manifest.ToolName {
	revoked := slices.Clone(run.Revoked)
	for _, ancestor := range f.Ancestors(run) {
		revoked = append(revoked, ancestor.Revoked...)
	}
	return revoked
}

// Orphaned says why a child must end now. It is nil for one that may go on, and for a run with no parent.
func (f *Family) Orphaned(run *Run) *problem.Problem {
	for _, parent := range f.Ancestors(run) {
		claim, at := run.Request.Parent, parent.child(run.Key.Run)
		switch {
		case parent.Phase != Running || parent.Attempt != claim.Attempt:
			return parentGone(claim)
		case at < 0:
			return notItsChild(claim)
		case claim.Tool != "" && slices.Contains(f.Revoked(parent), claim.Tool):
			return Revocation(claim.Tool)
		case parent.Children[at].Recalled != nil:
			return parent.Children[at].Recalled
		}
		run = parent
	}
	if run.Request.Parent != nil {
		return parentGone(run.Request.Parent)
	}
	return nil
}

// Vouch returns the parent of a child that is what that parent's box asked for
// and paid for, and that has no authority which the parent lacks. For a run
// that claims no parent it returns nil, nil.
func (f *Family) Vouch(run *Run) (*Run, error) {
	claim := run.Request.Parent
	if claim == nil {
		return nil, nil
	}
	if why := f.Orphaned(run); why != nil {
		return nil, why
	}
	above := f.Ancestors(run)
	if len(above) > event.MaxGenerations {
		return nil, TooDeep()
	}
	parent := above[0]
	// Derived again, since the perimeter that wrote it may be at fault.
	derived, err := parent.derive(run.Request)
	if err != nil {
		return nil, err
	}
	asked := parent.Children[parent.child(run.Key.Run)]
	if !SameRequest(asked.Request, run.Request) || !SameRequest(derived, run.Request) || asked.Reserved != parent.Reservation(derived.Manifest.Budget) {
		return nil, notItsChild(claim)
	}
	return parent, nil
}

func (r Run) derive(child event.RunRequested) (derived event.RunRequested, err error) {
	if tool := child.Parent.Tool; tool != "" {
		derived, err = r.ToolRequest(tool)
	} else {
		derived, err = r.ChildRequest(Proposal{Manifest: child.Manifest, Program: child.Program, Tools: slices.Sorted(maps.Keys(child.Manifest.Tools))})
		derived.Workspace.Files.Workspace = child.Workspace.Files.Workspace
	}
	derived.Input = child.Input
	return derived, err
}

// SameRequest reports whether two requests are written alike.
func SameRequest(a, b event.RunRequested) bool {
	one, err := event.Marshal(a)
	other, otherErr := event.Marshal(b)
	return err == nil && otherErr == nil && bytes.Equal(one, other)
}

// Revocation is the problem of a call of a tool that was revoked.
func Revocation(tool manifest.ToolName) *problem.Problem {
	return problem.Refused(ReasonRevoked, "the operator has revoked the tool %s", tool).Fix("go on without it: a revocation lasts as long as the run")
}

// TooDeep is the problem of a child below the last generation.
func TooDeep() *problem.Problem {
	return problem.Refused(ReasonTooDeep, "children go at most %d generations deep", event.MaxGenerations).Fix("do the work in this box")
}

func parentGone(claim *event.Parent) *problem.Problem {
	return problem.Refused(ReasonParentGone, "the box that asked for it, attempt %d of run %.64s, is not running", claim.Attempt, claim.Run).
		Fix("a child ends with its parent's box, so have the parent wait for it")
}

func notItsChild(claim *event.Parent) *problem.Problem {
	return problem.Refused(ReasonNotItsChild, "run %.64s did not ask for this child", claim.Run).
		Fix("leave parent out of the request: only `bailey-guest spawn` and `tool` make children")
}
