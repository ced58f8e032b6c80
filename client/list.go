package client

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Last names the run that a client most recently asked for. A child is never that.
const Last = "last"

// listed is a run as the headers of its chain's last message describe it.
type listed struct {
	id     event.RunID
	opened uint64
	sealed bool
	child  bool
}

// index lists the tenant's runs, newest first, without reading their chains.
func (c *Client) index(ctx context.Context) ([]listed, error) {
	if c.anyTenant {
		return nil, problem.Invalid("no_tenant", "this credential reaches every tenant, and none is named").Fix("add --tenant NAME")
	}
	var runs []listed
	query := bus.Query{Stream: event.AuditStream, Subjects: []string{c.tenant.Every().AuditSubject()}, LastOnly: true}
	err := c.bus.Scan(ctx, query, func(m bus.Message) error {
		key, _, err := event.ParseSubject(m.Subject)
		if err != nil {
			return nil
		}
		sealed := event.Type(m.Header.Get(event.TypeHeader)).Sealed()
		if !c.looksOurs(m) {
			// Junk came last. The chain's first message has the same hint.
			if m, err = c.bus.First(ctx, event.AuditStream, m.Subject); err != nil || !c.looksOurs(m) {
				return err
			}
			sealed = false
		}
		opened, _ := strconv.ParseUint(m.Header.Get(event.OpenedHeader), 10, 64) // only an order
		runs = append(runs, listed{id: key.Run, opened: opened, sealed: sealed, child: m.Header.Get(event.ChildHeader) != ""})
		return nil
	})
	// A run whose chain grew during the scan is there twice; its later line is the one to keep.
	slices.Reverse(runs)
	slices.SortStableFunc(runs, func(a, b listed) int { return cmp.Compare(b.opened, a.opened) })
	return slices.CompactFunc(runs, func(a, b listed) bool { return a.id == b.id }), c.explain(err)
}

// looksOurs is cheap, and good enough for a list: whatever is shown of a run
// comes from its verified chain.
func (c *Client) looksOurs(m bus.Message) bool {
	keys, _ := c.AuditorKeys()
	return slices.ContainsFunc(keys, func(key trust.PublicKey) bool { return strings.HasPrefix(string(m.Signature()), key.String()) })
}

// Find returns the run that name means: an id, a unique prefix of one, or Last.
func (c *Client) Find(ctx context.Context, name string) (*Run, error) {
	if name != Last {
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
	}
	runs, err := c.index(ctx)
	if err != nil {
		return nil, err
	}
	var matches []string
	for _, run := range runs {
		if name == Last && !run.child || name == string(run.id) {
			return c.Run(run.id), nil
		}
		if name != Last && strings.HasPrefix(string(run.id), name) {
			matches = append(matches, string(run.id))
		}
	}
	switch len(matches) {
	case 0:
		return nil, notFound(name)
	case 1:
		return c.Run(event.RunID(matches[0])), nil
	default:
		return nil, problem.Invalid("ambiguous_run", "%d runs start with %q, among them %s and %s", len(matches), name, matches[0], matches[1]).
			Fix("give more of the id")
	}
}

// List returns, newest first, every open run and up to ended others, or all
// of them if that is negative. It leaves out children and tool calls. A run
// whose chain is broken has that as its Problem.
func (c *Client) List(ctx context.Context, ended int) ([]Status, error) {
	return c.list(ctx, ended, func(run listed) bool { return !run.child })
}

// ListWithChildren is List with children and tool calls as runs like any other.
func (c *Client) ListWithChildren(ctx context.Context, ended int) ([]Status, error) {
	return c.list(ctx, ended, func(listed) bool { return true })
}

func (c *Client) list(ctx context.Context, ended int, wanted func(listed) bool) ([]Status, error) {
	runs, err := c.index(ctx)
	if err != nil {
		return nil, err
	}
	statuses := []Status{}
	for _, run := range runs {
		if run.sealed && ended == 0 || !wanted(run) {
			continue
		}
		status, err := c.Run(run.id).Status(ctx)
		switch {
		case problem.Is(err, RunNotFound), status.Ended() && ended == 0:
			continue
		case problem.Is(err, chain.Broken):
			status.Problem = problem.From(err)
		case err != nil:
			return nil, err
		}
		if status.Ended() && ended > 0 {
			ended--
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}
