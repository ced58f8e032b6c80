package gateway

import (
	"context"
	"errors"
	"slices"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/commands"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/purse"
)

const (
	maxNameRecorded   = 128
	maxOutputRecorded = 4 << 10
)

// Call is box.Ports.Call.
func (g *Gateway) Call(ctx context.Context, call box.Call) (box.Answer, error) {
	if !g.begin() {
		return box.Answer{}, context.Canceled
	}
	type reply struct {
		answer box.Answer
		err    error
	}
	replied := make(chan reply, 1)
	// A command may outlive its box, and must not keep that from ending.
	go func() {
		defer g.work.Done()
		answer, err := g.mediate(ctx, call)
		replied <- reply{answer, err}
	}()
	select {
	case r := <-replied:
		return r.answer, r.err
	case <-ctx.Done():
		return box.Answer{}, context.Cause(ctx)
	}
}

func (g *Gateway) mediate(ctx context.Context, call box.Call) (box.Answer, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.life, cancel)()
	effect := event.Effect{Kind: event.EffectCall, Target: printable.Clip(call.Command, maxNameRecorded)}
	serve := g.call
	if g.config.Lex && call.Command == wire.LexCall {
		serve = g.lexEffect
	}
	answer, err := serve(ctx, call, &effect)
	if no, denied := errors.AsType[*refusal](err); denied {
		g.books.deny(ctx, event.EffectDenied{Effect: effect, Problem: no.why})
		if no.why.Reason == ReasonExhausted {
			return answer, problem.Refused(ReasonExhausted, "%s", no.why.Message)
		}
	}
	return answer, err
}

func (g *Gateway) call(ctx context.Context, call box.Call, effect *event.Effect) (box.Answer, error) {
	name := manifest.CommandName(call.Command)
	command, err := g.config.Commands.Load(name)
	if problem.Is(err, commands.ReasonMalformed) && !slices.Contains(g.policy.manifest.Commands, name) {
		// The error may quote the operator's file.
		return box.Answer{}, notListed(name)
	}
	if err != nil {
		return box.Answer{}, refuseFor(err)
	}
	effect.Class = command.Class
	if no := g.policy.checkCommand(command); no != nil {
		return box.Answer{}, no
	}
	arguments, err := command.Check(call.Arguments)
	if err != nil {
		return box.Answer{}, refuseFor(err)
	}
	effect.Arguments = digest.Of(arguments)
	var result *event.Result
	if command.Class == route.IrreversibleBounded {
		var no *refusal
		if effect.Key, no = keyOf(call.Key, effect.Arguments); no != nil {
			return box.Answer{}, no
		}
		earlier, record, err := g.ledger.claim(ctx, *effect)
		if err != nil {
			return box.Answer{}, err
		}
		if earlier != nil {
			return repeat(*effect, earlier)
		}
		defer func() { record(result) }()
	}

	t, err := g.books.admit(ctx, effect, event.Usage{Commands: 1, APICalls: command.Cost.APICalls}, purse.Flat(command.Cost.Money))
	if err != nil {
		return box.Answer{}, err
	}
	// Not the caller's context: a command that has begun is seen to its end.
	ran, err := command.Run(g.life, commands.Invocation{Run: g.config.Run, Key: effect.Key, Arguments: arguments})
	if ran.Stderr != "" {
		g.config.Log.Info().Str("command", effect.Target).Str("stderr", ran.Stderr).Msg("a mediated command complained")
	}
	result = &event.Result{BytesSent: uint64(len(arguments)), BytesReceived: uint64(len(ran.Output))}
	cost := t.hold.Reserved()
	if err != nil {
		if result.Problem = problem.From(err); result.Problem.Reason == commands.ReasonNotStarted {
			cost = event.Usage{Commands: 1}
		}
	} else if result.ExitCode = &ran.Status; effect.Key != "" {
		result.Output = printable.Clip(string(ran.Output), maxOutputRecorded)
	}
	t.close(cost, *result)
	return box.Answer{Status: ran.Status, Output: ran.Output}, err
}

func (p policy) checkCommand(command commands.Command) *refusal {
	switch {
	case command.Class >= route.IrreversibleConsequential:
		return consequential("the command " + string(command.Name))
	case !slices.Contains(p.manifest.Commands, command.Name):
		return notListed(command.Name)
	case !command.Needs.Leq(p.manifest.Grant):
		return refuse(ReasonNotGranted, "the command %s needs %s, and the run has %s", command.Name, command.Needs, p.manifest.Grant).
			fix("raise the grant to %s", command.Needs.Join(p.manifest.Grant))
	}
	return nil
}

func notListed(name manifest.CommandName) *refusal {
	return refuse(ReasonNotGranted, "the manifest does not list the command %s", name).fix("add --command %s", name)
}

// repeat answers from the record.
func repeat(effect event.Effect, earlier *event.Result) (box.Answer, error) {
	if earlier.ExitCode == nil {
		return box.Answer{}, refuse(ReasonOutcomeUnknown, "the command %s was begun with the key %q, and how it ended is not known", effect.Target, effect.Key).
			fix("find out whether it took effect; if it did not, call it with another --key")
	}
	return box.Answer{Status: *earlier.ExitCode, Output: []byte(earlier.Output), Repeated: true}, nil
}
