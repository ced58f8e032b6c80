// Package link is the perimeter's side of the wire protocol, for any rung. It
// trusts nothing that the guest sends.
package link

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// Link is the conversation with one guest. It is safe for concurrent use.
type Link struct {
	session *wire.Host
	control wire.Stream
	streams map[wire.Purpose]wire.Stream
	ports   box.Ports
	// alive ends with the guest's last word.
	alive context.Context
	// visitLanes holds those that are free, and visitLanesOpened a token for each that there is.
	visitLanes       chan wire.Stream
	visitLanesOpened chan struct{}

	sending     sync.Mutex
	terminating atomic.Bool
	// size is the newest that has not been sent.
	size          atomic.Pointer[visit.Window]
	checkpointing atomic.Bool
	draining      atomic.Bool
	// busy counts whatever may still use one of the ports, but for calls and errands, which hold calling.
	busy    sync.WaitGroup
	calling sync.RWMutex
	// breach is set if the guest broke the protocol on a lane.
	breach atomic.Pointer[problem.Problem]

	ended chan struct{}
	end   box.End
}

// Start runs program, once. It returns when the guest has tried to execute that, and closes the
// channel on an error. Ports.Network must be set if the guest has a network device, and only then.
func (l *Link) Start(ctx context.Context, program wire.Program, ports box.Ports) error {
	alive, end := context.WithCancel(context.Background())
	l.ports, l.alive = ports, alive
	keep := context.AfterFunc(ctx, l.Close)
	first, err := l.greet(program)
	switch {
	case !keep():
		err = context.Cause(ctx)
	case err != nil:
		err = l.lost(err)
	case first.Type == wire.NotStarted && len(program.Argv) > 0:
		l.end = notStarted(program, first)
		end()
		close(l.ended)
		return nil
	default:
		err = startProblem(first)
	}
	if err != nil {
		end()
		l.Close()
		return err
	}

	if len(program.Argv) > 0 {
		go feed(l.streams[wire.Stdin], ports.Stdin)
	}
	l.busy.Go(func() { l.deliver(wire.Stdout, l.streams[wire.Stdout], ports.Stdout) })
	l.busy.Go(func() { l.deliver(wire.Stderr, l.streams[wire.Stderr], ports.Stderr) })
	if ports.Network != nil {
		l.busy.Go(func() { l.carry(alive, l.streams[wire.Packets]) })
	}
	go func() {
		l.end = l.listen(alive)
		end()
		close(l.ended)
	}()
	return nil
}

func (l *Link) greet(program wire.Program) (first wire.Message, err error) {
	if l.control == nil {
		if err := l.openStreams(l.ports.Network != nil); err != nil {
			return first, err
		}
	}
	l.send(wire.Message{Type: wire.Start, Version: wire.Version, Program: &program})
	err = wire.ReadFrame(l.control, wire.MaxGuestFrame, &first)
	return first, err
}

// send can block for as long as the channel is open. Its failure is not
// reported, because the reader of the channel sees the same.
func (l *Link) send(message wire.Message) {
	l.sending.Lock()
	defer l.sending.Unlock()
	_ = wire.WriteFrame(l.control, message)
}

// listen serves the guest until it has given its last word.
func (l *Link) listen(ctx context.Context) box.End {
	for lanes, errandLanes := 0, 0; ; {
		var message wire.Message
		if err := wire.ReadFrame(l.control, wire.MaxGuestFrame, &message); err != nil {
			return died(l.lost(err))
		}
		switch message.Type {
		case wire.Exited:
			return box.End{Kind: box.Exited, Status: int(message.Status)}
		case wire.Disposed:
			return died(disposed())
		case wire.Checkpoint:
			if l.checkpointing.Swap(true) {
				return died(Broke(wire.Violation("a second checkpoint before the first was answered")))
			}
			l.busy.Go(func() { l.checkpoint(ctx) })
		case wire.OpenLane:
			if lanes++; lanes > wire.MaxLanes {
				return died(Broke(wire.Violation("more than %d lanes for calls", wire.MaxLanes)))
			}
			go l.serveLane(ctx)
		case wire.OpenErrandLane:
			if errandLanes++; errandLanes > wire.MaxErrands {
				return died(Broke(wire.Violation("more than %d lanes for errands", wire.MaxErrands)))
			}
			go l.serveErrands(ctx)
		default:
			return died(Broke(wire.Violation("a message of type %.40q", message.Type)))
		}
	}
}

func (l *Link) checkpoint(ctx context.Context) {
	err := errors.New("this box takes no checkpoints")
	if l.ports.Checkpoint != nil {
		err = l.ports.Checkpoint(ctx)
	}
	answer := wire.Message{Type: wire.Checkpointed}
	if err != nil {
		answer.Error = "nothing was saved: " + printable.Clip(err.Error(), maxText)
	}
	// The guest may ask again as soon as it has the answer. Taking the lock
	// first keeps one that never reads from piling up answers.
	l.sending.Lock()
	defer l.sending.Unlock()
	l.checkpointing.Store(false)
	_ = wire.WriteFrame(l.control, answer)
}

// carry lends the packets to the gateway. Their end has the guest remove its device.
func (l *Link) carry(ctx context.Context, packets wire.Stream) {
	defer context.AfterFunc(ctx, func() { wire.StopWaiting(packets) })()
	l.ports.Network(ctx, packets)
	wire.StopWaiting(packets)
	go packets.Close() // It waits for a guest that does not read.
}

func feed(stream wire.Stream, input io.Reader) {
	if input != nil {
		_, _ = io.Copy(stream, input) // An input that fails has ended, as far as the program can tell.
	}
	stream.Close()
}

// deliver copies one output. If its reader fails, the program sees a broken pipe.
func (l *Link) deliver(purpose wire.Purpose, stream io.Reader, to io.Writer) {
	if to == nil {
		to = io.Discard
	}
	// Most programs say little, so the buffer starts small.
	buffer := make([]byte, 16<<10)
	// An honest guest has at most one window left to deliver once it has ended.
	for late := 0; late <= 2*wire.Window; {
		n, err := stream.Read(buffer)
		if err != nil {
			return
		}
		if l.draining.Load() {
			late += n
		}
		if n == 0 {
			continue
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			to = io.Discard
			go l.send(wire.Message{Type: wire.CloseOutput, Stream: purpose})
		}
		if n == len(buffer) && n < wire.Window {
			buffer = make([]byte, wire.Window)
		}
	}
}

// Terminate asks the guest to send SIGTERM to the program, and does not wait.
func (l *Link) Terminate() {
	if !l.terminating.Swap(true) {
		go func() {
			l.send(wire.Message{Type: wire.Terminate})
			l.terminating.Store(false)
		}()
	}
}

// Halt asks the guest to kill every process and to start no other, and does not wait. It is called once.
func (l *Link) Halt() { go l.send(wire.Message{Type: wire.Halt}) }

// Resize does not wait either. A guest that is slow to read gets only the newest size.
func (l *Link) Resize(size visit.Window) {
	if l.size.Swap(&size) != nil {
		return
	}
	go func() {
		l.sending.Lock()
		defer l.sending.Unlock()
		_ = wire.WriteFrame(l.control, wire.Message{Type: wire.Resize, Window: l.size.Swap(nil)}) // As in send.
	}()
}

// Ended is closed once the guest has given its last word, or lost the right to.
func (l *Link) Ended() <-chan struct{} { return l.ended }

// End is the guest's last word. Ended must be closed.
func (l *Link) End() box.End { return l.end }

// Drain is Close for a channel that is still needed: it ends the conversation,
// and delivers only the output that has arrived.
func (l *Link) Drain() {
	l.draining.Store(true)
	for _, stream := range l.streams {
		wire.StopWaiting(stream)
	}
}

// Close closes the channel. Output that has arrived is still delivered.
func (l *Link) Close() { _ = l.session.Close() }

// Wait returns the guest's last word, once nothing will use the ports again.
// The channel must have been closed, by either side, or drained.
func (l *Link) Wait() box.End {
	<-l.ended
	l.busy.Wait()
	l.calling.Lock()
	defer l.calling.Unlock()
	return l.end
}
