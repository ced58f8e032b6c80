package gateway

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/meter"
)

// abandonedLimit is how long a model call is still metered after its client has left.
const abandonedLimit = 30 * time.Minute

// outcome is what is known of a request when it is over.
type outcome struct {
	result event.Result
	// reached is false if the server cannot have acted on the request.
	reached bool
	tally   *meter.Tally
}

// forward sends the request on and the response back, and closes the ticket.
func (x *exchange) forward(t *ticket) {
	ctx, cancel := context.WithCancel(x.g.life)
	defer cancel()
	var patience time.Duration
	if x.model != nil {
		// The provider charges for it all the same, so hear it out.
		patience = abandonedLimit
	}
	defer afterDelay(x.wanted, patience, cancel)()
	var connected atomic.Bool
	request := x.outgoing(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))

	var o outcome
	response, err := x.g.dialer.roundTrip(x.request.To, request)
	answered := false
	if err == nil {
		o.result.Status = response.StatusCode
		answered, err = x.respond(ctx, response, &o)
		response.Body.Close()
	}
	sent := x.body.stop()
	o.result.BytesSent += sent
	o.reached = o.result.Status != 0 || connected.Load() && (x.model == nil || sent == uint64(len(x.model.body)))
	if err != nil {
		o.result.Problem = x.describe(err)
	}
	t.close(x.cost(t.hold.Reserved(), &o), o.result)
	switch {
	case err != nil && answered:
		// The client must not take a part for the whole.
		panic(http.ErrAbortHandler)
	case err != nil:
		x.fail(err)
	}
}

// cost settles a request, and notes in o how.
func (x *exchange) cost(reserved event.Usage, o *outcome) event.Usage {
	spend := func(amount money.Amount) event.Usage {
		return event.Usage{APICalls: 1, MoneyMillionths: uint64(amount)}
	}
	switch status := o.result.Status; {
	case !o.reached, status >= http.StatusBadRequest:
		return spend(0)
	case x.model == nil, status >= http.StatusMultipleChoices:
		return spend(x.ruling.flat)
	case x.model.call == nil:
		o.result.Problem, o.result.Unsettled = x.model.unpriced, true
		return reserved
	}
	if o.tally != nil {
		if amount, tokens, reported := o.tally.Cost(); reported {
			tokens.Tier = x.mask.text(tokens.Tier)
			o.result.Tokens = tokens
			return spend(x.ruling.flat.Plus(amount))
		}
	}
	o.result.Unsettled = true
	return reserved
}

func (x *exchange) outgoing(ctx context.Context) *http.Request {
	target := &url.URL{Scheme: "http", Host: x.request.To.String(), RawQuery: x.r.URL.RawQuery, ForceQuery: x.r.URL.ForceQuery}
	if x.secure {
		target.Scheme = "https"
	}
	// Opaque goes out byte for byte, unless it could be taken for a host.
	if target.Opaque = x.request.Path; strings.HasPrefix(target.Opaque, "//") {
		target.Opaque, target.Path, target.RawPath = "", x.r.URL.Path, x.r.URL.RawPath
	}
	x.body = &sentBody{from: x.r.Body}
	header := x.header
	request := &http.Request{Method: x.r.Method, URL: target, Host: x.r.Host, Header: header, Body: x.body, ContentLength: x.r.ContentLength}
	if x.model != nil {
		// The transport sends it again only if the server says, or it knows, that it was not
		// processed. A header of this name would have it do so on a guess, unless in lower case.
		for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
			if values, set := header[name]; set {
				delete(header, name)
				header[strings.ToLower(name)] = values
			}
		}
		request.GetBody = func() (io.ReadCloser, error) {
			x.body.stop()
			x.body = &sentBody{from: bytes.NewReader(x.model.body)}
			return x.body, nil
		}
		request.Body, _ = request.GetBody() // It never fails.
		request.ContentLength = int64(len(x.model.body))
	} else {
		_ = http.NewResponseController(x.w).EnableFullDuplex() // HTTP/2 is always that.
	}
	if request.ContentLength == 0 {
		request.Body = nil
	}
	if _, set := header["User-Agent"]; !set {
		header.Set("User-Agent", "")
	}
	if httpguts.HeaderValuesContainsToken(x.r.Header["Te"], "trailers") {
		header.Set("Te", "trailers")
	}
	if x.reads() {
		header.Set("Accept-Encoding", "identity")
		header.Del("Sec-Websocket-Extensions")
	}
	// Any other upgrade would take the connection out of the rules' sight, so it is ignored.
	if x.websocket {
		header.Set("Connection", "Upgrade")
		header.Set("Upgrade", "websocket")
	}
	return request.WithContext(ctx)
}

// reads reports whether the gateway must be able to read the response.
func (x *exchange) reads() bool { return x.model != nil || len(x.mask) > 0 }

// sentBody counts what a transport takes, which may go on after its response has come.
type sentBody struct {
	from           io.Reader
	mu             sync.Mutex
	count          uint64
	ended, stopped bool
}

func (b *sentBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopped {
		return 0, http.ErrBodyReadAfterClose
	}
	b.count += uint64(n)
	b.ended = err == io.EOF
	return n, err
}

func (b *sentBody) Close() error { return nil }

func (b *sentBody) whole(length int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ended || int64(b.count) == length
}

// stop returns the count, which is then final.
func (b *sentBody) stop() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stopped = true
	return b.count
}
