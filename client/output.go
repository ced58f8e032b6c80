package client

import (
	"context"
	"fmt"
	"io"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// output reads a run's output, and notices what is missing from it.
type output struct {
	run   *Run
	w     Watcher
	query bus.Query
	// read is the offset that each stream has reached.
	read map[source]uint64
	// recorded is the length that the chain gives each stream. It belongs to
	// the goroutine that reads the chain.
	recorded map[source]uint64
}

type source struct {
	attempt event.Attempt
	stream  event.Stream
}

func (r *Run) newOutput(w Watcher) *output {
	r.position.Store(0)
	return &output{
		run: r, w: w, read: map[source]uint64{}, recorded: map[source]uint64{},
		query: bus.Query{Stream: event.OutputStream, Subjects: []string{r.key.OutputSubject()}},
	}
}

func (o *output) wanted() bool { return o.w.Stdout != nil || o.w.Stderr != nil }

func (o *output) note(data event.Data) {
	record := func(attempt event.Attempt, printed event.Output) {
		o.recorded[source{attempt, event.StreamStdout}] = printed.Stdout.Bytes
		o.recorded[source{attempt, event.StreamStderr}] = printed.Stderr.Bytes
	}
	switch data := data.(type) {
	case event.BoxExited:
		record(data.Attempt, data.Output)
	case event.BoxDied:
		record(data.Attempt, data.Output)
	}
}

// follow writes output as it comes. stop waits for a Write in progress.
func (o *output) follow(ctx context.Context, fail context.CancelCauseFunc) (stop func()) {
	if !o.wanted() {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		// A failed Write counts even if it comes while we are stopping.
		_ = o.run.c.bus.Follow(ctx, o.query, func(m bus.Message) error {
			err := o.write(m)
			if err != nil {
				fail(err)
			}
			return err
		})
	}()
	return func() {
		cancel()
		<-done
	}
}

// finish writes what is left, and reports what the chain promises and the bus lacks.
func (o *output) finish(ctx context.Context) error {
	if !o.wanted() {
		return nil
	}
	b := o.run.c.bus
	err := func() error {
		last, err := b.Last(ctx, o.query.Stream, o.query.Subjects[0])
		if err != nil || last.Seq <= o.query.After {
			return err
		}
		return b.Scan(ctx, o.query, o.write)
	}()
	if err != nil {
		return err
	}
	for from, length := range o.recorded {
		o.skipTo(from, length)
	}
	return nil
}

func (o *output) write(m bus.Message) error {
	defer o.run.position.Store(m.Seq)
	o.query.After = m.Seq
	chunk, err := m.Output(o.run.c.keys)
	from := source{chunk.Attempt, chunk.Stream}
	if err != nil || chunk.Offset < o.read[from] {
		return nil // foreign, or published again
	}
	o.skipTo(from, chunk.Offset)
	o.read[from] += uint64(len(chunk.Data))
	to := map[event.Stream]io.Writer{event.StreamStdout: o.w.Stdout, event.StreamStderr: o.w.Stderr}[chunk.Stream]
	if to == nil {
		return nil
	}
	if _, err := to.Write(chunk.Data); err != nil {
		return fmt.Errorf("writing the program's %s: %w", chunk.Stream, err)
	}
	return nil
}

func (o *output) skipTo(from source, offset uint64) {
	if offset <= o.read[from] {
		return
	}
	if o.w.Gap != nil {
		o.w.Gap(from.stream, offset-o.read[from])
	}
	o.read[from] = offset
}
