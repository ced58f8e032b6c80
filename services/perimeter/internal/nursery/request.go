package nursery

import (
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	maxTargetRecorded = 128
	// envelopeRoom is what the CloudEvent, the files and the input add to a request.
	envelopeRoom = 2 << 10
)

func effectOf(errand wire.Errand) event.Effect {
	effect := event.Effect{Kind: event.EffectSpawn}
	switch spawn := errand.Spawn; {
	case errand.Tool != nil:
		effect.Kind, effect.Target = event.EffectTool, string(errand.Tool.Name)
	case spawn != nil && spawn.Lex != nil:
		effect.Target = spawn.Lex.Main
	case spawn != nil && len(spawn.Argv) > 0:
		effect.Target = string(spawn.Argv[0])
	}
	effect.Target = printable.Clip(effect.Target, maxTargetRecorded)
	return effect
}

// request is the grant's gate.
func (n *Nursery) request(errand wire.Errand) (request event.RunRequested, err error) {
	switch {
	case (errand.Spawn == nil) == (errand.Tool == nil):
		return request, problem.Invalid(event.BadRequest, "the errand is not one spawn or one tool call").Fix("use `bailey-guest spawn` or `bailey-guest tool`")
	case errand.Spawn != nil:
		request, err = n.spawnRequest(*errand.Spawn)
	default:
		var name manifest.ToolName
		if name, err = n.checkHandle(*errand.Tool); err == nil {
			request, err = n.config.Run.ToolRequest(name)
		}
	}
	if err != nil {
		return request, err
	}
	body, err := event.Marshal(request)
	if limit := event.MaxRequestSize - envelopeRoom; len(body) > limit {
		return request, problem.Invalid(event.BadRequest, "the child's request is %d bytes, and the limit is %d", len(body), limit).
			Fix("pass long arguments on its stdin, or in the workspace")
	}
	return request, err
}

func (n *Nursery) spawnRequest(spawn wire.Spawn) (event.RunRequested, error) {
	proposal := fold.Proposal{Program: event.Program{Argv: words(spawn.Argv), Lex: spawn.Lex, Env: words(spawn.Env)}}
	for _, call := range spawn.Tools {
		name, err := n.checkHandle(call)
		if err != nil {
			return event.RunRequested{}, err
		}
		proposal.Tools = append(proposal.Tools, name)
	}
	var err error
	if proposal.Manifest, err = manifest.Parse(spawn.Manifest); err != nil {
		return event.RunRequested{}, err
	}
	return n.config.Run.ChildRequest(proposal)
}

func words(raw []wire.Raw) (words []string) {
	for _, word := range raw {
		words = append(words, string(word))
	}
	return words
}
