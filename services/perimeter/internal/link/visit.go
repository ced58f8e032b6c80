package link

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// killPatience is how long a guest has to end a visit that is withdrawn. It waits a second before it kills.
const killPatience = 3 * time.Second

// Interrupted is the error of a visit whose box ended.
func Interrupted() *problem.Problem {
	return problem.Failed(visit.Interrupted, "the box ended before the command did").Fix("Look at how the run ended, and at what the command had done by then.")
}

// visitor is one visit. Its caller never touches the lane, so that a guest which stops reading cannot hold it.
type visitor struct {
	box.Visit
	program wire.Program
	thawed  func(context.Context) error
	ctx     context.Context
	fail    context.CancelCauseFunc

	// ready and wanted each take the guest's word of that name.
	ready, wanted chan struct{}
	output        chan wire.Chunk
	over          chan wire.Message
}

// Visit is box.Box's, for a program that has v's command in it. Once the
// visit's process exists, and before it runs, Visit waits for thawed if that is set.
func (l *Link) Visit(ctx context.Context, program wire.Program, v box.Visit, thawed func(context.Context) error) (box.End, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if l.alive.Err() != nil {
		return box.End{}, Interrupted()
	}
	defer context.AfterFunc(l.alive, func() { fail(Interrupted()) })()
	s := &visitor{
		Visit: v, program: program, thawed: thawed, ctx: ctx, fail: fail,
		ready: make(chan struct{}, 1), wanted: make(chan struct{}, 1), output: make(chan wire.Chunk), over: make(chan wire.Message, 1),
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		l.serveVisit(s)
	}()
	for {
		select {
		case <-ctx.Done():
			// So that nothing of the visit acts after its end is on the record.
			select {
			case <-served:
			case <-l.alive.Done():
			case <-time.After(killPatience):
			}
			return box.End{}, context.Cause(ctx)
		case chunk := <-s.output:
			s.deliver(chunk)
		case last := <-s.over:
			if ctx.Err() != nil {
				return box.End{}, context.Cause(ctx)
			}
			return visitEnd(program, last)
		}
	}
}

func (s *visitor) deliver(chunk wire.Chunk) {
	to := s.Out
	if chunk.Kind == wire.Err {
		to = s.Err
	}
	if to == nil || s.ctx.Err() != nil {
		return
	}
	if _, err := to.Write(chunk.Data); err != nil {
		s.fail(fmt.Errorf("passing on the command's output: %w", err))
	}
}

func visitEnd(program wire.Program, last wire.Message) (box.End, error) {
	switch last.Type {
	case wire.Exited:
		return box.End{Kind: box.Exited, Status: int(last.Status)}, nil
	case wire.NotStarted:
		return notStarted(program, last), nil
	default:
		return box.End{}, problem.Failed(box.ReasonSetupFailed, "the box could not start the command: %s", Quote(last.Error)).
			Fix("Try again when some of the box's processes have ended.")
	}
}

// serveVisit outlasts a visit that is withdrawn, until the guest has done with it.
// Lanes are used again, and there are only so many, so that is all that a guest can make the host hold.
func (l *Link) serveVisit(s *visitor) {
	lane, err := l.takeVisitLane(s.ctx)
	if err == nil {
		spoken := make(chan error, 1)
		go func() { spoken <- s.speak(lane) }()
		if err = s.listen(lane); err == nil {
			err = <-spoken
		}
	}
	if err != nil {
		l.punish(err)
		s.fail(Interrupted())
		return
	}
	l.visitLanes <- lane
}

func (l *Link) takeVisitLane(ctx context.Context) (wire.Stream, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case lane := <-l.visitLanes:
		return lane, nil
	default:
	}
	select {
	case lane := <-l.visitLanes:
		return lane, nil
	case l.visitLanesOpened <- struct{}{}:
		return l.session.Open(wire.VisitLane)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// listen returns nil once the guest has said its last word of the visit.
func (s *visitor) listen(lane io.Reader) error {
	for expected := []wire.ChunkKind{wire.Ready, wire.Want, wire.Out, wire.Err, wire.Over}; ; {
		chunk, err := wire.ReadChunk(lane, expected...)
		switch {
		case err != nil:
			return err
		case chunk.Kind == wire.Ready:
			expected = expected[1:]
			s.ready <- struct{}{}
		case chunk.Kind == wire.Want:
			select {
			case s.wanted <- struct{}{}:
			default:
				return wire.Violation("a wish for input before the last was met")
			}
		case chunk.Kind == wire.Over:
			last, err := wire.Decode[wire.Message](chunk)
			if err == nil {
				s.over <- last
			}
			return err
		case len(chunk.Data) == 0:
			return wire.Violation("output of no bytes")
		default:
			select {
			case s.output <- chunk:
			case <-s.ctx.Done():
			}
		}
	}
}

// speak is the lane's only writer.
func (s *visitor) speak(lane io.Writer) error {
	err := wire.WriteJSONChunk(lane, wire.Begin, s.program)
	inputs, started := make(chan []byte), make(chan struct{})
	go s.feed(inputs, started)
	// A signal would be lost on a process that is not yet the program.
	var steering <-chan visit.Steer
	for err == nil {
		select {
		case <-s.ctx.Done():
			return wire.WriteChunk(lane, wire.Chunk{Kind: wire.Leave})
		case <-s.ready:
			if (s.thawed == nil || s.thawed(s.ctx) == nil) && s.ctx.Err() == nil {
				err = wire.WriteChunk(lane, wire.Chunk{Kind: wire.Proceed})
			}
		case <-started:
			started, steering = nil, s.Steering
		case data := <-inputs:
			err = wire.WriteChunk(lane, wire.Chunk{Kind: wire.Input, Data: data})
		case how, open := <-steering:
			if open {
				err = wire.WriteJSONChunk(lane, wire.Steer, how)
			} else {
				steering = nil
			}
		}
	}
	return err
}

// feed reads one input for each that the guest wants. The first wish says that the program has started.
func (s *visitor) feed(inputs chan<- []byte, started chan<- struct{}) {
	// Most input is short, so the buffer starts small.
	size, ended := 4<<10, s.In == nil
	for first := true; ; first = false {
		select {
		case <-s.wanted:
		case <-s.ctx.Done():
			return
		}
		if first {
			close(started)
		}
		var data []byte
		for buffer := make([]byte, size); len(data) == 0 && !ended && s.ctx.Err() == nil; {
			n, err := s.In.Read(buffer)
			// One that only wraps io.EOF is a failure.
			if data, ended = buffer[:n], err == io.EOF; err != nil && !ended {
				s.fail(fmt.Errorf("reading the command's input: %w", err))
			}
		}
		if s.ctx.Err() != nil {
			return
		}
		if len(data) == size {
			size = wire.MaxData
		}
		select {
		case inputs <- data:
		case <-s.ctx.Done():
			return
		}
		if len(data) == 0 {
			return
		}
	}
}
