package door

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// echo copies a visit's input to both outputs, or without one waits to be ended.
type echo struct {
	served atomic.Int32
	ended  chan error
}

func (e *echo) Resize(visit.Window) {}

func (e *echo) Serve(ctx context.Context, _ visit.Order, streams Streams) End {
	e.served.Add(1)
	var err error
	if streams.In != nil {
		_, err = io.Copy(io.MultiWriter(streams.Out, streams.Err), streams.In)
	} else {
		<-ctx.Done()
		err = context.Cause(ctx)
	}
	if e.ended <- err; err != nil {
		return End{Problem: problem.From(err)}
	}
	return End{ExitCode: new(7)}
}

type house struct {
	Visitor
	door *Door
	host *echo
}

func newHouse(t *testing.T) house {
	t.Helper()
	t.Parallel()
	b, key, host := bustest.Start(t), event.Key{Tenant: "local", Run: "r"}, &echo{ended: make(chan error, 1)}
	d, err := Open(Config{Bus: b, Signer: runtest.Signer(trust.Perimeter), Key: key, Attempt: 1, Host: host})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.Shut(problem.Failed(visit.Interrupted, "the test is over")) })
	return house{Visitor{Bus: b, Keys: runtest.Keyring(), Key: key, Unanswered: func() {}}, d, host}
}

func (h house) knock(t *testing.T, order visit.Order) Call {
	t.Helper()
	call, err := h.Knock(t.Context(), order, nil)
	if err != nil {
		t.Fatal(err)
	}
	return call
}

func TestBytesArriveExactly(t *testing.T) {
	h := newHouse(t)
	sent := make([]byte, 5*batchSize+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	var out, complaints bytes.Buffer
	end, err := h.Run(t.Context(), h.knock(t, visit.Order{Input: true}), Streams{In: bytes.NewReader(sent), Out: &out, Err: &complaints})
	if err != nil || end.ExitCode == nil || *end.ExitCode != 7 || !bytes.Equal(out.Bytes(), sent) || !bytes.Equal(complaints.Bytes(), sent) {
		t.Fatalf("%+v, %v, with %d and %d of %d bytes", end, err, out.Len(), complaints.Len(), len(sent))
	}
}

func TestARequestThatComesTwiceCountsOnce(t *testing.T) {
	h := newHouse(t)
	call := h.knock(t, visit.Order{Input: true})
	twice := func(asked request, data string) (answer, string) {
		t.Helper()
		asked.Visit = call.id
		_, first, _ := h.insist(t.Context(), call.hall, asked, []byte(data))
		given, again, err := h.insist(t.Context(), call.hall, asked, []byte(data))
		if err != nil || !bytes.Equal(first, again) {
			t.Fatalf("%+v gave %q, and then %q, %v", asked, first, again, err)
		}
		return given, string(again)
	}
	twice(request{Verb: write}, "a")
	if h.host.served.Load() != 0 {
		t.Fatal("the visit started before its first read")
	}
	var all string
	for had, ended := uint64(0), false; !ended; had++ {
		given, data := twice(request{Verb: read, Batch: had}, "")
		all, ended = all+data, given.End != nil
		twice(request{Verb: write, Offset: 1}, "")
	}
	if all != "aa" || h.host.served.Load() != 1 {
		t.Errorf("%d visits gave %q", h.host.served.Load(), all)
	}
}

func TestAnInputThatFailsIsNoEndOfInput(t *testing.T) {
	h := newHouse(t)
	broken := errors.New("the disk failed")
	reader, writer := io.Pipe()
	go func() {
		_, _ = writer.Write([]byte("half"))
		bustest.Eventually(t, "the visit has started", func() bool { return h.host.served.Load() == 1 })
		writer.Close()
	}()
	_, err := h.Run(t.Context(), h.knock(t, visit.Order{Input: true}), Streams{In: io.MultiReader(reader, iotest.ErrReader(broken))})
	if seen := <-h.host.ended; !errors.Is(err, broken) || !problem.Is(seen, visit.Abandoned) {
		t.Errorf("the client got %v, and the box %v", err, seen)
	}
}

func TestAVisitEnds(t *testing.T) {
	t.Parallel()
	t.Run("at its time-out", func(t *testing.T) {
		h := newHouse(t)
		if end, err := h.Run(t.Context(), h.knock(t, visit.Order{Timeout: time.Millisecond}), Streams{}); err != nil || end.Problem.Reason != visit.TimedOut {
			t.Errorf("%+v, %v", end, err)
		}
	})
	t.Run("with its box", func(t *testing.T) {
		h := newHouse(t)
		go func() {
			bustest.Eventually(t, "the visit has started", func() bool { return h.host.served.Load() == 1 })
			h.door.Shut(problem.Failed(visit.Interrupted, "it died"))
		}()
		if end, err := h.Run(t.Context(), h.knock(t, visit.Order{}), Streams{}); err != nil || end.Problem.Message != "it died" {
			t.Errorf("%+v, %v", end, err)
		}
	})
	t.Run("when its client vanishes", func(t *testing.T) {
		h := newHouse(t)
		call := h.knock(t, visit.Order{})
		if _, _, err := h.ask(t.Context(), call.hall, request{Verb: read, Visit: call.id}, nil); err != nil {
			t.Fatal(err)
		}
		if seen := <-h.host.ended; !problem.Is(seen, visit.Abandoned) {
			t.Error(seen)
		}
	})
}

func TestABoxTakesOnlySoManyVisits(t *testing.T) {
	h := newHouse(t)
	var last Call
	for range visit.MaxOpen {
		last = h.knock(t, visit.Order{Input: true})
		if _, err := h.Bus.Attach(event.Key{Tenant: h.Key.Tenant, Run: last.id}, func() uint64 { return 0 }); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := h.Knock(t.Context(), visit.Order{}, nil); !problem.Is(err, visit.TooMany) {
		t.Fatal(err)
	}
	if _, err := h.Run(t.Context(), last, Streams{In: strings.NewReader("")}); err != nil {
		t.Fatal(err)
	}
	bustest.Eventually(t, "its place is free", func() bool {
		_, err := h.Knock(t.Context(), visit.Order{}, nil)
		return err == nil
	})
}

func TestOnlyAPerimetersAnswerToThisRequestIsBelieved(t *testing.T) {
	h := newHouse(t)
	body := encode(answer{End: &End{ExitCode: new(0)}})
	for place, sign := range map[string]func(*nats.Msg) trust.Signature{
		"true": func(m *nats.Msg) trust.Signature {
			return runtest.Signer(trust.Perimeter).Sign(signedFor(m.Subject, m.Data), body)
		},
		"unsigned": func(*nats.Msg) trust.Signature { return "" },
		"foreign": func(m *nats.Msg) trust.Signature {
			return runtest.Signer(trust.Checker).Sign(signedFor(m.Subject, m.Data), body)
		},
		"replayed": func(m *nats.Msg) trust.Signature {
			return runtest.Signer(trust.Perimeter).Sign(signedFor(m.Subject, nil), body)
		},
	} {
		if _, err := h.Bus.Conn.Subscribe(h.Key.DoorSubject(place), func(m *nats.Msg) {
			_ = m.RespondMsg(&nats.Msg{Data: body, Header: nats.Header{trust.Header: {string(sign(m))}}})
		}); err != nil {
			t.Fatal(err)
		}
		if _, _, err := h.ask(t.Context(), place, request{Verb: read}, nil); (err == nil) != (place == "true") {
			t.Errorf("a %s answer gave %v", place, err)
		}
	}
}

func TestJunkGetsAnError(t *testing.T) {
	h := newHouse(t)
	for _, junk := range []string{"", "{", `{"version":2}`, `{"version":1,"verb":"knock"}`, `{"version":1,"verb":"read","visit":"*"}`} {
		reply, err := h.Bus.Conn.RequestWithContext(t.Context(), h.Key.DoorSubject(porch), []byte(junk))
		if err != nil {
			t.Fatal(err)
		}
		if given, _, _ := decode[answer](reply.Data); given.Problem == nil {
			t.Errorf("%q got %s", junk, reply.Data)
		}
	}
}

func TestASignalWithdrawsAVisitThatHasNoBoxYet(t *testing.T) {
	h := newHouse(t)
	steering := make(chan visit.Steer, 1)
	h.Key.Run, h.Unanswered = "queued", sync.OnceFunc(func() { steering <- visit.Steer{Signal: visit.Interrupt} })
	if _, err := h.Knock(t.Context(), visit.Order{}, steering); !problem.Is(err, visit.Abandoned) {
		t.Error(err)
	}
}
