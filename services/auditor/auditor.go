// Package auditor chains every message of a run, with the fold's verdict on
// it, and seals the chain when the run ends. Its entries are the receipts
// without which a perimeter does nothing. Behind them it signs the heads of
// one Merkle log over all chains.
package auditor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
)

type auditor struct {
	env  service.Env
	loop *service.Loop
	// books holds the chains of open runs.
	books map[event.Key]*book
	due   []due
	// ignored counts the messages of the stream of runs that got no entry.
	ignored uint64
}

// Run serves until ctx ends. While another auditor is active it stands by, and
// takes over once that one has been silent for its period.
func Run(ctx context.Context, env service.Env, period time.Duration) error {
	office := newOffice(env, period)
	for {
		if err := office.await(ctx); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		active, end := context.WithCancelCause(ctx)
		var keeping sync.WaitGroup
		keeping.Go(func() { end(office.keep(active)) })
		err := serve(active, env)
		end(nil)
		keeping.Wait()
		if !errors.Is(context.Cause(active), errOusted) {
			office.release(ctx)
			return err
		}
	}
}

func serve(ctx context.Context, env service.Env) error {
	if err := announce(ctx, env); err != nil {
		return err
	}
	if err := introduce(ctx, env); err != nil {
		return err
	}
	if err := patrol(ctx, env); err != nil {
		return err
	}
	loop := service.NewLoop(env)
	a := &auditor{env: env, loop: loop, books: map[event.Key]*book{}}
	loop.Record, loop.Commit = a.record, a.commit
	// Were the sequencer to fail alone, no standby would take over and the log would fall silent.
	group, both := errgroup.WithContext(ctx)
	group.Go(func() error { return loop.Run(both) })
	group.Go(func() error {
		if err := sequence(both, env); both.Err() == nil {
			return fmt.Errorf("signing the log: %w", err)
		}
		return nil
	})
	return group.Wait()
}

func (a *auditor) record(ctx context.Context, f service.Folded) error {
	if f.InChain {
		b := a.books[f.Key]
		if b == nil {
			b = newBook(a.env, f.Run.About())
			a.books[f.Key] = b
		}
		a.due = append(a.due, due{book: b, entry: entryFor(f), opens: f.Verdict == event.Accepted && event.IsRequest(f.Event)})
		return nil
	}
	// A mark's answer, for one, says that all before it is chained.
	if err := a.commit(ctx); err != nil {
		return err
	}
	if change, ok := f.Event.(event.RosterChanged); ok {
		return copyKey(ctx, a.env, f.Message, change)
	}
	if tenant, ok := event.ParseMark(f.Message.Subject); ok {
		return answerMark(ctx, a.env, tenant, f.Message, a.loop.Open())
	}
	a.ignored++
	a.env.Log.Warn().Str("subject", f.Message.Stored().Subject).Uint64("seq", f.Message.Seq).
		Uint64("ignored_total", a.ignored).Msg("set a message aside")
	return a.env.Bus.SetAside(ctx, a.env.Signer, event.RunsStream, f.Message, f.Reason)
}
