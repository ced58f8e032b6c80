package gateway

import (
	"bytes"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/meter"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/purse"
)

const maxModelRecorded = 128

// modelCall is a request whose cost depends on its body and on its response.
type modelCall struct {
	// call is nil if the request has no price, which only a run with no cap lets pass.
	call     *meter.Call
	unpriced *problem.Problem
	body     []byte
	// held is the call's share of bodies.
	held   int64
	bodies *semaphore.Weighted
}

// keep gives back all of the call's share of memory beyond size.
func (m *modelCall) keep(size int) {
	if m != nil && m.held > int64(size) {
		m.bodies.Release(m.held - int64(size))
		m.held = int64(size)
	}
}

// openModelCall reads the body, and returns what the call may cost.
func (x *exchange) openModelCall() (purse.Quote, error) {
	if err := x.g.books.spent(); err != nil {
		return nil, err
	}
	if err := x.readBody(); err != nil {
		return nil, err
	}
	m, flat, capped := x.model, x.ruling.flat, x.g.policy.capped
	call, err := meter.Open(x.ruling.format, x.r.Header, m.body, x.g.config.Prices.At(x.request.To.Name))
	if err == nil {
		x.effect.Model = printable.Clip(call.Model(), maxModelRecorded)
		if capped {
			err = call.Unbounded()
		}
	}
	switch {
	case err != nil && capped:
		return nil, refuseFor(err)
	case err != nil:
		m.unpriced = problem.From(err)
		return purse.Flat(flat), nil
	}
	m.call = call
	x.header.Del("Content-Encoding")
	if !capped {
		plan := call.Uncapped()
		m.body = plan.Body
		return purse.Flat(flat.Plus(plan.Reserve)), nil
	}
	return func(left money.Amount) (money.Amount, bool, bool) {
		plan, fits := call.Plan(left.Minus(flat))
		m.body, x.effect.OutputLimit, x.effect.AskedOutputLimit = plan.Body, plan.OutputLimit, plan.AskedOutputLimit
		return flat.Plus(plan.Reserve), plan.Cramped, fits && flat <= left
	}, nil
}

func (x *exchange) readBody() error {
	tooLarge := refuse(ReasonBadRequest, "the body of a model call is over the limit of %s", manifest.Bytes(meter.MaxRequestSize)).
		fix("send less input").with(http.StatusRequestEntityTooLarge)
	size := x.r.ContentLength
	if size > meter.MaxRequestSize {
		return tooLarge
	}
	compressed := x.r.Header.Get("Content-Encoding") != ""
	if size < 0 || compressed {
		size = meter.MaxRequestSize
	}
	if err := x.g.bodies.Acquire(x.r.Context(), size); err != nil {
		return err
	}
	x.model = &modelCall{held: size, bodies: x.g.bodies}
	control := http.NewResponseController(x.w)
	var body bytes.Buffer
	body.Grow(int(min(max(x.r.ContentLength, 0), meter.MaxRequestSize)) + bytes.MinRead)
	err := control.SetReadDeadline(time.Now().Add(x.g.bodyLimit))
	if err == nil {
		_, err = body.ReadFrom(http.MaxBytesReader(x.w, x.r.Body, meter.MaxRequestSize))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	}
	if err != nil {
		return refuse(ReasonBadRequest, "the body of a model call did not arrive whole within %s", x.g.bodyLimit).with(http.StatusRequestTimeout)
	}
	if x.model.body = body.Bytes(); !compressed {
		x.model.keep(body.Len())
	}
	return control.SetReadDeadline(time.Time{})
}
