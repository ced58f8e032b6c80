package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/meter"
)

const (
	uncapped = twoHosts + "metered: ['a.test:PORT']\nprices: [{model: m, input: 10, output: 100}]\n"
	capped   = uncapped + "budget: {max_money_cents: 100}\n"
	messages = "https://a.test:PORT/v1/messages"
	// streamCost is that of 10 tokens in and 20 out.
	streamCost = 2100
)

func ask(model string, limit int) string {
	return fmt.Sprintf(`{"model":%q,"max_tokens":%d,"stream":true,"messages":[{"role":"user","content":"hi"}]}`, model, limit)
}

// stream is a provider that calls midway between its first event and its usage.
func stream(output string, midway func(http.ResponseWriter)) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `event: message_start`+"\n"+`data: {"type":"message_start","message":{"model":"m","usage":{"input_tokens":10,"output_tokens":1}}}`+"\n\n")
		_ = http.NewResponseController(w).Flush()
		midway(w)
		fmt.Fprint(w, `event: message_delta`+"\n"+`data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":`+output+`}}`+"\n\n")
		fmt.Fprint(w, `event: message_stop`+"\n"+`data: {"type":"message_stop"}`+"\n\n")
	}
}

func nothing(http.ResponseWriter) {}

func TestACallIsLoweredToFitAndSettledOnItsUsage(t *testing.T) {
	limits := make(chan uint64, 1)
	r := newRig(t, false, func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			Limit uint64 `json:"max_tokens"`
		}
		_ = json.NewDecoder(r.Body).Decode(&body)
		limits <- body.Limit
		stream("20", nothing)(w, r)
	}).open(capped)
	r.wants(r.do("POST", messages, ask("m", 128_000)), 200, "message_stop")
	charged, allowed, limit := r.charge(1), r.allowed[0], <-limits
	if e := allowed.Effect; e.Model != "m" || e.AskedOutputLimit != 128_000 || e.OutputLimit != limit || limit*100 > allowed.Reserved.MoneyMillionths {
		t.Errorf("the mock saw a limit of %d, and the record is %+v", limit, allowed)
	}
	if r.used.MoneyMillionths != streamCost || charged.Result.Tokens.Output != 20 {
		t.Errorf("charged %+v", charged)
	}
}

func TestWhatStaysSpent(t *testing.T) {
	for name, c := range map[string]struct {
		handler          http.HandlerFunc
		released, broken bool
	}{
		"an error status":   {handler: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(529) }, released: true},
		"a cut stream":      {handler: stream("20", func(http.ResponseWriter) { panic(http.ErrAbortHandler) }), broken: true},
		"a malformed block": {handler: stream("-20", nothing)},
		"no answer": {handler: func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, false, c.handler).open(capped)
			got := r.do("POST", messages, ask("m", 1000))
			charged, want := r.charge(1), r.allowed[0].Reserved
			if c.released {
				want = oneCall
			}
			if charged.Cost != want || charged.Result.Unsettled == c.released || (got.err != nil) != c.broken || r.Exhaustion() != nil {
				t.Errorf("the client got %+v, and the charge is %+v", got, charged)
			}
		})
	}
}

func TestACallThatReachesNoServerCostsNoMoney(t *testing.T) {
	r := newRig(t, false, hello)
	r.config.Upstream.roots = nil
	r.wants(r.open(capped).do("POST", messages, ask("m", 1000)), 502, "certificate")
	if cost := r.charge(1).Cost; cost != oneCall {
		t.Errorf("it cost %+v", cost)
	}
}

func TestAClientThatHangsUpIsStillMetered(t *testing.T) {
	left := make(chan struct{})
	r := newRig(t, false, stream("20", func(w http.ResponseWriter) {
		<-left
		// More than every buffer between here and the client holds.
		for range 4096 {
			fmt.Fprintf(w, ": %4000s\n\n", "")
		}
	})).open(capped)
	response, err := r.client(false).Do(r.request("POST", messages, ask("m", 1000)))
	must(t, err)
	response.Body.Close()
	close(left)
	r.Close(t.Context())
	if len(r.charged) != 1 || r.used.MoneyMillionths != streamCost {
		t.Errorf("charged %+v", r.charged)
	}
}

func TestUnderACapWhatHasNoPriceIsRefused(t *testing.T) {
	r := newRig(t, false, hello)
	cases := []struct {
		request func() answer
		status  int
		text    string
	}{
		{func() answer { return r.do("POST", messages, ask("other", 10)) }, 403, "--price other=IN,OUT"},
		{func() answer { return r.do("POST", "https://a.test:PORT/v1/images", "{}") }, 403, r.fill("--http 'POST a.test:PORT/v1/images=PRICE' --http a.test:PORT")},
		{func() answer { return r.do("POST", "https://a.test:PORT/v1/images;/v1/messages", ask("m", 10)) }, 403, "could lead elsewhere"},
		{func() answer { return r.do("POST", messages, `{"model":"m","max_tokens":1,"max_tokens":9}`) }, 403, "max_tokens"},
		{func() answer {
			return r.do("GET", "https://a.test:PORT/v1/responses", "", "Connection", "Upgrade", "Upgrade", "websocket")
		}, 426, "websocket_not_metered"},
	}
	r.open(capped)
	for _, c := range cases {
		r.wants(c.request(), c.status, c.text)
	}
	if r.sawRequests(0); r.Exhaustion() != nil || r.used != (event.Usage{}) {
		t.Errorf("refusals cost %+v", r.used)
	}
	r.open(uncapped)
	for _, c := range cases {
		r.wants(c.request(), 200, "hello")
	}
}

func TestARuleThatMakesAHostFreeLeavesItsModelsMetered(t *testing.T) {
	r := newRig(t, false, stream("20", nothing)).open(capped + "http: [{host: 'a.test:PORT', price: 0}]")
	r.wants(r.do("POST", messages, ask("m", 1000)), 200, "message_stop")
	if cost := r.charge(1).Cost.MoneyMillionths; cost != streamCost {
		t.Errorf("it cost %d", cost)
	}
}

func TestParallelCallsNeverPassTheCap(t *testing.T) {
	r := newRig(t, false, hello).open(capped + "http: [{host: 'b.test:PORT', price: 0.10}]")
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() {
			if got := r.do("GET", "https://b.test:PORT/", ""); got.status != 200 {
				r.wants(got, 402, "budget_exhausted")
			}
		})
	}
	all.Wait()
	<-r.Exhausted()
	if r.charge(10); money.Amount(r.most) != money.Dollar {
		t.Errorf("the record showed %d in use", r.most)
	}
	if _, err := r.dial(t.Context(), "tcp", r.fill("c.test:PORT")); err == nil {
		t.Error("a connection passed after the end")
	}
	r.config.Used = r.used
	r.wants(r.open(capped+"http: [{host: 'b.test:PORT', price: 0.10}]").do("GET", "https://b.test:PORT/", ""), 402, "--max-money")
	r.sawRequests(10)
}

func TestAWaitingCallIsDroppedUnchargedWhenItsClientLeaves(t *testing.T) {
	release := make(chan struct{})
	r := newRig(t, false, func(w http.ResponseWriter, _ *http.Request) {
		<-release
		w.WriteHeader(http.StatusInternalServerError)
	}).open(capped + "http: [{host: 'b.test:PORT', price: 0.60}]")
	answers := make(chan answer)
	call := func(ctx context.Context) {
		answers <- send(r.client(false), r.request("GET", "https://b.test:PORT/", "").WithContext(ctx))
	}
	inFlight := func(n int64) func() bool {
		return func() bool {
			free := func(n int64) bool {
				ok := r.requests.TryAcquire(n)
				if ok {
					r.requests.Release(n)
				}
				return ok
			}
			return free(maxRequests-n) && !free(maxRequests-n+1)
		}
	}
	go call(t.Context())
	eventually(t, "the first is at the mock", func() bool { return r.reached.Load() == 1 })
	leaving, leave := context.WithCancel(t.Context())
	go call(leaving)
	eventually(t, "the second waits", inFlight(2))
	leave()
	<-answers
	eventually(t, "the second is gone", inFlight(1))
	go call(t.Context())
	eventually(t, "the third waits", inFlight(2))
	close(release)
	r.wants(<-answers, 500, "")
	r.wants(<-answers, 500, "")
	if r.charge(2); len(r.allowed) != 2 || r.used != (event.Usage{APICalls: 2}) {
		t.Errorf("%d were allowed, at %+v", len(r.allowed), r.used)
	}
}

func TestConnectionsAndRequestsCountAsCalls(t *testing.T) {
	r := newRig(t, false, hello).open(twoHosts + "http: [{host: 'b.test:PORT'}]\nbudget: {max_api_calls: 2}")
	r.wants(r.do("GET", "https://a.test:PORT/", ""), 200, "hello")
	r.wants(r.do("GET", "https://b.test:PORT/", ""), 200, "hello")
	r.wants(r.do("GET", "https://b.test:PORT/", ""), 402, "--max-calls")
	if got := r.do("GET", "https://a.test:PORT/", ""); got.err == nil {
		t.Error("a connection passed after the end")
	}
	r.sawRequests(2)
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAnEndlessOrSlowBodyIsRefused(t *testing.T) {
	r := newRig(t, false, stream("20", nothing)).open(capped)
	request := r.request("POST", messages, "")
	request.Body, request.ContentLength = io.NopCloser(endless{}), -1
	send(r.client(true), request)
	if why := r.denial(ReasonBadRequest).Problem.Message; !strings.Contains(why, "over the limit") {
		t.Error(why)
	}
	r.open(capped).bodyLimit = time.Millisecond
	never, feed := io.Pipe()
	defer feed.Close()
	request = r.request("POST", messages, "")
	request.Body, request.ContentLength = never, meter.MaxRequestSize
	r.wants(send(r.client(true), request), 408, "did not arrive")
	eventually(t, "its memory is free again", func() bool { return r.bodies.TryAcquire(maxBodiesHeld) })
	r.sawRequests(0)
}
