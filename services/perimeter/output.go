package perimeter

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// output puts one box's stdout and stderr on the bus, signed and in order.
type output struct {
	// ctx is here because an io.Writer takes none.
	ctx            context.Context
	env            service.Env
	subject        string
	attempt        event.Attempt
	stdout, stderr *outputStream

	mu        sync.Mutex
	appender  bus.Appender
	retention retention
	signal    finder
}

type outputStream struct {
	out    *output
	stream event.Stream
	sent   *gauge
}

// printed is what the record says about a box's output.
type printed struct {
	output     event.Output
	doneSignal bool
}

// newOutput returns writers that wait for slow readers until killed ends.
func newOutput(ctx context.Context, env service.Env, run fold.Run, keep manifest.Bytes, killed context.Context) *output { //nolint:revive // two contexts
	o := &output{
		ctx: ctx, env: env, subject: run.Key.OutputSubject(), attempt: run.Attempt,
		appender:  bus.Appender{Bus: env.Bus.For(run.Key.Tenant), Stream: event.OutputStream},
		retention: retention{bus: env.Bus.For(run.Key.Tenant), key: run.Key, keep: uint64(keep), killed: killed},
	}
	if signal := run.Request.Manifest.Goal.DoneSignal; signal != nil {
		o.signal = finder{want: []byte(*signal), found: *signal == ""}
	}
	if run.Attempt > 1 {
		// Only a short cut: the appender would find its place by reading all the older output.
		last, _ := o.appender.Bus.Last(ctx, event.OutputStream, o.subject)
		o.appender.Last = last.Seq
	}
	o.stdout = &outputStream{out: o, stream: event.StreamStdout, sent: newGauge()}
	o.stderr = &outputStream{out: o, stream: event.StreamStderr, sent: newGauge()}
	return o
}

func (s *outputStream) Write(p []byte) (n int, err error) {
	o := s.out
	o.mu.Lock()
	defer o.mu.Unlock()
	for data := range slices.Chunk(p, event.MaxChunkSize) {
		chunk := event.Chunk{Attempt: o.attempt, Stream: s.stream, Offset: s.sent.bytes, Data: data}
		msg := bus.ChunkMessage(o.subject, chunk)
		msg.Header.Set(trust.Header, string(o.env.Signer.Sign(chunk.Context(o.subject), data)))
		seq, err := o.appender.Append(o.ctx, msg)
		if err != nil {
			return n, err
		}
		n += len(data)
		_, _ = s.sent.Write(data) // It never fails.
		if s.stream == event.StreamStdout {
			o.signal.feed(data)
		}
		o.retention.stored(seq, len(data))
	}
	return n, nil
}

func (o *output) summary() printed {
	o.mu.Lock()
	defer o.mu.Unlock()
	return printed{output: event.Output{Stdout: o.stdout.sent.read(), Stderr: o.stderr.sent.read()}, doneSignal: o.signal.found}
}

// finder looks for a text in a stream, also across the edges of its chunks.
type finder struct {
	want, tail []byte
	found      bool
}

func (f *finder) feed(data []byte) {
	if f.found || len(f.want) == 0 {
		return
	}
	f.tail = append(f.tail, data...)
	f.found = bytes.Contains(f.tail, f.want)
	f.tail = append(f.tail[:0], f.tail[max(len(f.tail)-len(f.want)+1, 0):]...)
}
