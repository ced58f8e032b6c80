package pid1

import (
	"sync"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// visitor is the host's side of one visit, as the guest sees it.
type visitor struct {
	lane    wire.Stream
	proceed chan struct{}
	// inbox has room for the one Input that was asked for.
	inbox chan []byte
	// left is closed once the host has said its last word.
	left chan struct{}

	sending sync.Mutex
	over    bool
}

// serveVisits serves one lane, until the host is gone.
func (p *program) serveVisits(lane wire.Stream) {
	for {
		begin, err := wire.ReadChunk(lane, wire.Begin)
		if err != nil {
			return
		}
		program, err := wire.Decode[wire.Program](begin)
		if err != nil {
			return
		}
		p.update(func() { p.visits++ })
		v := &visitor{lane: lane, proceed: make(chan struct{}, 1), inbox: make(chan []byte, 1), left: make(chan struct{})}
		last := p.visit(v, program)
		if p.reaper.isClosed() {
			return // The box's end is the visit's, and its status would mislead.
		}
		v.finish(last)
		<-v.left
		p.update(func() { p.visits-- })
	}
}

func (p *program) visit(v *visitor, program wire.Program) wire.Message {
	j, err := p.newJob(program, outlet{v, wire.Out}, outlet{v, wire.Err}, false)
	go v.listen(j)
	if err != nil {
		return startFailure(err)
	}
	defer j.flush()
	// A program that is withdrawn must be dead before its input can end.
	defer j.release()
	defer j.launcher.Dismiss()
	v.send(wire.Chunk{Kind: wire.Ready})
	ended := make(chan wire.Message, 1)
	select {
	case <-v.proceed:
		go func() { ended <- v.run(j) }()
	case <-v.left:
		j.steer(visit.Steer{Signal: visit.Kill})
	}
	select {
	case last := <-ended:
		return last
	case <-v.left:
		j.hangUp()
		return wire.Message{Type: wire.Failed}
	}
}

func (v *visitor) run(j *job) wire.Message {
	if err := j.run(); err != nil {
		return startFailure(err)
	}
	go v.feed(j)
	return wire.Message{Type: wire.Exited, Status: <-j.exited}
}

// listen never waits for the program. Without a job, the host has nothing to say but Leave.
func (v *visitor) listen(j *job) {
	defer close(v.left)
	for {
		switch chunk, err := wire.ReadChunk(v.lane, wire.Proceed, wire.Input, wire.Steer, wire.Leave); {
		case err != nil || chunk.Kind == wire.Leave:
			return
		case chunk.Kind == wire.Proceed:
			v.proceed <- struct{}{}
		case chunk.Kind == wire.Input:
			v.inbox <- chunk.Data
		default:
			if how, err := wire.Decode[visit.Steer](chunk); err == nil {
				j.steer(how)
			}
		}
	}
}

// feed asks for the next input while the program reads the last.
func (v *visitor) feed(j *job) {
	v.send(wire.Chunk{Kind: wire.Want})
	for {
		select {
		case <-v.left:
			return
		case data := <-v.inbox:
			if len(data) == 0 {
				j.input.Close()
				return
			}
			v.send(wire.Chunk{Kind: wire.Want})
			if _, err := j.input.Write(data); err != nil {
				return // A program need not read its input.
			}
		}
	}
}

// send drops what nobody would read.
func (v *visitor) send(chunk wire.Chunk) {
	v.sending.Lock()
	defer v.sending.Unlock()
	select {
	case <-v.left:
	default:
		if !v.over {
			_ = wire.WriteChunk(v.lane, chunk) // Without a host there is nobody to tell.
		}
	}
}

func (v *visitor) finish(last wire.Message) {
	v.sending.Lock()
	defer v.sending.Unlock()
	v.over = true
	_ = wire.WriteJSONChunk(v.lane, wire.Over, last) // Without a host there is nobody to tell.
}

// outlet is the stdout or the stderr of a visit. It takes wire.MaxData at most.
type outlet struct {
	visitor *visitor
	kind    wire.ChunkKind
}

func (o outlet) Write(p []byte) (int, error) {
	o.visitor.send(wire.Chunk{Kind: o.kind, Data: p})
	return len(p), nil
}
