package retain

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// ReasonBehind means that the chains did not catch up in time, and so nothing was removed.
const ReasonBehind problem.Reason = "record_behind"

// catchUp returns once the chains hold all that was in the stream of runs when it was called.
func (p Pass) catchUp(ctx context.Context) (reached event.MarkReached, err error) {
	patient, cancel := context.WithTimeout(ctx, p.patience())
	defer cancel()
	key := p.Tenant.Mark()
	var earlier bus.Message
	var mark uint64
	err = bus.Retry(patient, func() (err error) {
		if earlier, err = p.Bus.Last(patient, event.AuditStream, key.AuditSubject()); err == nil {
			mark, err = p.Bus.Publish(patient, nats.NewMsg(key.RequestSubject()))
		}
		return err
	})
	if err != nil {
		return reached, err
	}
	query := bus.Query{Stream: event.AuditStream, Subjects: []string{key.AuditSubject()}, After: earlier.Seq}
	err = p.Bus.Follow(patient, query, func(m bus.Message) error {
		e, _ := event.Decode(event.Key{}, trust.Auditor, m.Data) // junk answers nothing
		// An answer to a later mark is as good.
		if reached, _ = e.Data.(event.MarkReached); reached.Sequence >= mark && m.SignedBy(p.Keys, trust.Auditor, trust.Position(reached.Sequence)) == nil {
			return bus.ErrStop
		}
		return nil
	})
	if err != nil && ctx.Err() == nil && patient.Err() != nil {
		err = problem.Failed(ReasonBehind, "the record has not caught up after %v, so what the runs need is not known, and nothing was removed", p.patience()).
			Fix("check that an auditor is running, and try again")
	}
	return reached, err
}
