package service_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// checker is a loop that admits every run, and remembers what it was shown.
type checker struct {
	*service.Loop
	stop func()

	mu   sync.Mutex
	seen []service.Folded
	open int
}

func startChecker(t *testing.T, b *bus.Bus) *checker { return start(t, b, trust.Checker) }

// start runs a loop that decides nothing unless it is the checker's.
func start(t *testing.T, b *bus.Bus, as trust.Service) *checker {
	c := &checker{Loop: service.NewLoop(bustest.Env(b, as))}
	c.Decide = func(open []*fold.Run, _ time.Time) (plan service.Plan) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.open = len(open)
		for _, run := range open {
			if run.Phase == fold.Requested && as == trust.Checker {
				plan.Add(run.Key, runtest.Next(*run))
			}
		}
		return plan
	}
	c.Record = func(_ context.Context, f service.Folded) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.seen = append(c.seen, f)
		return nil
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := c.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	c.stop = func() { cancel(); running.Wait() }
	t.Cleanup(c.stop)
	return c
}

// settle returns once the loop has also folded what it decided.
func (c *checker) settle(t *testing.T) (seen []service.Folded, open int) {
	t.Helper()
	for range 3 {
		if err := c.Sync(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seen, c.open
}

func request(t *testing.T, b *bus.Bus, id event.RunID) event.Key {
	key := event.Key{Tenant: event.LocalTenant, Run: id}
	bustest.Publish(t, b, bustest.Message(t, key, runtest.Request(manifest.Default())))
	return key
}

func end(t *testing.T, b *bus.Bus, key event.Key) {
	bustest.Publish(t, b, bustest.Message(t, key, event.RunEnded{Attempt: 1, Outcome: event.Stopped}))
}

func TestReplicasDecideOnce(t *testing.T) {
	b := bustest.Start(t)
	replicas := []*checker{startChecker(t, b), startChecker(t, b), startChecker(t, b)}
	const runs = 30
	for range runs {
		request(t, b, event.NewRunID())
	}
	for _, c := range replicas {
		c.settle(t)
	}
	if got := len(bustest.All(t, b, event.RunsStream, event.LocalTenant.Every().EventSubject(trust.Checker))); got != runs {
		t.Fatalf("%d verdicts on %d runs", got, runs)
	}
}

func TestJunkNeitherStallsNorBloatsARun(t *testing.T) {
	b := bustest.Start(t)
	key := event.Key{Tenant: event.LocalTenant, Run: "r"}
	junk := func(subject string) { bustest.Publish(t, b, &nats.Msg{Subject: subject, Data: []byte("junk")}) }
	junk(key.EventSubject(trust.Checker))
	junk(key.RequestSubject())
	request(t, b, key.Run)
	c := startChecker(t, b)
	c.settle(t)
	for range service.MaxNoise + 5 {
		junk(key.EventSubject(trust.Supervisor))
	}
	end(t, b, key)
	request(t, b, key.Run)
	seen, open := c.settle(t)
	var accepted, chained int
	for _, f := range seen {
		if f.Verdict == event.Accepted {
			accepted++
		}
		if f.InChain {
			chained++
		}
	}
	if accepted != 3 || chained != 3+service.MaxNoise || open != 0 {
		t.Fatalf("%d accepted, %d chained, %d open", accepted, chained, open)
	}
}

func TestARestartReadsOnlyTheOpenRuns(t *testing.T) {
	b := bustest.Start(t)
	c, auditor := startChecker(t, b), start(t, b, trust.Auditor)
	open := request(t, b, "open")
	for range 10 {
		end(t, b, request(t, b, event.NewRunID()))
	}
	c.settle(t)
	c.stop()
	auditor.settle(t)
	auditor.stop()

	c = startChecker(t, b)
	if seen, runs := c.settle(t); len(seen) != 0 || runs != 1 {
		t.Fatalf("read %d messages again, and has %d runs open", len(seen), runs)
	}
	if got := len(bustest.All(t, b, event.RunsStream, open.EventSubject(trust.Checker))); got != 1 {
		t.Fatalf("the open run has %d verdicts", got)
	}
}

func TestAForgedCursorSkipsNothing(t *testing.T) {
	b := bustest.Start(t)
	request(t, b, "r")
	bustest.Publish(t, b, bus.Signed(runtest.Signer(trust.Resolver), bus.State.Subject("cursor.auditor"), []byte(`{"version":1,"seq":1}`)))
	if _, open := startChecker(t, b).settle(t); open != 1 {
		t.Fatalf("%d runs are open", open)
	}
}

func TestARequestSteeredInFromAnotherStreamOpensNoRun(t *testing.T) {
	b := bustest.Start(t)
	key := event.Key{Tenant: event.LocalTenant, Run: "r"}
	smuggled := bustest.Message(t, key, runtest.Request(manifest.Default()))
	smuggled.Subject = key.InputSubject()
	bustest.Publish(t, b, smuggled)
	if _, err := b.JS.CreateConsumer(t.Context(), event.InputStream, jetstream.ConsumerConfig{Durable: "c"}); err != nil {
		t.Fatal(err)
	}
	if err := b.Conn.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+event.InputStream+".c", key.RequestSubject(), nil); err != nil {
		t.Fatal(err)
	}
	bustest.Eventually(t, "it is in the stream of runs", func() bool {
		last, _ := b.Last(t.Context(), event.RunsStream, ">")
		return last.Subject == key.InputSubject()
	})
	if seen, open := startChecker(t, b).settle(t); open != 0 || seen[0].Verdict != event.Rejected {
		t.Fatalf("%d runs are open after %+v", open, seen)
	}
}
