package link

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

const (
	askTool = "a\x00\x00\x00\x0b" + `{"tool":{}}`
	leave   = "l\x00\x00\x00\x00"
)

func say(t *testing.T, lane io.Writer, bytes string) {
	t.Helper()
	if _, err := io.WriteString(lane, bytes); err != nil {
		t.Fatal(err)
	}
}

func hear(t *testing.T, lane io.Reader, kind wire.ChunkKind) string {
	t.Helper()
	chunk, err := wire.ReadChunk(lane, kind)
	if err != nil {
		t.Fatal(err)
	}
	return string(chunk.Data)
}

// flood writes until that fails.
func flood(_ context.Context, _ wire.Errand, stdio box.Stdio) (wire.Report, error) {
	for {
		if _, err := stdio.Out.Write(make([]byte, wire.Window)); err != nil {
			return wire.Report{}, err
		}
	}
}

func TestABreachOnAnErrandLaneEndsTheBox(t *testing.T) {
	for name, sent := range map[string]string{
		"input first":         "i\x00\x00\x00\x01x",
		"a leave first":       leave,
		"a huge errand":       "a\xff\xff\xff\xff",
		"not JSON":            "a\x00\x00\x00\x04\x1b[2J",
		"a second errand":     askTool + askTool,
		"input unasked":       askTool + "i\x00\x00\x00\x01x",
		"a huge input":        askTool + "i\x00\x02\x00\x01",
		"a leave with data":   askTool + "l\x00\x00\x00\x01x",
		"a chunk of the host": askTool + "d\x00\x00\x00\x02{}",
		"an unknown kind":     askTool + "\x1b\x00\x00\x00\x00",
	} {
		t.Run(name, func(t *testing.T) {
			l, lane := openLane(t, wire.OpenErrandLane, box.Ports{Errand: flood})
			_, _ = io.WriteString(lane, sent) // The host may hang up before this returns.
			if end := l.Wait(); end.Kind != box.Died || end.Problem.Reason != box.ReasonProtocol || strings.ContainsRune(end.Problem.Message, 0x1b) {
				t.Errorf("%+v", end)
			}
		})
	}
}

func TestTheHostRefusesErrandsAndKeepsTheLane(t *testing.T) {
	_, lane := openLane(t, wire.OpenErrandLane, box.Ports{})
	for _, c := range []struct {
		errand wire.Errand
		want   problem.Reason
	}{
		{wire.Errand{}, "bad_errand"},
		{wire.Errand{Spawn: new(wire.Spawn), Tool: new(wire.ToolCall)}, "bad_errand"},
		{wire.Errand{Spawn: &wire.Spawn{Manifest: make([]byte, wire.MaxManifest+1)}}, "errand_too_large"},
		{wire.Errand{Tool: new(wire.ToolCall)}, box.ReasonBadCommand},
	} {
		if err := wire.WriteJSONChunk(lane, wire.Ask, c.errand); err != nil {
			t.Fatal(err)
		}
		if result := hear(t, lane, wire.Done); !strings.Contains(result, `"reason":"`+string(c.want)) {
			t.Errorf("got %s, want %s", result, c.want)
		}
		say(t, lane, leave)
	}
}

func TestInputThatIsCutShortIsNotWhole(t *testing.T) {
	_, lane := openLane(t, wire.OpenErrandLane, box.Ports{Errand: func(_ context.Context, _ wire.Errand, stdio box.Stdio) (wire.Report, error) {
		input, err := io.ReadAll(stdio.In)
		return wire.Report{Outcome: string(input)}, err
	}})
	for _, c := range []struct{ last, want string }{{leave, "canceled"}, {"i\x00\x00\x00\x00", `"outcome":"part"`}} {
		say(t, lane, askTool)
		hear(t, lane, wire.Want)
		say(t, lane, "i\x00\x00\x00\x04part")
		hear(t, lane, wire.Want)
		say(t, lane, c.last)
		if result := hear(t, lane, wire.Done); !strings.Contains(result, c.want) {
			t.Errorf("got %s, want %s", result, c.want)
		}
	}
}

func TestAGuestThatStopsReadingCannotHoldAnErrand(t *testing.T) {
	returned := make(chan error)
	_, lane := openLane(t, wire.OpenErrandLane, box.Ports{Errand: func(ctx context.Context, errand wire.Errand, stdio box.Stdio) (wire.Report, error) {
		report, err := flood(ctx, errand, stdio)
		returned <- err
		return report, err
	}})
	say(t, lane, askTool)
	hear(t, lane, wire.Out)
	say(t, lane, leave)
	if err := <-returned; !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
