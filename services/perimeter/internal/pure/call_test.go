package pure

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// scripted is a rung whose runner says what it is told to, and then exits with 0 or waits to be killed.
type scripted struct {
	box.Rung
	greets, hangs bool
	says          func(nonce []byte) []byte
}

type scriptedBox struct {
	box.Box
	kill func()
	over chan struct{}
}

func (b scriptedBox) Kill() { b.kill() }

func (b scriptedBox) Wait() box.End {
	<-b.over
	return box.End{Kind: box.Exited}
}

func (s scripted) Start(_ context.Context, _ box.Spec, ports box.Ports) (box.Box, error) {
	over := make(chan struct{})
	b := scriptedBox{over: over, kill: sync.OnceFunc(func() { close(over) })}
	go func() {
		if s.greets {
			asked := make([]byte, nonceSize+8)
			_, _ = io.WriteString(ports.Stdout, "booting <<"+greeting)
			_, _ = io.ReadFull(ports.Stdin, asked)
			_, _ = ports.Stdout.Write(s.says(asked[:nonceSize]))
		}
		if !s.hangs {
			b.kill()
		}
	}()
	return b, nil
}

func frame(nonce []byte, kind ending, value int64, output string) []byte {
	head, _ := binary.Append(nil, binary.LittleEndian, []int64{int64(kind), value, 0})
	return slices.Concat(nonce, head, []byte(output), nonce)
}

func TestOnlyAWholeResultIsASuccess(t *testing.T) {
	forged := make([]byte, nonceSize)
	for name, c := range map[string]struct {
		runner scripted
		want   problem.Reason
	}{
		"whole, and the machine runs on": {scripted{greets: true, hangs: true, says: func(n []byte) []byte {
			return append(frame(forged, returned, 2, "no"), frame(n, returned, 2, "ok")...)
		}}, ""},
		"an exit with 0 before the greeting": {scripted{}, box.ReasonBootFailed},
		"no greeting":                        {scripted{hangs: true}, box.ReasonBootTimeout},
		"an exit with 0 after it":            {scripted{greets: true, says: func([]byte) []byte { return nil }}, ReasonNoResult},
		"cut short":                          {scripted{greets: true, says: func(n []byte) []byte { return frame(n, returned, 3, "ok") }}, ReasonNoResult},
		"too long":                           {scripted{greets: true, says: func(n []byte) []byte { return frame(n, returned, 1, "ok") }}, ReasonNoResult},
		"over the limit":                     {scripted{greets: true, says: func(n []byte) []byte { return frame(n, returned, 1<<62, "") }}, ReasonNoResult},
		"of no known kind":                   {scripted{greets: true, says: func(n []byte) []byte { return frame(n, 0, 0, "") }}, ReasonNoResult},
		"a fault of no known kind":           {scripted{greets: true, says: func(n []byte) []byte { return frame(n, faulted, -1, "") }}, ReasonFaulted},
	} {
		t.Run(name, func(t *testing.T) {
			patience := time.Minute
			if c.want == box.ReasonBootTimeout {
				patience = time.Millisecond
			}
			var out bytes.Buffer
			b, err := NewCaller(c.runner, patience).call(t.Context(), box.Spec{}, box.Files{}, nil, &out)
			if err != nil {
				t.Fatal(err)
			}
			end := b.Wait()
			if succeeded := end == (box.End{Kind: box.Exited}) && out.String() == "ok"; succeeded != (c.want == "") ||
				!succeeded && (end.Problem.Reason != c.want || out.Len() > 0 || end.Kind == box.Exited && end.Status == 0) {
				t.Errorf("%+v, with %q", end, &out)
			}
		})
	}
}
