package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/fleet"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// MaxNoise is how many void and rejected messages one run's chain takes. The
// rest are set aside, so that junk cannot bloat a chain.
const MaxNoise = 100

// tracked is an open run.
type tracked struct {
	run fold.Run
	// first is the sequence of its request.
	first uint64
	noise int
	// own is the last sequence on this service's subject, for compare-and-swap.
	own uint64
	// hold delays the next decision after one that failed or was void.
	hold time.Time
}

// table holds the open runs, and only those: its size does not grow with history.
type table struct {
	env   Env
	byKey map[event.Key]*tracked
	// open is in the order of request.
	open []*fold.Run
}

// fold applies the next message of the stream.
func (t *table) fold(ctx context.Context, m bus.Message) (Folded, error) {
	if m.Subject == event.RosterSubject {
		return t.rosterChanged(ctx, m)
	}
	// A reply subject can get a message of another stream stored here, under its own subject.
	if !strings.HasPrefix(m.Subject, "bailey.request.") && !strings.HasPrefix(m.Subject, "bailey.event.") {
		return Folded{Message: m, Verdict: event.Rejected, Reason: "its subject does not belong in the stream of runs"}, nil
	}
	key, e, invalid := m.Open(t.env.Roster)
	if t.byKey[key] == nil {
		if invalid != nil {
			return Folded{Message: m, Key: key, Verdict: event.Rejected, Reason: invalid.Error()}, nil
		}
		opens, err := t.opens(ctx, key, m, e)
		if err != nil || !opens {
			return Folded{Message: m, Key: key, Verdict: event.Void, Reason: "no open run has this id", Event: e.Data}, err
		}
		t.add(key, m.Seq)
	}
	return t.apply(t.byKey[key], m, e, invalid), nil
}

// rosterChanged fails if the service's own key is revoked here, so that it signs nothing past this point.
func (t *table) rosterChanged(ctx context.Context, m bus.Message) (Folded, error) {
	change, err := fleet.Open(m, t.env.Roster.Now().Base)
	if err != nil {
		return Folded{Message: m, Verdict: event.Rejected, Reason: err.Error()}, nil
	}
	if err := bus.Retry(ctx, func() error { return t.env.Roster.Reach(ctx, m.Seq) }); err != nil {
		return Folded{}, err
	}
	return Folded{Message: m, Verdict: event.Accepted, Event: change}, t.env.revoked(trust.Position(m.Seq))
}

func (t *table) add(key event.Key, first uint64) *tracked {
	tr := &tracked{run: fold.Run{Key: key}, first: first}
	t.byKey[key] = tr
	t.open = append(t.open, &tr.run)
	return tr
}

func (t *table) apply(tr *tracked, m bus.Message, e event.Event, invalid error) Folded {
	key := tr.run.Key
	own := m.Subject == key.EventSubject(t.env.Signer.Service())
	if own {
		tr.own = m.Seq
	}
	f := Folded{Message: m, Key: key, Verdict: event.Accepted, InChain: true, Event: e.Data, Run: &tr.run}
	var void error
	if invalid == nil {
		tr.run, void = tr.run.Apply(m.Folding(e))
	}
	if why := cmp.Or(invalid, void); why != nil {
		f.Verdict, f.Reason = event.Rejected, why.Error()
		if void != nil {
			f.Verdict = event.Void
		}
		if tr.noise++; tr.noise > MaxNoise {
			f.InChain, f.Reason = false, fmt.Sprintf("%s (and the run's chain already has %d such entries)", why, MaxNoise)
		}
		if void != nil && own {
			tr.hold = time.Now().Add(pause)
		}
	}
	if tr.run.Phase == fold.Ended {
		delete(t.byKey, key)
		t.open = slices.DeleteFunc(t.open, func(run *fold.Run) bool { return run == &tr.run })
	}
	return f
}

// opens reports whether m is the first request for its run. If an earlier one
// exists and the run is not in the table, that run has ended.
func (t *table) opens(ctx context.Context, key event.Key, m bus.Message, e event.Event) (opens bool, err error) {
	if !event.IsRequest(e.Data) {
		return false, nil
	}
	err = bus.Retry(ctx, func() error {
		first, err := t.env.Bus.First(ctx, event.RunsStream, m.Subject)
		if opens = first.Seq == m.Seq; err != nil || opens {
			return err
		}
		query := bus.Query{Stream: event.RunsStream, Subjects: []string{m.Subject}}
		var request uint64
		err = t.env.Bus.Scan(ctx, query, func(earlier bus.Message) error {
			if e, err := event.Decode(key, "", earlier.Data); err == nil && event.IsRequest(e.Data) {
				request = earlier.Seq
				return bus.ErrStop
			}
			return nil
		})
		if opens = request == m.Seq; err == nil && request == 0 {
			return bus.ErrBehind
		}
		return err
	})
	return opens, err
}

// load folds an open run's history, from its request up to a sequence.
func (t *table) load(ctx context.Context, run openRun, upTo uint64) error {
	tr := t.add(run.Key, run.First)
	query := bus.Query{
		Stream: event.RunsStream, After: run.First - 1,
		Subjects: []string{run.RequestSubject(), run.EventSubject(trust.Service("*"))},
	}
	err := bus.Retry(ctx, func() error {
		return t.env.Bus.Scan(ctx, query, func(m bus.Message) error {
			if m.Seq > upTo {
				return bus.ErrStop
			}
			query.After = m.Seq
			if key, e, invalid := m.Open(t.env.Roster); key == run.Key {
				t.apply(tr, m, e, invalid)
			}
			return nil
		})
	})
	if err == nil && !tr.run.Open() {
		return errStaleCursor
	}
	return err
}

var errStaleCursor = errors.New("the cursor does not fit the stream")
