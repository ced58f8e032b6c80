package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// deafened is a channel whose guest can stop reading it.
type deafened struct {
	net.Conn
	deaf   atomic.Bool
	closed chan struct{}
}

func (d *deafened) Read(p []byte) (int, error) {
	if d.deaf.Load() {
		<-d.closed
	}
	return d.Conn.Read(p)
}

// visited is an idle box whose guest serves each visit lane as a test likes.
type visited struct {
	*Link
	channel *deafened
	lanes   atomic.Int32
}

func visitGuest(t *testing.T, serve func(lane wire.Stream)) *visited {
	host, guest := net.Pipe()
	v := &visited{channel: &deafened{Conn: guest, closed: make(chan struct{})}}
	session, err := wire.NewGuest(v.channel)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for {
			switch purpose, stream, err := session.Accept(); {
			case err != nil:
				return
			case purpose == wire.Control:
				_ = wire.WriteFrame(stream, wire.Message{Type: wire.Started, Version: wire.Version})
			case purpose == wire.VisitLane:
				v.lanes.Add(1)
				go serve(stream)
			}
		}
	}()
	if v.Link, err = Open(t.Context(), host, wire.Program{}, box.Ports{}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		close(v.channel.closed)
		v.Close()
	})
	return v
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(100 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (v *visited) visit(ctx context.Context, stdio box.Stdio) (box.End, error) {
	return v.Visit(ctx, wire.Program{Argv: []wire.Raw{"program"}}, box.Visit{Stdio: stdio}, nil)
}

func visitChunk(kind wire.ChunkKind, data string) string {
	var raw strings.Builder
	_ = wire.WriteChunk(&raw, wire.Chunk{Kind: kind, Data: []byte(data)})
	return raw.String()
}

func says(words string) func(wire.Stream) {
	return func(lane wire.Stream) {
		for {
			switch chunk, err := wire.ReadChunk(lane, wire.Begin, wire.Proceed, wire.Input, wire.Leave); {
			case err != nil:
				return
			case chunk.Kind == wire.Begin:
				_, _ = io.WriteString(lane, words)
			}
		}
	}
}

func TestVisitsReuseTheirLanes(t *testing.T) {
	v := visitGuest(t, says(visitChunk(wire.Ready, "")+visitChunk(wire.Out, "x")+visitChunk(wire.Over, `{"type":"exited","status":3}`)))
	var out bytes.Buffer
	before := runtime.NumGoroutine()
	const visits = 4 * wire.MaxVisitLanes
	for range visits {
		if end, err := v.visit(t.Context(), box.Stdio{Out: &out}); err != nil || end.Status != 3 {
			t.Fatal(end, err)
		}
		until(t, "the lane to be free", func() bool { return len(v.visitLanes) == 1 })
	}
	until(t, "the visits' goroutines to end", func() bool { return runtime.NumGoroutine() < before+10 })
	if v.lanes.Load() != 1 || out.Len() != visits {
		t.Errorf("%d lanes, and %d bytes", v.lanes.Load(), out.Len())
	}
}

func TestAGuestThatBreaksAVisitDies(t *testing.T) {
	for name, words := range map[string]string{
		"a second ready":     strings.Repeat(visitChunk(wire.Ready, ""), 2),
		"many wishes":        strings.Repeat(visitChunk(wire.Want, ""), 4),
		"empty output":       visitChunk(wire.Out, ""),
		"huge output":        "o\xff\xff\xff\xff",
		"a huge end":         "x\x00\x10\x00\x00",
		"a status too large": visitChunk(wire.Over, `{"type":"exited","status":256}`),
		"a host's chunk":     visitChunk(wire.Begin, "{}"),
	} {
		t.Run(name, func(t *testing.T) {
			v := visitGuest(t, says(words))
			if _, err := v.visit(t.Context(), box.Stdio{}); !problem.Is(err, visit.Interrupted) {
				t.Fatal(err)
			}
			if end := v.Wait(); end.Kind != box.Died || end.Problem.Reason != box.ReasonProtocol {
				t.Errorf("%+v", end)
			}
		})
	}
}

func TestAGuestsAccountOfAVisitIsBoundedText(t *testing.T) {
	v := visitGuest(t, says(visitChunk(wire.Over, `{"type":"odd","error":"\u001b[2J`+strings.Repeat("x", 9000)+`"}`)))
	if _, err := v.visit(t.Context(), box.Stdio{}); err == nil || len(err.Error()) > 2*maxText || strings.ContainsRune(err.Error(), 0x1b) {
		t.Errorf("%q", err)
	}
}

func TestASilentGuestHoldsNoVisitAndOnlySoManyLanes(t *testing.T) {
	for _, deaf := range []bool{false, true} {
		v := visitGuest(t, func(lane wire.Stream) { _, _ = io.WriteString(lane, visitChunk(wire.Want, "")) })
		v.channel.deaf.Store(deaf)
		ctx, cancel := context.WithCancel(t.Context())
		var visits sync.WaitGroup
		for range 2 * wire.MaxVisitLanes {
			visits.Go(func() {
				if _, err := v.visit(ctx, box.Stdio{In: strings.NewReader("input")}); !errors.Is(err, context.Canceled) {
					t.Error(err)
				}
			})
		}
		until(t, "every lane to be taken", func() bool {
			return len(v.visitLanesOpened) == wire.MaxVisitLanes && (deaf || v.lanes.Load() >= wire.MaxVisitLanes)
		})
		cancel()
		visits.Wait()
		if v.lanes.Load() > wire.MaxVisitLanes {
			t.Errorf("%d lanes were opened", v.lanes.Load())
		}
	}
}
