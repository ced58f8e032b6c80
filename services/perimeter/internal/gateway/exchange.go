package gateway

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/route"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/purse"
)

const (
	maxPathRecorded = 512
	maxMethod       = 32
	// halfClosedLimit is how long a free request goes on after its client has closed its half.
	halfClosedLimit = 30 * time.Second
)

// exchange is one request to an inspected host, from the gates to its charge.
type exchange struct {
	g *Gateway
	w http.ResponseWriter
	r *http.Request
	// wanted ends when the client is taken to have left.
	wanted context.Context
	// body is nil until the request is sent on.
	body *sentBody

	request           route.Request
	secure, websocket bool
	effect            event.Effect
	ruling            ruling
	// header is the one that is sent on, with the secrets in it.
	header http.Header
	mask   mask
	// model is nil unless this is a model call.
	model *modelCall
}

func newExchange(g *Gateway, to egress.Destination, secure bool, w http.ResponseWriter, r *http.Request) *exchange {
	path, _, _ := strings.Cut(r.RequestURI, "?")
	if r.URL.IsAbs() {
		path = r.URL.EscapedPath()
	}
	x := &exchange{
		g: g, w: w, r: r, wanted: r.Context(), secure: secure, effect: effectOn(event.EffectRequest, to),
		request:   route.Request{To: to, Method: route.Method(printable.Clip(r.Method, maxMethod+1)), Path: path},
		websocket: httpguts.HeaderValuesContainsToken(r.Header["Upgrade"], "websocket"),
	}
	x.effect.Method, x.effect.Path = x.request.Method, printable.Clip(path, maxPathRecorded)
	return x
}

// serve takes a context that ends with the box.
func (x *exchange) serve(ctx context.Context) {
	if !x.g.requests.TryAcquire(1) {
		no := refuse(ReasonTooMany, "the box has %d requests in flight, which is the limit", maxRequests).with(http.StatusTooManyRequests)
		if x.r.ProtoMajor > 1 {
			// An answer could be left unread, and a connection has many streams.
			x.g.deny(x.wanted, x.effect, x.request.To, no)
			panic(http.ErrAbortHandler)
		}
		x.fail(no)
		return
	}
	defer x.g.requests.Release(1)
	defer func() { x.model.keep(0) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var no *refusal
	x.ruling, no = x.g.policy.judge(x.request, x.websocket)
	// In HTTP/1 a client that has only finished sending looks like one that has left.
	if x.r.ProtoMajor == 1 && !x.ruling.isModel && x.ruling.flat == 0 {
		x.wanted = ctx
		defer afterDelay(x.r.Context(), halfClosedLimit, cancel)()
	}
	t, err := x.admit(no)
	if err != nil {
		x.fail(err)
		return
	}
	if x.model != nil {
		x.model.keep(len(x.model.body))
	}
	x.forward(t)
}

// afterDelay calls f some time after ctx has ended, unless stop is called first.
func afterDelay(ctx context.Context, delay time.Duration, f func()) (stop func()) {
	waiting, stop := context.WithCancel(context.Background())
	forget := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(delay):
			f()
		case <-waiting.Done():
		}
	})
	context.AfterFunc(waiting, func() { forget() })
	return stop
}

// admit takes the request through the gates. no is the policy's refusal, if it gave one.
func (x *exchange) admit(no *refusal) (*ticket, error) {
	p, to := x.g.policy, x.request.To
	x.effect.Class = x.ruling.class
	if malformed := x.check(); malformed != nil {
		return nil, malformed
	}
	if no != nil {
		return nil, no
	}
	if no := x.g.dialer.refused.recall(to); no != nil {
		return nil, no
	}
	x.header = withoutHops(x.r.Header)
	used, mask := swap(x.header, p.secretsFor(to))
	if len(used) > 0 && !x.secure && !p.local(to) {
		return nil, refuse(ReasonCleartext, "the secret %s would go to %s without TLS", used[0], to).fix("have the program use https")
	}
	x.mask = mask
	quote := purse.Flat(x.ruling.flat)
	if x.ruling.isModel {
		var err error
		if quote, err = x.openModelCall(); err != nil {
			return nil, err
		}
	}
	if x.effect.Secrets = used; len(used) > 0 {
		// Each half of an echo would pass the mask.
		x.header.Del("Range")
		x.header.Del("Request-Range")
		x.header.Del("If-Range")
	}
	return x.g.books.admit(x.wanted, &x.effect, oneCall, quote)
}

// check refuses a request that its server might take for another than the one that was judged.
func (x *exchange) check() *refusal {
	to, r := x.request.To, x.r
	if !namesDestination(r.Host, to) {
		return refuse(ReasonWrongName, "a request on a connection to %s named the host %.255q", to, r.Host).with(http.StatusMisdirectedRequest)
	}
	if r.Method == http.MethodConnect || len(r.Method) > maxMethod || r.Method != strings.ToUpper(r.Method) {
		return refuse(ReasonBadRequest, "the method %.40q does not pass the gateway", r.Method).with(http.StatusMethodNotAllowed)
	}
	if strings.Contains(r.RequestURI, " ") {
		return refuse(ReasonBadPath, "the target of a request to %s holds a space", to).fix("have the program write it as %%20")
	}
	if !x.g.policy.manifest.HTTP.Names(to) && !x.g.policy.metered.Allows(to) {
		return nil
	}
	for name := range r.Header {
		switch strings.ToLower(strings.ReplaceAll(name, "_", "-")) {
		case "x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url":
			return refuse(ReasonBadRequest, "the header %s could step around the rules for %s", name, to).fix("have the program send the real method and path")
		}
	}
	return nil
}

// namesDestination reports whether a Host header is about to. HTTP/1.0 may have none.
func namesDestination(header string, to egress.Destination) bool {
	host, port, err := net.SplitHostPort(header)
	if err != nil {
		host, port = strings.Trim(header, "[]"), ""
	}
	if port != "" && port != strconv.Itoa(int(to.Port)) {
		return false
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return to.Name == "" && addr == to.Addr
	}
	name, valid := egress.CleanName(host)
	return header == "" || valid && name == to.Name
}

// withoutHops copies a header without the fields that are about one connection.
func withoutHops(header http.Header) http.Header {
	kept := header.Clone()
	for _, value := range header["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			kept.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range []string{
		"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade", "Expect", "Alt-Svc",
	} {
		kept.Del(name)
	}
	return kept
}
