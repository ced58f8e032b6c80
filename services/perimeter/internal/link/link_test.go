package link

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// The streams, in the order in which the host opens them.
const control, stdin, stdout = 1, 3, 5

// header is a yamux frame's header.
func header(kind byte, flags uint16, stream, length uint32) []byte {
	raw := binary.BigEndian.AppendUint16([]byte{0, kind}, flags)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(raw, stream), length)
}

func data(stream uint32, payload string) []byte {
	return append(header(0, 0, stream, uint32(len(payload))), payload...)
}

func frame(body string) []byte {
	return data(control, string(binary.BigEndian.AppendUint32(nil, uint32(len(body))))+body)
}

var started = frame(`{"type":"started","version":4}`)

// Open starts program on a guest that was given no plan.
func Open(ctx context.Context, channel io.ReadWriteCloser, program wire.Program, ports box.Ports) (*Link, error) {
	session, err := wire.NewHost(channel)
	if err != nil {
		return nil, err
	}
	return Begin(ctx, session, program, ports)
}

// converse plays a guest that waits for the start, sends first, repeats flood if there is one, and hangs up.
func converse(ctx context.Context, ports box.Ports, first, flood []byte) (*Link, error) {
	host, guest := net.Pipe()
	go func() {
		defer guest.Close()
		for seen := make([]byte, 1024); !bytes.Contains(seen, []byte(`"start"`)); {
			if _, err := guest.Read(seen); err != nil {
				return
			}
		}
		go io.Copy(io.Discard, guest) //nolint:errcheck // It ends with the pipe.
		_, err := guest.Write(first)
		for err == nil && flood != nil {
			_, err = guest.Write(flood)
		}
	}()
	return Open(ctx, host, wire.Program{Argv: []wire.Raw{"program"}}, ports)
}

func finish(t *testing.T, ports box.Ports, first, flood []byte) box.End {
	t.Helper()
	l, err := converse(t.Context(), ports, first, flood)
	if err != nil {
		t.Fatal(err)
	}
	<-l.Ended()
	l.Close()
	return l.Wait()
}

func join(parts ...[]byte) []byte { return bytes.Join(parts, nil) }

func TestAnHonestGuest(t *testing.T) {
	var output bytes.Buffer
	end := finish(t, box.Ports{Stdout: &output}, join(started, data(stdout, "hello"), frame(`{"type":"exited","status":3,"later":true}`)), nil)
	if end.Kind != box.Exited || end.Status != 3 || output.String() != "hello" {
		t.Errorf("%+v with output %q", end, &output)
	}
}

func TestAHostileGuestDies(t *testing.T) {
	const syn, fin, violation, lost = 1, 4, box.ReasonProtocol, box.ReasonChannelLost
	for name, c := range map[string]struct {
		once, flood []byte
		want        problem.Reason
	}{
		"garbage":            {flood: []byte("not a frame of any kind"), want: violation},
		"pings":              {flood: header(2, syn, 0, 7), want: violation},
		"its own streams":    {flood: header(1, syn, 2, 0), want: violation},
		"stray data":         {flood: data(99, "x"), want: violation},
		"empty frames":       {flood: data(stdout, ""), want: violation},
		"window updates":     {flood: header(1, 0, stdin, 1), want: violation},
		"data after close":   {once: header(1, fin, stdout, 0), flood: data(stdout, "x"), want: violation},
		"a huge chunk":       {once: header(0, 0, stdout, 1<<31), want: violation},
		"a huge message":     {once: data(control, "\xff\xff\xff\xff"), want: violation},
		"not JSON":           {once: frame("\x1b[2J"), want: violation},
		"a status too large": {once: frame(`{"type":"exited","status":256}`), want: violation},
		"a negative status":  {once: frame(`{"type":"exited","status":-1}`), want: violation},
		"a host's message":   {once: frame(`{"type":"terminate"}`), want: violation},
		"escapes in a type":  {once: frame(`{"type":"\u001b]0;` + strings.Repeat("x", 9000) + `"}`), want: violation},
		"a second start":     {flood: started, want: violation},
		"many checkpoints":   {flood: frame(`{"type":"checkpoint"}`), want: violation},
		"many lanes":         {flood: frame(`{"type":"open_lane"}`), want: violation},
		"many errand lanes":  {flood: frame(`{"type":"open_errand_lane"}`), want: violation},
		"more than a window": {flood: data(stdin, strings.Repeat("x", 4096)), want: lost},
		"half a message":     {once: data(control, "\x00\x00\x00\x20{"), want: lost},
		"a hang-up":          {want: lost},
	} {
		t.Run(name, func(t *testing.T) {
			slow := box.Ports{Checkpoint: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }}
			end := finish(t, slow, join(started, c.once), c.flood)
			if end.Kind != box.Died || end.Problem.Reason != c.want {
				t.Fatalf("%+v, want death by %s", end, c.want)
			}
			if text := end.Problem.Message; len(text) > 2*maxText || strings.ContainsRune(text, 0x1b) {
				t.Errorf("the message is not bounded text: %q", text)
			}
		})
	}
}

func TestAGuestThatDoesNotStart(t *testing.T) {
	for first, want := range map[string]problem.Reason{
		`{"type":"started","version":99}`:         box.ReasonProtocol,
		`{"type":"exited"}`:                       box.ReasonProtocol,
		`{"type":"failed","error":"no\u001b[2J"}`: box.ReasonSetupFailed,
		`{"type":"failed","denied":true}`:         box.ReasonUsernsBlocked,
	} {
		if _, err := converse(t.Context(), box.Ports{}, frame(first), nil); !problem.Is(err, want) || strings.ContainsRune(err.Error(), 0x1b) {
			t.Errorf("%s: %v, want %s", first, err, want)
		}
	}
}

func TestASilentGuestCannotHoldUpAStart(t *testing.T) {
	host, guest := net.Pipe()
	defer guest.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = guest.Read(make([]byte, 1))
		cancel()
	}()
	if _, err := Open(ctx, host, wire.Program{Argv: []wire.Raw{"program"}}, box.Ports{}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func FuzzGuest(f *testing.F) {
	f.Add(frame(`{"type":"exited"}`))
	f.Add(join(data(stdout, "x"), frame(`{"type":"checkpoint"}`), header(1, 8, control, 0)))
	f.Fuzz(func(t *testing.T, sent []byte) {
		l, err := converse(t.Context(), box.Ports{}, join(started, sent), nil)
		if err != nil {
			return // A reset can overtake the first message.
		}
		<-l.Ended()
		l.Close()
		if end := l.Wait(); end.Kind != box.Exited && (end.Kind != box.Died || end.Problem == nil) {
			t.Errorf("%+v", end)
		}
	})
}
