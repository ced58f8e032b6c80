package service

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

const (
	pause = 100 * time.Millisecond
	// cursorEvery bounds how many messages a restart reads again.
	cursorEvery = 512
	// batch is how many waiting messages are folded before a decision, whose cost grows with the open runs.
	batch = 64
)

// Loop runs one service.
type Loop struct {
	// Decide and Record are the service. Either may be nil.
	Decide Decider
	Record Recorder
	// Commit, if set, is called when Record has been shown the messages that were waiting.
	// It returns once they are recorded for good, and no cursor passes them before. An error ends the loop.
	Commit func(context.Context) error

	env   Env
	table table
	poke  chan struct{}
	syncs chan syncRequest

	applied, saved uint64
	// horizon is the sequence that must be folded before the next decision.
	horizon   uint64
	waiting   []chan struct{}
	submitted map[event.Key]bool
}

type syncRequest struct {
	seq  uint64
	done chan struct{}
}

// NewLoop returns a loop that is not yet running.
func NewLoop(env Env) *Loop {
	return &Loop{
		env: env, table: table{env: env, byKey: map[event.Key]*tracked{}},
		poke: make(chan struct{}, 1), syncs: make(chan syncRequest),
	}
}

// Poke asks for a decision, because something beside the runs has changed.
// It is safe to call from any goroutine.
func (l *Loop) Poke() {
	select {
	case l.poke <- struct{}{}:
	default:
	}
}

// Sync returns once the service has decided on all that is in the stream now.
// It is safe to call from any goroutine but the Decider's.
func (l *Loop) Sync(ctx context.Context) error {
	end, err := l.end(ctx)
	if err != nil {
		return err
	}
	request := syncRequest{seq: end, done: make(chan struct{})}
	select {
	case l.syncs <- request:
	case <-ctx.Done():
	}
	select {
	case <-request.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *Loop) end(ctx context.Context) (seq uint64, err error) {
	err = bus.Retry(ctx, func() error {
		last, err := l.env.Bus.Last(ctx, event.RunsStream, ">")
		seq = last.Seq
		return err
	})
	return seq, err
}

// Run serves until ctx ends, and then returns nil.
func (l *Loop) Run(ctx context.Context) error {
	err := l.run(ctx)
	if ctx.Err() == nil {
		return err
	}
	return nil
}

func (l *Loop) run(ctx context.Context) error {
	if err := l.restore(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	messages := l.follow(ctx, cancel)
	wake := time.NewTimer(0)
	defer wake.Stop()
	for {
		select {
		case m := <-messages:
			if err := l.handleAll(ctx, m, messages); err != nil {
				return err
			}
		case request := <-l.syncs:
			l.horizon, l.waiting = max(l.horizon, request.seq), append(l.waiting, request.done)
		case <-l.poke:
		case <-wake.C:
		case <-ctx.Done():
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			l.saveCursor(last)
			cancel()
			return context.Cause(ctx)
		}
		if l.applied < l.horizon {
			continue
		}
		if at := l.decide(ctx); !at.IsZero() {
			// Timers stand still while a laptop sleeps; deadlines do not.
			wake.Reset(min(time.Until(at), 5*time.Second))
		}
		if l.env.Meter != nil {
			l.env.Meter.Decided(l.table.open)
		}
		l.env.Settled(len(l.table.open))
		for _, done := range l.waiting {
			close(done)
		}
		l.waiting = nil
	}
}

func (l *Loop) follow(ctx context.Context, fail context.CancelCauseFunc) <-chan bus.Message {
	messages := make(chan bus.Message, batch)
	query := bus.Query{Stream: event.RunsStream, After: l.applied}
	go func() {
		fail(l.env.Bus.Follow(ctx, query, func(m bus.Message) error {
			select {
			case messages <- m:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}))
	}()
	return messages
}

// handleAll takes m, and the messages that are waiting behind it.
func (l *Loop) handleAll(ctx context.Context, m bus.Message, messages <-chan bus.Message) error {
	err := l.handle(ctx, m)
	for waiting := len(messages); waiting > 0 && err == nil; waiting-- {
		err = l.handle(ctx, <-messages)
	}
	if err == nil && l.Commit != nil {
		err = l.Commit(ctx)
	}
	if err == nil && l.applied-l.saved >= cursorEvery {
		l.saveCursor(ctx)
	}
	return err
}

func (l *Loop) handle(ctx context.Context, m bus.Message) error {
	folded, err := l.table.fold(ctx, m)
	if err == nil && l.Record != nil {
		err = l.Record(ctx, folded)
	}
	if err != nil {
		return err
	}
	if l.env.Meter != nil {
		l.env.Meter.Folded(folded)
	}
	l.applied = m.Seq
	return nil
}
