package client

import (
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// Denial is one thing that a run's gateway refused, however often. The kind
// "unlisted" stands for those that came after a box's limit on different ones.
// The Target of an exec is the start of its command.
type Denial struct {
	Kind     event.EffectKind `json:"kind"`
	Function string           `json:"function,omitempty"`
	Target   string           `json:"target,omitempty"`
	Host     string           `json:"host,omitempty"`
	Port     uint16           `json:"port,omitzero"`
	Method   route.Method     `json:"method,omitempty"`
	Path     string           `json:"path,omitempty"`

	Reason  problem.Reason `json:"reason"`
	Message string         `json:"message"`
	// Hint says what would allow it. It is empty if nothing would, or nothing should.
	Hint string `json:"hint,omitempty"`
	// Expected is true if the program is known to do without it.
	Expected bool   `json:"expected"`
	Count    uint64 `json:"count"`
}

const maxDeniedCommand = 200

// Denied is Denials in the form that a Status has.
func (e Exit) Denied() []Denial {
	denials := []Denial{}
	for _, denied := range e.Denials {
		denials = withDenial(denials, denied)
	}
	return denials
}

// withDenial leaves denials as they are, since an earlier Status holds them.
func withDenial(denials []Denial, denied event.EffectDenied) []Denial {
	e, why := denied.Effect, denied.Problem
	if why == nil || e.Kind == event.EffectStart || e.Kind == event.EffectCheckpoint {
		return denials
	}
	next := Denial{
		Kind: e.Kind, Function: e.Function, Target: e.Target, Host: e.Host, Port: e.Port, Method: e.Method, Path: e.Path,
		Reason: why.Reason, Message: why.Message, Hint: why.Hint, Expected: denied.Expected,
	}
	// A count stands for all the commands that were refused for one reason, and names only the first.
	if e.Exec != nil && denied.Count == 0 {
		next.Target = printable.Command(e.Exec.Argv, maxDeniedCommand)
	}
	denials = slices.Clone(denials)
	i := slices.IndexFunc(denials, func(d Denial) bool { d.Count = 0; return d == next })
	if i < 0 {
		i, denials = len(denials), append(denials, next)
	}
	denials[i].Count += max(denied.Count, 1)
	return denials
}

// withHintFor replaces a hint that names a flag, for a run that flags did not make.
func withHintFor(request event.RunRequested, denied event.EffectDenied) event.EffectDenied {
	if denied.Problem == nil || !strings.HasPrefix(denied.Problem.Hint, "add --") {
		return denied
	}
	why := *denied.Problem
	switch {
	case request.Program.Capsule != nil:
		why.Hint = "a capsule gets only what its contract declares; its signer must add this"
	case request.Parent != nil:
		why.Hint = "allow it in the manifest of the child or tool, and in its parent's"
	}
	denied.Problem = &why
	return denied
}
