package link

import (
	"context"
	"errors"
	"math"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// serveLane answers calls, one after another. It may wait on the guest for as
// long as the channel is open, so only its use of the port is waited for.
func (l *Link) serveLane(ctx context.Context) {
	lane, err := l.session.Open(wire.Lane)
	for err == nil {
		var call wire.Call
		if err = wire.ReadFrame(lane, wire.MaxCallFrame, &call); err != nil {
			break
		}
		answer, failure := l.call(ctx, call)
		if failure != nil {
			answer.Problem = problem.From(failure).Clipped()
		}
		err = wire.WriteFrame(lane, answer)
	}
	l.punish(err)
}

// punish ends the box if err says that its guest broke the protocol on a lane.
func (l *Link) punish(err error) {
	if errors.Is(err, wire.ErrViolation) {
		l.breach.Store(Broke(err))
		l.Close()
	}
}

func (l *Link) call(ctx context.Context, call wire.Call) (wire.Answer, error) {
	l.calling.RLock()
	defer l.calling.RUnlock()
	if err := errors.Join(ctx.Err(), call.Check()); err != nil {
		return wire.Answer{}, err
	}
	if l.ports.Call == nil {
		return wire.Answer{}, problem.Refused(box.ReasonBadCommand, "this box can call no command").Fix("List the command in the run's manifest.")
	}
	answer, err := l.ports.Call(ctx, box.Call{Command: string(call.Command), Key: string(call.Key), Arguments: call.Arguments})
	if err != nil {
		return wire.Answer{}, err
	}
	if len(answer.Output) > wire.MaxOutput {
		return wire.Answer{}, problem.Failed(box.ReasonOutputLimit, "the command ran and ended with status %d, but printed more than %d bytes", answer.Status, wire.MaxOutput).
			Fix("Have the command print less.")
	}
	// No failure may wrap round to success.
	return wire.Answer{Status: uint8(min(uint(answer.Status), math.MaxUint8)), Output: answer.Output, Repeated: answer.Repeated}, nil
}
