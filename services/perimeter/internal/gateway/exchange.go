package gateway

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/meter"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/purse"
)

const (
	maxPathRecorded = 512
	maxMethod       = 32
)

// exchange is one request to an inspected host, from the gates to its charge.
type exchange struct {
	g *Gateway
	w http.ResponseWriter
	r *http.Request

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
		g: g, w: w, r: r, secure: secure, effect: effectOn(event.EffectRequest, to),
		request:   route.Request{To: to, Method: route.Method(printable.Clip(r.Method, maxMethod+1)), Path: path},
		websocket: httpguts.HeaderValuesContainsToken(r.Header["Upgrade"], "websocket"),
	}
	x.effect.Method, x.effect.Path = x.request.Method, printable.Clip(path, maxPathRecorded)
	return x
}

func (x *exchange) serve() {
	if !x.g.requests.TryAcquire(1) {
		x.fail(refuse(ReasonTooMany, "the box has %d requests in flight, which is the limit", maxRequests).with(http.StatusTooManyRequests))
		return
	}
	defer x.g.requests.Release(1)
	defer func() { x.model.keep(0) }()
	t, err := x.admit()
	if err != nil {
		x.fail(err)
		return
	}
	if x.model != nil {
		x.model.keep(len(x.model.body))
	}
	x.forward(t)
}

// admit takes the request through the gates.
func (x *exchange) admit() (*ticket, error) {
	p, to := x.g.policy, x.request.To
	var no *refusal
	x.ruling, no = p.judge(x.request, x.websocket)
	x.effect.Class = x.ruling.class
	if malformed := x.check(); malformed != nil {
		return nil, malformed
	}
	if no != nil {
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
	x.effect.Secrets = used
	return x.g.books.admit(x.r.Context(), &x.effect, oneCall, quote)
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
	if !x.g.policy.manifest.HTTP.Names(to) && !x.g.policy.metered.Allows(to) {
		return nil
	}
	for _, name := range []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url"} {
		if _, set := r.Header[name]; set {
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

// fail answers a request that got no response, in its provider's shape.
func (x *exchange) fail(err error) {
	no, denied := errors.AsType[*refusal](err)
	switch {
	case denied:
		x.effect.Secrets, x.effect.OutputLimit, x.effect.AskedOutputLimit = nil, 0, 0
		x.g.deny(x.r.Context(), x.effect, x.request.To, no)
		// The providers' SDKs obey this.
		x.w.Header().Set("X-Should-Retry", strconv.FormatBool(no.status == http.StatusTooManyRequests))
	case x.r.Context().Err() != nil:
		panic(http.ErrAbortHandler)
	default:
		no = &refusal{why: x.describe(err), status: http.StatusBadGateway}
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.w.Header().Set("Bailey-Reason", string(no.why.Reason))
	x.w.WriteHeader(no.status)
	_, _ = x.w.Write(meter.ErrorBody(x.ruling.format, no.status, no.why.Clipped())) // The client may have left.
}

// describe masks an error, which may quote what a server sent.
func (x *exchange) describe(err error) *problem.Problem {
	why := problem.From(err)
	if why.Reason == "" {
		why = problem.Failed(ReasonUpstream, "the request to %s failed: %v", x.request.To, err)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		why = why.Fix("if that host has a private certificate authority, name its file in BAILEY_EXTRA_CAS and run `bailey down`")
	}
	why.Message = x.mask.text(why.Message)
	return why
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
