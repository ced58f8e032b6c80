package door

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// stay is the perimeter's side of one visit. It holds a batch of each stream, and so slows whichever side is ahead.
type stay struct {
	order visit.Order
	// attended ends when the client has left, and ctx also when the box has ended.
	attended, ctx context.Context
	dismiss       context.CancelFunc
	cancel        context.CancelCauseFunc
	steering      chan visit.Steer

	starting sync.Once
	done     chan struct{}

	mu sync.Mutex
	// changed is closed and replaced at every change of what follows.
	changed        chan struct{}
	stdout, stderr []byte
	// last is the answer that holds batch number batches, kept until the client asks for the next.
	last    []byte
	batches uint64
	end     *End

	input      []byte
	received   uint64
	inputEnded bool
}

func newStay(open context.Context, order visit.Order) *stay {
	s := &stay{order: order, steering: make(chan visit.Steer), done: make(chan struct{}), changed: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancelCause(open)
	s.attended, s.dismiss = context.WithCancel(context.Background())
	context.AfterFunc(s.ctx, func() { time.AfterFunc(2*linger, s.dismiss) })
	return s
}

func (s *stay) start(serving *sync.WaitGroup, host Host) {
	s.starting.Do(func() {
		if s.ctx.Err() != nil {
			s.finish(End{Problem: problem.From(context.Cause(s.ctx))})
			return
		}
		serving.Go(func() {
			ctx, stop := context.WithCancel(s.ctx)
			defer stop()
			if limit := s.order.Timeout; limit > 0 {
				late := problem.Failed(visit.TimedOut, "it was ended after its time-out of %s", limit).Fix("give it longer, or start it in the background")
				ctx, stop = context.WithTimeoutCause(ctx, limit, late)
				defer stop()
			}
			streams := Streams{Out: outlet{ctx, s, &s.stdout}, Err: outlet{ctx, s, &s.stderr}, Steering: s.steering}
			if s.order.Input {
				streams.In = inlet{ctx, s}
			}
			s.finish(host.Serve(ctx, s.order, streams))
		})
	})
}

func (s *stay) finish(end End) {
	s.when(context.Background(), func() bool {
		s.end = &end
		return true
	})
	close(s.done)
}

// over is closed once the visit has ended. It is for one that was left, and keeps that from starting.
func (s *stay) over() <-chan struct{} {
	s.starting.Do(func() { s.finish(End{Problem: problem.From(context.Cause(s.ctx))}) })
	return s.done
}

func (s *stay) leave(why *problem.Problem) {
	s.cancel(why)
	s.dismiss()
}

// when calls try under the lock, again after every change, until it returns true or ctx ends.
func (s *stay) when(ctx context.Context, try func() bool) bool {
	for {
		s.mu.Lock()
		done, changed := try(), s.changed
		if done {
			close(s.changed)
			s.changed = make(chan struct{})
		}
		s.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// soon is when, for as long as a request may be held.
func (s *stay) soon(try func() bool) bool {
	ctx, cancel := context.WithTimeout(s.attended, hold)
	defer cancel()
	return s.when(ctx, try)
}

func (s *stay) read(had uint64) (body []byte) {
	ready := s.soon(func() bool {
		if had == s.batches && (len(s.stdout)+len(s.stderr) > 0 || s.end != nil) {
			s.last = encode(answer{Stdout: len(s.stdout), End: s.end}, s.stdout, s.stderr)
			s.stdout, s.stderr = s.stdout[:0], s.stderr[:0]
			s.batches++
		}
		body = s.last
		return had+1 == s.batches
	})
	if !ready {
		return encode(answer{Later: true})
	}
	return body
}

// write reports whether the bytes are taken, now or earlier.
func (s *stay) write(offset uint64, data []byte) bool {
	return s.soon(func() bool {
		switch {
		case offset < s.received || s.inputEnded:
		case offset > s.received || len(s.input) > 0:
			return false
		default:
			s.input, s.inputEnded = data, len(data) == 0
			s.received += uint64(len(data))
		}
		return true
	})
}

func (s *stay) steer(steer visit.Steer) {
	select {
	case s.steering <- steer:
	case <-s.done:
	case <-time.After(hold):
	}
}

// outlet is a visit's stdout or stderr.
type outlet struct {
	ctx     context.Context
	stay    *stay
	waiting *[]byte
}

func (o outlet) Write(p []byte) (written int, err error) {
	for written < len(p) {
		if !o.stay.when(o.ctx, func() bool {
			n := min(len(p)-written, batchSize-len(*o.waiting))
			*o.waiting, written = append(*o.waiting, p[written:written+n]...), written+n
			return n > 0
		}) {
			return written, context.Cause(o.ctx)
		}
	}
	return written, nil
}

// inlet is a visit's stdin. It gives io.EOF only at the true end, so that an input which was cut short cannot pass for a whole one.
type inlet struct {
	ctx  context.Context
	stay *stay
}

func (i inlet) Read(p []byte) (n int, err error) {
	s := i.stay
	if !s.when(i.ctx, func() bool {
		if n = copy(p, s.input); s.inputEnded {
			err = io.EOF
		}
		s.input = s.input[n:]
		return n > 0 || err != nil || len(p) == 0
	}) {
		return 0, context.Cause(i.ctx)
	}
	return n, err
}
