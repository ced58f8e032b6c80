package client

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/internal/retain"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// recordPatience is how long a read waits for the first entry of a run that is known to have been requested.
const recordPatience = 5 * time.Second

// The reasons for which a run or the fleet cannot be read.
const (
	// RecordBehind means that the run was requested, and its chain has yet to appear.
	RecordBehind = retain.ReasonBehind
	// NotPermitted means that the credential's role does not allow what was asked.
	NotPermitted problem.Reason = "not_permitted"
)

// outside reports whether the client has only a tenant's part of the fleet, with a mirror of its chains.
func (c *Client) outside() bool { return c.member != nil && c.member.Outside() }

func (c *Client) isReader() bool { return c.member != nil && c.member.Role == member.Reader }

// notForReaders refuses at once what the bus would let time out.
func (c *Client) notForReaders(what string) error {
	if !c.isReader() {
		return nil
	}
	return problem.Refused(NotPermitted, "a reader's credential reads chains, and cannot %s", what).Fix("use the tenant's credential")
}

// forOneTenant refuses a credential that is no tenant's, unless one was named.
func (c *Client) forOneTenant(what string) error {
	if err := c.notForReaders(what); err != nil || !c.anyTenant {
		return err
	}
	return problem.Invalid("no_tenant", "this credential is no tenant's, so it must name one to %s", what).Fix("add --tenant NAME, or use the tenant's credential")
}

// exists reports whether the run was requested, also while the auditor or the mirror is behind.
func (r *Run) exists(ctx context.Context) (found bool, err error) {
	b := r.c.bus
	if !r.c.outside() {
		m, err := b.First(ctx, event.RunsStream, r.key.RequestSubject())
		e, undecoded := event.Decode(r.key, "", m.Data)
		return undecoded == nil && event.IsRequest(e.Data), r.c.explain(err)
	}
	ctx, cancel := context.WithTimeout(ctx, publishLimit)
	defer cancel()
	err = bus.Retry(ctx, func() error {
		m, err := b.First(ctx, event.AuditStream, r.key.AuditSubject())
		if found = m.Seq != 0; !found && !r.c.isReader() {
			found, err = b.Written(ctx, r.key.RequestSubject())
		}
		return err
	})
	return found, r.c.explain(err)
}

// awaitRecord returns once the chain has a first entry.
func (r *Run) awaitRecord(ctx context.Context) error {
	patient, cancel := context.WithTimeout(ctx, recordPatience)
	defer cancel()
	rec := r.newRecord()
	err := r.c.bus.Follow(patient, rec.Query(), func(m bus.Message) error {
		if read, _ := rec.add(m); read.Text != nil { // A break is for the reading that follows to report.
			return bus.ErrStop
		}
		return nil
	})
	if err != nil && ctx.Err() == nil && patient.Err() != nil {
		return problem.Failed(RecordBehind, "the bus took a message for run %s, and after %v no record of it has appeared", r.key.Run, recordPatience).
			Fix("`bailey wait %s` waits for it; if that lasts, check that an auditor is running", r.key.Run)
	}
	return r.c.explain(err)
}
