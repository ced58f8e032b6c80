package link

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// openLane plays a guest that checks nothing, up to its first lane.
func openLane(t *testing.T, open wire.Type, ports box.Ports) (*Link, wire.Stream) {
	host, channel := net.Pipe()
	guest, err := wire.NewGuest(channel)
	if err != nil {
		t.Fatal(err)
	}
	lane := make(chan wire.Stream, 1)
	go func() {
		for purpose, stream, err := guest.Accept(); err == nil; purpose, stream, err = guest.Accept() {
			switch purpose {
			case wire.Control:
				go func() {
					_ = wire.ReadFrame(stream, wire.MaxHostFrame, new(wire.Message))
					_ = wire.WriteFrame(stream, wire.Message{Type: wire.Started, Version: wire.Version})
					_ = wire.WriteFrame(stream, wire.Message{Type: open})
				}()
			case wire.Lane, wire.ErrandLane:
				lane <- stream
			default:
			}
		}
	}()
	l, err := Open(t.Context(), host, wire.Program{Argv: []wire.Raw{"program"}}, ports)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l, <-lane
}

func ask(t *testing.T, lane wire.Stream, call wire.Call) (answer wire.Answer) {
	t.Helper()
	if err := wire.WriteFrame(lane, call); err != nil {
		t.Fatal(err)
	}
	if err := wire.ReadFrame(lane, wire.MaxHostFrame, &answer); err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestTheHostHoldsACallToItsLimits(t *testing.T) {
	l, lane := openLane(t, wire.OpenLane, box.Ports{Call: func(_ context.Context, call box.Call) (box.Answer, error) {
		if call.Command == "loud" {
			return box.Answer{Output: make([]byte, wire.MaxOutput+1)}, nil
		}
		return box.Answer{Status: 256}, nil
	}})
	largest := wire.Call{Command: wire.Raw(strings.Repeat("c", wire.MaxCommand)), Key: wire.Raw(strings.Repeat("k", wire.MaxKey)), Arguments: make([]byte, wire.MaxArguments)}
	if answer := ask(t, lane, largest); answer.Problem != nil || answer.Status != 255 {
		t.Errorf("the largest call got %+v", answer)
	}
	for _, c := range []struct {
		call wire.Call
		want problem.Reason
	}{
		{wire.Call{Command: largest.Command + "c"}, "call_too_large"},
		{wire.Call{Key: largest.Key + "k"}, "call_too_large"},
		{wire.Call{Arguments: make([]byte, wire.MaxArguments+1)}, "call_too_large"},
		{wire.Call{Command: "loud"}, box.ReasonOutputLimit},
	} {
		if p := ask(t, lane, c.call).Problem; p == nil || p.Reason != c.want || p.Hint == "" {
			t.Errorf("got %#v, want %s with a fix", p, c.want)
		}
	}
	_ = wire.WriteFrame(lane, wire.Call{Arguments: make([]byte, wire.MaxCallFrame)}) // The host hangs up midway.
	if end := l.Wait(); end.Kind != box.Died || end.Problem.Reason != box.ReasonProtocol {
		t.Errorf("after a frame over the limit: %+v", end)
	}
}

func TestACallWithNobodyToServeItIsRefused(t *testing.T) {
	_, lane := openLane(t, wire.OpenLane, box.Ports{})
	if p := ask(t, lane, wire.Call{Command: "any"}).Problem; p == nil || p.Code != problem.PreconditionFailed {
		t.Errorf("got %#v", p)
	}
}
