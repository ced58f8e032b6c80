package bench

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// stall is how long a load may go without a run ending before it has failed.
const stall = 10 * time.Minute

// measured is what a number of runs took, from the first request to the last seal.
type measured struct {
	runs, events int
	wall, cpu    time.Duration
	// delays are from each request to its box.starting, by the bus's clock, shortest first.
	delays []time.Duration
	// lag is the longest that a message waited for the auditor to chain it.
	lag time.Duration
}

func (m measured) perSecond() float64 { return float64(m.runs) / m.wall.Seconds() }

func (m measured) delayMillis(quantile float64) float64 {
	return m.delays[int(quantile*float64(len(m.delays)-1))].Seconds() * 1000
}

func (p *plane) cpu() time.Duration {
	var usage syscall.Rusage
	p.must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func (p *plane) end(stream string) uint64 {
	state, err := p.client.State(p.t.Context(), stream, "")
	p.must(err)
	return state.LastSeq
}

// load submits runs, with at most inFlight of them unsealed at a time.
func (p *plane) load(runs, inFlight int) measured {
	ctx, cancel := context.WithCancel(p.t.Context())
	defer cancel()
	from, sealed := p.end(event.RunsStream), make(chan struct{}, runs)
	seals := bus.Query{Stream: event.AuditStream, After: p.end(event.AuditStream), HeadersOnly: true}
	go func() {
		_ = p.client.Follow(ctx, seals, func(m bus.Message) error { // if it fails, the load stalls
			if m.Header.Get(event.TypeHeader) == string(event.TypeOf(event.Seal{})) {
				sealed <- struct{}{}
			}
			return nil
		})
	}()
	m := manifest.Default()
	m.Rung = manifest.RungProcess
	began, cpu := time.Now(), p.cpu()
	for sent, ended := 0, 0; ended < runs; ended++ {
		for ; sent < min(runs, ended+inFlight); sent++ {
			p.submitted++
			msg, err := bus.ClientEvent(event.About{Key: event.Key{Tenant: event.LocalTenant, Run: event.RunID(fmt.Sprint("r", p.submitted))}}, runtest.Request(m))
			p.must(err)
			_, err = p.client.Publish(ctx, msg)
			p.must(err)
		}
		select {
		case <-sealed:
		case <-time.After(stall):
			p.t.Fatalf("only %d of %d runs have ended", ended, runs)
		}
	}
	result := measured{runs: runs, wall: time.Since(began), cpu: p.cpu() - cpu}
	p.review(from, &result)
	result.lag = p.auditLag(seals.After)
	return result
}

func (p *plane) auditLag(from uint64) (longest time.Duration) {
	p.must(p.client.Scan(p.t.Context(), bus.Query{Stream: event.AuditStream, Subjects: []string{event.LocalTenant.Every().AuditSubject()}, After: from}, func(m bus.Message) error {
		_, e, err := m.Open(runtest.Keyring())
		if entry, ok := e.Data.(event.Entry); ok {
			longest = max(longest, m.Time.Sub(entry.Time))
		}
		return err
	}))
	return longest
}

// review fails unless every run started one box and met its goal: a refusal would be quick too.
func (p *plane) review(from uint64, result *measured) {
	requested, met := map[event.Key]time.Time{}, 0
	p.must(p.client.Scan(p.t.Context(), bus.Query{Stream: event.RunsStream, After: from}, func(m bus.Message) error {
		key, e, err := m.Open(runtest.Keyring())
		result.events++
		switch data := e.Data.(type) {
		case event.RunRequested:
			requested[key] = m.Time
		case event.BoxStarting:
			result.delays = append(result.delays, m.Time.Sub(requested[key]))
		case event.RunEnded:
			if met++; data.Outcome != event.GoalMet {
				return fmt.Errorf("%s ended as %s: %w", key, data.Outcome, data.Problem)
			}
		}
		return err
	}))
	if met != result.runs || len(result.delays) != result.runs {
		p.t.Fatalf("of %d runs, %d started and %d met their goal", result.runs, len(result.delays), met)
	}
	slices.Sort(result.delays)
}
