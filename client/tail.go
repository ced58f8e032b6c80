package client

import (
	"cmp"
	"context"
	"io"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// Tail writes the run's chain as it grows, and returns after the seal.
func (r *Run) Tail(ctx context.Context, w io.Writer) error {
	if err := r.key.Validate(); err != nil {
		return err
	}
	rec := r.newRecord()
	return r.c.explain(r.c.bus.Follow(ctx, rec.Query(), func(m bus.Message) error {
		read, err := rec.add(m)
		if err = cmp.Or(writeLine(w, read.Text), err); err == nil && rec.Sealed() {
			return bus.ErrStop
		}
		return err
	}))
}

// Tail writes the lines of all the tenant's chains as the auditor adds them,
// after those already there if past is set, until ctx ends. Each line is
// checked to be the auditor's; the links between them are not. With a fleet's
// credential that is no tenant's, and no Options.Tenant, it is every tenant's.
func (c *Client) Tail(ctx context.Context, w io.Writer, past bool) error {
	query := bus.Query{Stream: event.AuditStream, Subjects: []string{c.tenant.Every().AuditSubject()}}
	if c.anyTenant {
		query.Subjects = nil
	}
	if !past {
		state, err := c.bus.State(ctx, query.Stream, "")
		if err != nil {
			return c.explain(err)
		}
		query.After = state.LastSeq
	}
	return c.explain(c.bus.Follow(ctx, query, func(m bus.Message) error {
		if _, e, err := m.Open(c.keys); err == nil {
			return writeLine(w, e.Raw)
		}
		return nil
	}))
}
