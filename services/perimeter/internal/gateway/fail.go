package gateway

import (
	"crypto/tls"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/meter"
)

// refusalLimit is the time that a client has to read a refusal.
const refusalLimit = 10 * time.Second

// fail answers a request that got no response, in its provider's shape.
func (x *exchange) fail(err error) {
	no, denied := errors.AsType[*refusal](err)
	switch {
	case denied:
		x.effect.Secrets, x.effect.OutputLimit, x.effect.AskedOutputLimit = nil, 0, 0
		x.g.deny(x.wanted, x.effect, x.request.To, no)
		// The providers' SDKs obey this.
		x.w.Header().Set("X-Should-Retry", strconv.FormatBool(no.status == http.StatusTooManyRequests))
	case x.wanted.Err() != nil:
		panic(http.ErrAbortHandler)
	default:
		no = &refusal{why: x.describe(err), status: http.StatusBadGateway}
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.w.Header().Set("Bailey-Reason", string(no.why.Reason))
	body, control := meter.ErrorBody(x.ruling.format, no.status, no.why.Clipped()), http.NewResponseController(x.w)
	x.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.writeHeader(no.status)
	// Flushed here, while it counts as in flight. Only a client that has left can fail it.
	_ = control.EnableFullDuplex()
	_ = control.SetWriteDeadline(time.Now().Add(refusalLimit))
	_, _ = x.w.Write(body)
	_ = control.Flush()
}

// writeHeader ends an HTTP/1 connection on which some of the request is still to come.
func (x *exchange) writeHeader(status int) {
	whole := x.r.ContentLength == 0 || x.model != nil && x.model.body != nil || x.body != nil && x.body.whole(x.r.ContentLength)
	if x.r.ProtoMajor == 1 && !whole {
		x.w.Header().Set("Connection", "close")
	}
	x.w.WriteHeader(status)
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
