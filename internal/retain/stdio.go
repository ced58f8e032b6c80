package retain

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/schemas/event"
)

// earlyInput is how long input waits for a run that has not been requested.
const earlyInput = time.Hour

// stdio is the runs that have output or input on the bus.
type stdio struct{ output, input []event.Key }

func (p Pass) listStdio(ctx context.Context) (found stdio, err error) {
	every := p.Tenant.Every()
	if found.output, err = p.list(ctx, event.OutputStream, every.OutputSubject()); err == nil {
		found.input, err = p.list(ctx, event.InputStream, every.InputSubject())
	}
	return found, err
}

func (p Pass) list(ctx context.Context, stream, filter string) (keys []event.Key, err error) {
	state, err := p.Bus.For(p.Tenant).State(ctx, stream, filter)
	for subject := range state.Subjects {
		// A name that is no run's could be a wildcard to Purge.
		if key, _, err := event.ParseSubject(subject); err == nil {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// purgeStdio takes a listing that was made before the census, and returns how many runs lost their output.
func (p Pass) purgeStdio(ctx context.Context, listed stdio, census Census) (runs int, err error) {
	awaited := map[event.RunID]bool{}
	for _, kept := range census.Kept {
		for _, child := range kept.children {
			awaited[child] = awaited[child] || kept.Open
		}
	}
	for _, key := range listed.output {
		if census.Kept[key.Run] != nil || awaited[key.Run] {
			continue
		}
		if err := p.purge(ctx, event.OutputStream, key.OutputSubject(), 0); err != nil {
			return runs, err
		}
		runs++
	}
	for _, key := range listed.input {
		if kept := census.Kept[key.Run]; kept != nil && kept.Open {
			continue
		}
		if err := p.purgeInput(ctx, key); err != nil {
			return runs, err
		}
	}
	return runs, nil
}

// purgeInput spares input that came ahead of its request.
func (p Pass) purgeInput(ctx context.Context, key event.Key) error {
	chunk, err := p.Bus.For(p.Tenant).Last(ctx, event.InputStream, key.InputSubject())
	if err != nil || chunk.Seq == 0 {
		return err
	}
	entry, err := p.Bus.Last(ctx, event.AuditStream, key.AuditSubject())
	sealed := event.Type(entry.Header.Get(event.TypeHeader)).Sealed()
	if err != nil || !sealed && time.Since(chunk.Time) < earlyInput {
		return err
	}
	return p.purge(ctx, event.InputStream, key.InputSubject(), chunk.Seq+1)
}

func (p Pass) purge(ctx context.Context, stream, subject string, below uint64) error {
	if p.DryRun {
		return nil
	}
	return p.Bus.For(p.Tenant).Purge(ctx, stream, subject, below)
}
