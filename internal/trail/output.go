package trail

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Sinks are where a run's output goes. Any may be nil.
type Sinks struct {
	Stdout, Stderr io.Writer
	// Gap is told of bytes that are no longer on the bus.
	Gap func(stream event.Stream, bytes uint64)
}

// Output reads a run's output, and notices what is missing from it.
type Output struct {
	bus   *bus.Bus
	keys  trust.Verifier
	to    Sinks
	query bus.Query
	// position is the sequence up to which it has read, for bus.Attach.
	position *atomic.Uint64
	// read is the offset that each stream has reached.
	read map[source]uint64
	// recorded is the length that the chain gives each stream. It belongs to
	// the goroutine that reads the chain.
	recorded map[source]uint64
	// exited is the attempt that the chain has an exit for, if any.
	exited event.Attempt
}

type source struct {
	attempt event.Attempt
	stream  event.Stream
}

// NewOutput starts at the beginning, and keeps position up to date.
func NewOutput(b *bus.Bus, keys trust.Verifier, key event.Key, to Sinks, position *atomic.Uint64) *Output {
	position.Store(0)
	return &Output{
		bus: b, keys: keys, to: to, position: position, read: map[source]uint64{}, recorded: map[source]uint64{},
		query: bus.Query{Stream: event.OutputStream, Subjects: []string{key.OutputSubject()}},
	}
}

// Wanted reports whether the output goes anywhere.
func (o *Output) Wanted() bool { return o.to.Stdout != nil || o.to.Stderr != nil }

// Note takes each accepted event of the run's chain.
func (o *Output) Note(data event.Data) {
	record := func(attempt event.Attempt, printed event.Output) {
		o.recorded[source{attempt, event.StreamStdout}] = printed.Stdout.Bytes
		o.recorded[source{attempt, event.StreamStderr}] = printed.Stderr.Bytes
	}
	switch data := data.(type) {
	case event.BoxExited:
		o.exited = data.Attempt
		record(data.Attempt, data.Output)
	case event.BoxDied:
		record(data.Attempt, data.Output)
	}
}

// Follow writes output as it comes. stop waits for a Write in progress.
func (o *Output) Follow(ctx context.Context, fail func(error)) (stop func()) {
	if !o.Wanted() {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		// A failed Write counts even if it comes while we are stopping.
		_ = o.bus.Follow(ctx, o.query, func(m bus.Message) error {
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

// Finish writes what is left, and reports what the chain promises and the bus lacks.
func (o *Output) Finish(ctx context.Context) error {
	if !o.Wanted() || o.whole() {
		return nil
	}
	// A run can end while the stream of its output is choosing a leader. A Write is not tried again.
	var unwritten error
	err := bus.Retry(ctx, func() error {
		last, err := o.bus.Last(ctx, o.query.Stream, o.query.Subjects[0])
		if err != nil || last.Seq <= o.query.After {
			return err
		}
		return o.bus.Scan(ctx, o.query, func(m bus.Message) error {
			if unwritten = o.write(m); unwritten != nil {
				return bus.ErrStop
			}
			return nil
		})
	})
	if err = cmp.Or(unwritten, err); err != nil {
		return err
	}
	for from, length := range o.recorded {
		o.skipTo(from, length)
	}
	return nil
}

// whole reports whether the run's only box has exited, and all that it printed was read.
func (o *Output) whole() bool {
	for from, length := range o.recorded {
		if o.read[from] < length {
			return false
		}
	}
	return o.exited == 1
}

func (o *Output) write(m bus.Message) error {
	defer o.position.Store(m.Seq)
	o.query.After = m.Seq
	chunk, err := m.Output(o.keys)
	from := source{chunk.Attempt, chunk.Stream}
	if err != nil || chunk.Offset < o.read[from] {
		return nil // foreign, or published again
	}
	o.skipTo(from, chunk.Offset)
	o.read[from] += uint64(len(chunk.Data))
	to := map[event.Stream]io.Writer{event.StreamStdout: o.to.Stdout, event.StreamStderr: o.to.Stderr}[chunk.Stream]
	if to == nil {
		return nil
	}
	if _, err := to.Write(chunk.Data); err != nil {
		return fmt.Errorf("writing the program's %s: %w", chunk.Stream, err)
	}
	return nil
}

func (o *Output) skipTo(from source, offset uint64) {
	if offset <= o.read[from] {
		return
	}
	if o.to.Gap != nil {
		o.to.Gap(from.stream, offset-o.read[from])
	}
	o.read[from] = offset
}
