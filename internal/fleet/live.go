// Package fleet keeps a roster up to date from the bus, and changes it.
package fleet

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/roster"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Live is the roster as far as it has been read. It is safe for concurrent use.
type Live struct {
	// lifetime bounds the reading that Vouch does.
	lifetime context.Context
	bus      *bus.Bus
	current  atomic.Pointer[roster.Roster]

	reading sync.Mutex
	query   bus.Query
}

// Watch reads the stream of runs, and believes the operator whom base names. It has read nothing yet.
func Watch(lifetime context.Context, b *bus.Bus, base trust.Keyring) *Live {
	l := &Live{lifetime: lifetime, bus: b, query: bus.Query{Stream: event.RunsStream, Subjects: []string{event.RosterSubject}}}
	l.current.Store(&roster.Roster{Base: base})
	return l
}

// WatchCopies is Watch for those who can read only the audit stream. It learns
// keys alone, and vouches for revoked ones too, since what they signed is there.
func WatchCopies(lifetime context.Context, b *bus.Bus, base trust.Keyring) *Live {
	l := Watch(lifetime, b, base)
	l.query = bus.Query{Stream: event.AuditStream, Subjects: []string{event.KeysSubject}}
	return l
}

// Now is the roster. A service's loop refreshes it at each change, before deciding.
func (l *Live) Now() roster.Roster { return *l.current.Load() }

// Vouch implements trust.Verifier. For a key that it has not heard of it first
// looks for news, however long the bus is away: a receipt that is dropped never comes again.
func (l *Live) Vouch(c trust.Claim) error {
	if r := l.Now(); !r.Knows(c.Key) && r.Base[trust.Operator] != nil {
		if err := bus.Retry(l.lifetime, func() error { return l.Refresh(l.lifetime) }); err != nil {
			return err
		}
	}
	return l.Now().Vouch(c)
}

// Refresh reads the changes that are stored now.
func (l *Live) Refresh(ctx context.Context) error {
	_, err := l.refresh(ctx)
	return err
}

// Reach is Refresh, and fails unless it has read the change that is stored at this sequence.
func (l *Live) Reach(ctx context.Context, seq uint64) error {
	after, err := l.refresh(ctx)
	if err == nil && after < seq {
		return bus.ErrBehind
	}
	return err
}

func (l *Live) refresh(ctx context.Context) (after uint64, err error) {
	l.reading.Lock()
	defer l.reading.Unlock()
	last, err := l.bus.Last(ctx, l.query.Stream, l.query.Subjects[0])
	if err == nil && last.Seq > l.query.After {
		err = l.bus.Scan(ctx, l.query, l.add)
	}
	return l.query.After, err
}

func (l *Live) add(m bus.Message) error {
	l.query.After = m.Seq
	before := l.Now()
	change, err := Open(m, before.Base)
	if err != nil {
		return nil
	}
	if l.query.Stream == event.AuditStream {
		if change.Member == nil || change.Member.Revoked {
			return nil
		}
	}
	if after, err := before.Apply(change, trust.Position(m.Seq)); err == nil {
		l.current.Store(&after)
	}
	return nil
}

// Open authenticates and decodes a change, or a copy of one.
func Open(m bus.Message, base trust.Keyring) (event.RosterChanged, error) {
	if err := base.Verify(trust.Operator, m.Signature(), event.RosterSubject, m.Data); err != nil {
		return event.RosterChanged{}, err
	}
	e, err := event.Decode(event.Key{}, trust.Operator, m.Data)
	change, _ := e.Data.(event.RosterChanged) // the operator writes nothing else
	return change, err
}
