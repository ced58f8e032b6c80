package client

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Last names the run that a client most recently asked for. A child is never that.
const Last = "last"

// Find returns the run that name means: an id, a unique prefix of one, or Last.
func (c *Client) Find(ctx context.Context, name string) (*Run, error) {
	if name == Last {
		return c.findLast(ctx)
	}
	run := c.Run(event.RunID(name))
	if run.key.Validate() != nil {
		return nil, notFound(name)
	}
	var err error
	if run.requested, err = run.exists(ctx); err != nil {
		return nil, err
	} else if run.requested {
		return run, nil
	}
	matches, err := c.startingWith(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case len(matches) == 0:
		return nil, notFound(name)
	case len(matches) == 1 || string(matches[0]) == name:
		return c.Run(matches[0]), nil
	default:
		return nil, problem.Invalid("ambiguous_run", "%d runs start with %q, among them %s and %s", len(matches), name, matches[0], matches[1]).
			Fix("give more of the id")
	}
}

// startingWith lists the runs in order of id. It reads only the names of the others.
func (c *Client) startingWith(ctx context.Context, prefix string) (matches []event.RunID, err error) {
	if err := c.oneTenant(); err != nil {
		return nil, err
	}
	subjects, err := c.bus.Subjects(ctx, event.AuditStream, c.tenant.Every().AuditSubject())
	if err != nil {
		return nil, c.explain(err)
	}
	wanted := event.Key{Tenant: c.tenant, Run: event.RunID(prefix)}.AuditSubject()
	for _, subject := range subjects {
		if !strings.HasPrefix(subject, wanted) {
			continue
		}
		if run, ok, err := c.describeRun(ctx, subject); err != nil {
			return nil, c.explain(err)
		} else if ok {
			matches = append(matches, run.id)
		}
	}
	return matches, nil
}

// findLast goes back through the requests, in ever longer steps.
func (c *Client) findLast(ctx context.Context) (*Run, error) {
	if c.outside() || c.anyTenant {
		return c.lastListed(ctx)
	}
	query := bus.Query{Stream: event.RunsStream, Subjects: []string{c.tenant.Every().RequestSubject()}, HeadersOnly: true}
	last, err := c.bus.Last(ctx, query.Stream, query.Subjects[0])
	if err != nil || last.Seq == 0 {
		return nil, cmp.Or(c.explain(err), notFound(Last))
	}
	requests, unread := []bus.Message{last}, last.Seq-1
	for span := uint64(64); ; span *= 4 {
		for _, m := range slices.Backward(requests) {
			if run, err := c.openedBy(ctx, m); run != nil || err != nil {
				return run, c.explain(err)
			}
		}
		if unread == 0 {
			return nil, notFound(Last)
		}
		requests, query.After = nil, unread-min(unread, span)
		err := c.bus.Scan(ctx, query, func(m bus.Message) error {
			if m.Seq > unread {
				return bus.ErrStop
			}
			requests = append(requests, m)
			return nil
		})
		if unread = query.After; err != nil {
			return nil, c.explain(err)
		}
	}
}

// openedBy returns the run whose chain starts with this message, unless that is a child.
func (c *Client) openedBy(ctx context.Context, request bus.Message) (*Run, error) {
	key, _, err := event.ParseSubject(request.Subject)
	if err != nil {
		return nil, nil
	}
	run, ok, err := c.describeRun(ctx, key.AuditSubject())
	if !ok || run.child || run.opened != request.Seq {
		return nil, err
	}
	return c.Run(run.id), nil
}

func (c *Client) describeRun(ctx context.Context, subject string) (listed, bool, error) {
	last, err := c.bus.Last(ctx, event.AuditStream, subject)
	if err != nil {
		return listed{}, false, err
	}
	return c.describe(ctx, last)
}

// lastListed is findLast for those who cannot read the requests.
func (c *Client) lastListed(ctx context.Context) (*Run, error) {
	runs, err := c.index(ctx)
	if at := slices.IndexFunc(runs, func(run listed) bool { return !run.child }); at >= 0 && err == nil {
		return c.Run(runs[at].id), nil
	}
	return nil, cmp.Or(err, notFound(Last))
}
