package perimeter

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rs/zerolog"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// errVoid means that the auditor chained an event, but not as accepted.
var errVoid = errors.New("the event is void")

// journal writes one box's events, in order and once each, and hands out
// their receipts. It is safe for concurrent use.
type journal struct {
	env   service.Env
	about event.About
	box   event.Box

	writing  sync.Mutex
	appender bus.Appender
	steps    uint64

	mu      sync.Mutex
	awaited map[digest.Digest]chan event.Entry
}

// receipt gives the chain's entry for one event, once there is one.
type receipt struct {
	entry chan event.Entry
	// stored is the event's sequence in the stream of runs.
	stored uint64
}

// openJournal watches the run's chain until ctx ends.
func (p *perimeter) openJournal(ctx context.Context, about event.About, box event.Box) *journal {
	j := &journal{
		env: p.env, about: about, box: box,
		appender: bus.Appender{Bus: p.env.Bus, Stream: event.RunsStream, Group: &p.writes}, awaited: map[digest.Digest]chan event.Entry{},
	}
	p.receipts.watch(ctx, j)
	return j
}

func (j *journal) see(m bus.Message) {
	_, e, err := m.Open(j.env.Roster)
	if entry, ok := e.Data.(event.Entry); ok && err == nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		if r := j.awaited[entry.Message.SHA256]; r != nil {
			r <- entry
			delete(j.awaited, entry.Message.SHA256)
		}
	}
}

// write returns once the event is durable on the bus.
func (j *journal) write(ctx context.Context, data event.Data) (receipt, error) {
	return j.step(ctx, func(event.Step) event.Data { return data })
}

// step is write for an event that carries its place among the box's events.
func (j *journal) step(ctx context.Context, build func(event.Step) event.Data) (receipt, error) {
	j.writing.Lock()
	defer j.writing.Unlock()
	j.steps++
	data := build(event.Step{Box: j.box, Number: j.steps})
	msg, err := bus.SignedEvent(j.env.Signer, j.about.Key.EventSubject(j.env.Signer.Service()), j.about, data)
	if err != nil {
		return receipt{}, err
	}
	r := receipt{entry: make(chan event.Entry, 1)}
	j.mu.Lock()
	j.awaited[digest.Of(msg.Data)] = r.entry
	j.mu.Unlock()
	if r.stored, err = j.appender.Append(ctx, msg); err != nil {
		return receipt{}, fmt.Errorf("recording %s: %w", event.TypeOf(data), err)
	}
	// A box decides how many steps it has, and must not fill the log with them.
	level := zerolog.InfoLevel
	switch data.(type) {
	case event.EffectAllowed, event.EffectDenied, event.BudgetCharged:
		level = zerolog.DebugLevel
	}
	j.env.Log.WithLevel(level).Stringer("run", j.about.Key).Str("type", string(event.TypeOf(data))).Msg("recorded")
	return r, nil
}

// wait returns nil once the event is in the chain, accepted.
func (r receipt) wait(ctx context.Context) error {
	select {
	case entry := <-r.entry:
		// A revoked auditor's key counts for earlier sequences, so the one that it names must be true.
		if entry.Message.Sequence != r.stored {
			return fmt.Errorf("%w: its entry names message %d, and it is message %d", errVoid, entry.Message.Sequence, r.stored)
		}
		if entry.Verdict != event.Accepted {
			return fmt.Errorf("%w: %s", errVoid, entry.Reason)
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
