package gateway

import (
	"context"
	"sync"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/commands"
)

// maxKeys is how many bounded commands a run may send. Every service holds their keys.
const maxKeys = 1024

const reasonDropped problem.Reason = "dropped"

var keyText = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._:/@=+-]{0,127}$`)

// keyOf falls back on the arguments, so that a program which knows nothing of keys is safe too.
func keyOf(given string, arguments digest.Digest) (string, *refusal) {
	if given == "" {
		return arguments.String(), nil
	}
	if !keyText().MatchString(given) {
		return "", refuseFor(problem.Invalid("bad_idempotency_key", "%.40q is not an idempotency key", given).
			Fix("use up to 128 letters, digits and . _ : / @ = + -, with a letter or digit first"))
	}
	return given, nil
}

// keyLedger knows which bounded commands a run has sent, in any of its boxes.
type keyLedger struct {
	mu   sync.Mutex
	sent map[sendingID]*sending
}

type sendingID struct{ command, key string }

type sending struct {
	arguments digest.Digest
	// result is set before over is closed.
	result event.Result
	over   chan struct{}
}

func newKeyLedger(earlier fold.Sent) *keyLedger {
	l := &keyLedger{sent: map[sendingID]*sending{}}
	for _, e := range earlier {
		s := &sending{arguments: e.Effect.Arguments, over: make(chan struct{})}
		close(s.over)
		if e.Result != nil {
			s.result = *e.Result
		}
		if !neverRan(&s.result) {
			l.sent[sendingID{e.Effect.Target, e.Effect.Key}] = s
		}
	}
	return l
}

func neverRan(result *event.Result) bool {
	return result == nil || result.Problem != nil && (result.Problem.Reason == reasonDropped || result.Problem.Reason == commands.ReasonNotStarted)
}

// claim returns the result of an earlier call with effect's key, waiting for
// it if need be. If there was none, the caller must send it and then call record.
func (l *keyLedger) claim(ctx context.Context, effect event.Effect) (earlier *event.Result, record func(*event.Result), err error) {
	id := sendingID{effect.Target, effect.Key}
	for {
		s, own := l.enter(id, effect.Arguments)
		switch {
		case s == nil:
			return nil, nil, refuse(ReasonTooMany, "the run has sent %d bounded commands, which is the limit", maxKeys).fix("go on in a new run, with --from")
		case own:
			return nil, func(result *event.Result) { l.leave(id, s, result) }, nil
		case s.arguments != effect.Arguments:
			return nil, nil, refuse(ReasonKeyReused, "the key %q was used for %s with other arguments", effect.Key, effect.Target).fix("use another --key")
		}
		select {
		case <-s.over:
			if !neverRan(&s.result) {
				return &s.result, nil, nil
			}
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
	}
}

func (l *keyLedger) enter(id sendingID, arguments digest.Digest) (s *sending, own bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sent[id] == nil && len(l.sent) < maxKeys {
		l.sent[id], own = &sending{arguments: arguments, over: make(chan struct{})}, true
	}
	return l.sent[id], own
}

func (l *keyLedger) leave(id sendingID, s *sending, result *event.Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if neverRan(result) {
		delete(l.sent, id)
		result = &event.Result{Problem: &problem.Problem{Reason: reasonDropped}}
	}
	s.result = *result
	close(s.over)
}
