package e2e

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/e2e/internal/mock"
)

// boxID is one attempt of one run.
type boxID struct {
	run     string
	attempt int
}

// ledger is a model provider that keeps its books by run, and can hold a call back.
type ledger struct {
	key string

	mu       sync.Mutex
	accounts map[string]*mock.Provider
	calls    map[boxID]int
	gate     chan struct{}
	// held are the workers whose calls wait at the gate.
	held []string
}

// askAs defines a shell function that makes one call of 2.5 cents, which waits at the gate if it is told to hold.
const askAs = `ask() {
	curl -fsS -o /dev/null -H "x-api-key: $ANTHROPIC_API_KEY" -H "x-box: $BAILEY_RUN $BAILEY_ATTEMPT ${1:-go}" https://api.anthropic.com/v1/messages \
		--json '{"model": "claude-opus-5", "max_tokens": 1000, "messages": [{"role": "user", "content": "Hello."}]}'
}
`

func newLedger() *ledger {
	return &ledger{key: madeUpKey(), accounts: map[string]*mock.Provider{}, calls: map[boxID]int{}}
}

func (l *ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	box := append(strings.Fields(r.Header.Get("X-Box")), "", "", "")
	attempt, _ := strconv.Atoi(box[1])
	l.mu.Lock()
	l.calls[boxID{box[0], attempt}]++
	if l.accounts[box[0]] == nil {
		l.accounts[box[0]] = &mock.Provider{Key: l.key, Script: func(mock.Call) mock.Reply { return mock.Reply{Text: "hello", Tokens: 1000} }}
	}
	account, gate := l.accounts[box[0]], l.gate
	hold := gate != nil && box[2] == "hold"
	if hold {
		l.held = append(l.held, workerAt(r.RemoteAddr))
	}
	l.mu.Unlock()
	if hold {
		select {
		case <-gate:
		case <-r.Context().Done():
		}
	}
	account.ServeHTTP(w, r)
}

func (l *ledger) shut() (open func()) {
	gate := make(chan struct{})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gate, l.held = gate, nil
	return sync.OnceFunc(func() { close(gate) })
}

// holding waits for so many calls at the gate, and returns their workers.
func (l *ledger) holding(t testing.TB, calls int) (workers []string) {
	t.Helper()
	eventually(t, "boxes are waiting for the provider", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		workers = l.held
		return len(workers) >= calls
	})
	return workers
}

func (l *ledger) billed(run string) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accounts[run] == nil {
		return 0
	}
	return l.accounts[run].Tally()
}

// tally is what one run's audit subject holds.
type tally struct {
	// accepted and void count events by type, without the prefix and version.
	accepted, void map[string]int
	// receipts counts the requests that each attempt was allowed.
	receipts       map[int]int
	entries, seals int
}

// tallies reads the whole audit stream as a stock client. It fails the test if
// any chain has a fork or a gap, or a run's events are not of one trace.
func (p *peer) tallies(t testing.TB) map[string]*tally {
	t.Helper()
	all, traces := map[string]*tally{}, map[string]string{}
	for _, msg := range p.everything(t, "BAILEY_AUDIT") {
		if strings.Contains(msg.Subject(), "._") {
			continue
		}
		run := msg.Subject()[strings.LastIndex(msg.Subject(), ".")+1:]
		line := parse[struct {
			Type, Traceparent string
			Data              entry
		}](t, string(msg.Data()))
		if all[run] == nil {
			all[run], traces[run] = &tally{accepted: map[string]int{}, void: map[string]int{}, receipts: map[int]int{}}, line.Traceparent
		}
		if len(line.Traceparent) != 55 || line.Traceparent[:35] != traces[run][:35] {
			t.Errorf("run %s has the traces %q and %q", run, traces[run], line.Traceparent)
		}
		if line.Type != "bailey.seal.proved.v1" {
			all[run].add(t, run, line.Data)
		}
	}
	return all
}

func (c *tally) add(t testing.TB, run string, e entry) {
	t.Helper()
	if e.Seal != "" {
		c.seals++
		return
	}
	if e.Seq != c.entries || c.seals > 0 || e.Verdict == "rejected" {
		t.Errorf("run %s has %+v after %d entries and %d seals", run, e, c.entries, c.seals)
		return
	}
	c.entries++
	kind := strings.TrimSuffix(strings.TrimPrefix(e.Event.Type, "bailey."), ".v1")
	if e.Verdict != "accepted" {
		c.void[kind]++
		return
	}
	if c.accepted[kind]++; kind != "effect.allowed" {
		return
	}
	allowed := parse[struct {
		Attempt int
		Effect  effect
	}](t, string(e.Event.Data))
	if allowed.Effect.Kind == "request" {
		c.receipts[allowed.Attempt]++
	}
}

// everything returns all that a stream's leader holds.
func (p *peer) everything(t testing.TB, name string) (all []jetstream.Msg) {
	t.Helper()
	stream, err := p.js.Stream(context.Background(), name)
	must(t, err)
	consumer, err := stream.OrderedConsumer(context.Background(), jetstream.OrderedConsumerConfig{})
	must(t, err)
	messages, err := consumer.Messages()
	must(t, err)
	defer messages.Stop()
	for range stream.CachedInfo().State.Msgs {
		msg, err := messages.Next(jetstream.NextMaxWait(hang))
		must(t, err)
		all = append(all, msg)
	}
	return all
}

// audit compares the provider's books with the chains.
func (l *ledger) audit(t testing.TB, chains map[string]*tally) (calls int) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	for box, made := range l.calls {
		if calls += made; chains[box.run] == nil || made > chains[box.run].receipts[box.attempt] {
			t.Errorf("the provider had %d calls from %+v, whose chain is %+v", made, box, chains[box.run])
		}
	}
	return calls
}
