package gateway

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/route"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/meter"
)

// policy is the gateway's decisions, with no I/O.
type policy struct {
	manifest manifest.Manifest
	egress   egress.Policy
	secrets  []secrets.Secret
	// metered holds the hosts on which nothing without a price passes under a cap.
	metered egress.Policy
	capped  bool
}

func newPolicy(m manifest.Manifest, held []secrets.Secret) policy {
	p := policy{manifest: m, egress: m.EgressPolicy(), secrets: held}
	_, p.capped = m.Budget.Money()
	p.metered.Entries = slices.Concat(meter.Providers(), m.Metered)
	for _, secret := range held {
		if secret.Metered {
			p.metered.Entries = append(p.metered.Entries, secret.Hosts...)
		}
	}
	return p
}

func (p policy) wayOut() bool { return p.egress.Public || len(p.egress.Entries) > 0 }

func (p policy) inspects(to egress.Destination) bool {
	return p.metered.Allows(to) || p.manifest.HTTP.Names(to) || len(p.secretsFor(to)) > 0
}

func (p policy) secretsFor(to egress.Destination) (bound []secrets.Secret) {
	for _, secret := range p.secrets {
		if (egress.Policy{Entries: secret.Hosts}).Allows(to) {
			bound = append(bound, secret)
		}
	}
	return bound
}

// local reports whether a connection to this destination never leaves the machine.
func (p policy) local(to egress.Destination) bool {
	addr, mapped := mapping(p.manifest.Hosts, to)
	return mapped && addr.IsLoopback()
}

// checkServerName holds the name in a TLS hello against the one that was checked.
func (p policy) checkServerName(to egress.Destination, serverName string) *refusal {
	name, valid := egress.CleanName(serverName)
	switch {
	case serverName == "" || valid && name == to.Name:
		return nil
	case to.Name == "" && !p.inspects(egress.Destination{Name: name, Port: to.Port}):
		// The address is allowed whatever it is called, but is no way around a host's rules.
		return nil
	}
	return refuse(ReasonWrongName, "a connection to %s asked TLS for %.255q", to, serverName)
}

// ruling is how one request is to be charged.
type ruling struct {
	class route.Class
	flat  money.Amount
	// format is set for a model call.
	format  meter.Format
	isModel bool
}

func (p policy) judge(request route.Request, websocket bool) (ruling, *refusal) {
	var r ruling
	r.format, r.isModel = meter.FormatOf(request.Method, request.Path)
	// A server might cut a model call's path short at one of these, and so reach an endpoint with another price.
	if !route.Plain(request.Path) || p.capped && r.isModel && strings.ContainsAny(request.Path, `%;\`) {
		return r, refuse(ReasonBadPath, "the path %.200q could lead elsewhere on %s than it seems to", request.Path, request.To.Entry())
	}
	verdict := p.manifest.HTTP.Judge(request)
	strict := p.metered.Allows(request.To)
	if r.class = verdict.Class; verdict.Price != nil {
		// Elsewhere, a price says that this is some other service's /v1/messages.
		r.flat, r.isModel = *verdict.Price, r.isModel && strict
	}
	_, socketToModel := meter.FormatOf(http.MethodPost, request.Path)
	switch {
	case verdict.Class >= route.IrreversibleConsequential:
		return r, consequential(describe(request))
	case !verdict.Allowed:
		return r, refuse(ReasonNoRule, "no HTTP rule allows %s", describe(request)).fix("add --http %s", ruleFlag(request, ""))
	case p.capped && websocket && (strict || socketToModel && verdict.Price == nil):
		return r, refuse(ReasonWebSocket, "a WebSocket to %s cannot be metered; send plain requests", request.To).with(http.StatusUpgradeRequired)
	case p.capped && strict && !r.isModel && verdict.Price == nil:
		flags := "--http " + ruleFlag(request, "=PRICE")
		if !p.manifest.HTTP.Names(request.To) {
			// The first rule for a host shuts out all that it does not match.
			flags += " --http " + printable.Shell(request.To.Entry())
		}
		return r, refuse(ReasonNoPrice, "%s has no price, and the run has a money cap", describe(request)).fix("add %s, with 0 if it is free", flags)
	}
	return r, nil
}

func (p policy) expects(request route.Request) bool {
	return slices.ContainsFunc(p.manifest.ExpectedDenials, func(s route.Scope) bool {
		if request.Method != "" {
			return s.Matches(request)
		}
		only := egress.Policy{Entries: []egress.Entry{s.Host}}
		return only.Allows(request.To) || request.To.Port == 0 && only.KnowsName(request.To.Name)
	})
}

func describe(request route.Request) string {
	return fmt.Sprintf("%s %s%s", request.Method, request.To.Entry(), printable.Clip(request.Path, maxPathRecorded))
}

func ruleFlag(request route.Request, price string) string {
	return printable.Shell(describe(request) + price)
}
