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

// listed is a run as the headers of its chain's last message describe it.
type listed struct {
	id     event.RunID
	opened uint64
	sealed bool
	child  bool
}

// index lists the tenant's runs, newest first, without reading their chains.
func (c *Client) index(ctx context.Context) ([]listed, error) {
	if err := c.oneTenant(); err != nil {
		return nil, err
	}
	var runs []listed
	query := bus.Query{Stream: event.AuditStream, Subjects: []string{c.tenant.Every().AuditSubject()}, LastOnly: true}
	err := c.bus.Scan(ctx, query, func(m bus.Message) error {
		run, ok, err := c.describe(ctx, m)
		if ok {
			runs = append(runs, run)
		}
		return err
	})
	// A run whose chain grew during the scan is there twice; its later line is the one to keep.
	slices.Reverse(runs)
	slices.SortStableFunc(runs, func(a, b listed) int { return cmp.Compare(b.opened, a.opened) })
	return slices.CompactFunc(runs, func(a, b listed) bool { return a.id == b.id }), c.explain(err)
}

func (c *Client) oneTenant() error {
	if c.anyTenant {
		return problem.Invalid("no_tenant", "this credential reaches every tenant, and none is named").Fix("add --tenant NAME")
	}
	return nil
}

// describe returns the run whose audit subject ends with last, if that holds a chain.
func (c *Client) describe(ctx context.Context, last bus.Message) (run listed, ok bool, err error) {
	if _, _, err := event.ParseSubject(last.Subject); err != nil {
		return run, false, nil
	}
	if run, ok = c.hinted(last); ok {
		return run, true, nil
	}
	// Junk came last. The chain's first message has the same hints, and is no seal.
	first, err := c.bus.First(ctx, event.AuditStream, last.Subject)
	run, ok = c.hinted(first)
	run.sealed = false
	return run, ok, err
}

// hinted reads the headers of a chain's message.
func (c *Client) hinted(m bus.Message) (run listed, ok bool) {
	key, _, err := event.ParseSubject(m.Subject)
	opened, _ := strconv.ParseUint(m.Header.Get(event.OpenedHeader), 10, 64) // only an order
	run = listed{id: key.Run, opened: opened, sealed: event.Type(m.Header.Get(event.TypeHeader)).Sealed(), child: m.Header.Get(event.ChildHeader) != ""}
	return run, err == nil && c.looksOurs(m)
}

// looksOurs is cheap, and good enough for a list: whatever is shown of a run
// comes from its verified chain.
func (c *Client) looksOurs(m bus.Message) bool {
	keys, _ := c.AuditorKeys()
	return slices.ContainsFunc(keys, func(key trust.PublicKey) bool { return strings.HasPrefix(string(m.Signature()), key.String()) })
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
