package retain

import (
	"context"
	"errors"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// clockSkew is how far the clocks that stamp an event and its entry may differ.
var clockSkew = 10 * time.Second

// Census is the runs that a pass keeps.
type Census struct {
	// Cutoff is by the bus's clock.
	Cutoff time.Time
	Kept   map[event.RunID]*Kept
	// ChainsRead is what the census cost.
	ChainsRead int
}

// census reads the chains that are open or grew after the cut-off, and no others.
func (p Pass) census(ctx context.Context, reached event.MarkReached) (Census, error) {
	census := Census{Cutoff: reached.Time.Add(-p.OlderThan), Kept: map[event.RunID]*Kept{}}
	candidates, err := p.candidates(ctx, reached, census.Cutoff)
	if err != nil {
		return Census{}, err
	}
	for id, open := range candidates {
		kept, err := p.read(ctx, id, reached.Time)
		if err == nil && open && kept.Run.Phase == fold.Unknown {
			err = chain.BrokenAt("entry 0", errors.New("it is missing"))
		}
		if problem.Is(err, chain.Broken) {
			return Census{}, problem.Refused(chain.Broken, "what run %s needs is not known, so nothing was removed: %v", id, err).
				Fix("end that run if it is open; it is passed over once it is older than the cut-off")
		} else if err != nil {
			return Census{}, err
		}
		census.ChainsRead++
		// What was open at the mark has ended after it, whatever the clocks say.
		if kept.Open = open || kept.Run.Open(); kept.Open || kept.Run.Phase == fold.Ended && !kept.Run.EndedAt.Before(census.Cutoff) {
			census.Kept[id] = kept
		}
	}
	return census, nil
}

// candidates says of each run that may have to be kept whether it is known to have been open at the mark.
func (p Pass) candidates(ctx context.Context, reached event.MarkReached, cutoff time.Time) (map[event.RunID]bool, error) {
	if reached.OpenOmitted > 0 {
		cutoff = time.Time{}
	}
	query, err := p.since(ctx, cutoff)
	if err != nil {
		return nil, err
	}
	runs := map[event.RunID]bool{}
	err = p.Bus.Scan(ctx, query, func(m bus.Message) error {
		if key, _, err := event.ParseSubject(m.Subject); err == nil {
			runs[key.Run] = false
		}
		return nil
	})
	for _, id := range reached.Open {
		runs[id] = true
	}
	return runs, err
}

// since selects the headers of the tenant's entries from a time on.
func (p Pass) since(ctx context.Context, at time.Time) (query bus.Query, err error) {
	query = bus.Query{Stream: event.AuditStream, Subjects: []string{p.Tenant.Every().AuditSubject()}, HeadersOnly: true}
	if !at.IsZero() {
		query.After, err = p.Bus.Before(ctx, query.Stream, query.Subjects[0], at.Add(-clockSkew))
	}
	return query, err
}

func (p Pass) read(ctx context.Context, id event.RunID, now time.Time) (*Kept, error) {
	record, kept := trail.NewRecord(p.Keys, event.Key{Tenant: p.Tenant, Run: id}), new(Kept)
	err := p.Bus.Scan(ctx, record.Query(), func(m bus.Message) error {
		line, err := record.Add(m)
		kept.note(line.Event, now.Sub(m.Time))
		return err
	})
	kept.Run = record.Run
	return kept, err
}
