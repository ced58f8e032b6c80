package gateway

import (
	"net/http"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The reasons for which the gateway denies something.
const (
	ReasonNotAllowed       problem.Reason = "not_allowed"
	ReasonNotTCP           problem.Reason = "not_tcp"
	ReasonPrivateAddress   problem.Reason = "private_address"
	ReasonWrongName        problem.Reason = "wrong_name"
	ReasonBadRequest       problem.Reason = "bad_http_request"
	ReasonBadPath          problem.Reason = "bad_path"
	ReasonNoRule           problem.Reason = "no_rule"
	ReasonConsequential    problem.Reason = "irreversible_consequential"
	ReasonNoPrice          problem.Reason = "no_price"
	ReasonWebSocket        problem.Reason = "websocket_not_metered"
	ReasonCleartext        problem.Reason = "secret_in_cleartext"
	ReasonTooMany          problem.Reason = "too_many_at_once"
	ReasonExhausted        problem.Reason = "budget_exhausted"
	ReasonUnlisted         problem.Reason = "too_many_denials"
	ReasonNotGranted       problem.Reason = "command_not_granted"
	ReasonEffectNotGranted problem.Reason = "effect_not_granted"
	ReasonUnknownEffect    problem.Reason = "unknown_effect"
	ReasonKeyReused        problem.Reason = "idempotency_key_reused"
)

// The reasons for which something that was allowed fails.
const (
	ReasonUpstream       problem.Reason = "upstream_failed"
	ReasonOutcomeUnknown problem.Reason = "outcome_unknown"
)

// refusal is a denial, with the status that an HTTP client gets for it.
type refusal struct {
	why    *problem.Problem
	status int
}

func (r *refusal) Error() string { return r.why.Message }
func (r *refusal) Unwrap() error { return r.why }

func refuse(reason problem.Reason, format string, args ...any) *refusal {
	return refuseFor(problem.Refused(reason, format, args...))
}

func refuseFor(err error) *refusal {
	return &refusal{why: problem.From(err), status: http.StatusForbidden}
}

func (r *refusal) fix(format string, args ...any) *refusal {
	return &refusal{why: r.why.Fix(format, args...), status: r.status}
}

func (r *refusal) with(status int) *refusal { return &refusal{why: r.why, status: status} }

func consequential(what string) *refusal {
	return refuse(ReasonConsequential, "%s is irreversible-consequential, which no grant allows", what)
}

func notAllowed(to egress.Destination) *refusal {
	r := refuse(ReasonNotAllowed, "%s is not on the run's egress list", printable.Line(to.Entry()))
	if _, err := egress.Parse(to.Entry()); err != nil {
		return r
	}
	return r.fix("add --allow %s", printable.Shell(to.Entry()))
}
