package gate

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// denial is why a use is refused. Its zero value is none.
type denial struct {
	rule          lexicon.Rule
	message, hint string
	// fix is nil if no grant would allow the use.
	fix *lexicon.Fields
}

// edge asks of a target what the gateway will.
func (j *judge) edge(at syntax.Pos, t target) denial {
	if t.to.Port == 0 {
		return denial{rule: lexicon.RuleEgress, message: "the URL has no valid host and port, so no egress entry can allow it", hint: "mend the URL"}
	}
	if ownLoopback(t.to) {
		return denial{}
	}
	j.hosts[t.to.Entry()] = true
	if !j.policy.Allows(t.to) {
		entry, err := egress.Parse(t.to.Entry())
		d := denial{rule: lexicon.RuleEgress, message: fmt.Sprintf("%s is not on the egress list", t.to)}
		if err == nil {
			d.fix = &lexicon.Fields{Egress: []egress.Entry{entry}}
		}
		return d
	}
	if !t.web || !j.manifest.HTTP.Names(t.to) || !j.spend(at, len(j.manifest.HTTP)*(len(t.path.text)+route.MaxPatternSize)) {
		return denial{}
	}
	return ruled(j.manifest.HTTP, t)
}

func ruled(rules route.Rules, t target) denial {
	request := strings.TrimSpace(fmt.Sprintf("%s %s%s", t.method, t.to.Entry(), printable.Clip(t.path.text, 200)))
	var verdict route.Verdict
	switch {
	case t.path.whole && !route.Plain(t.path.text):
		return denial{rule: lexicon.RuleHTTP, message: request + " could lead elsewhere than it seems to", hint: "write the path that it leads to"}
	case t.path.whole && t.method != "":
		verdict = rules.Judge(route.Request{To: t.to, Method: t.method, Path: t.path.text})
	default:
		verdict = atBest(rules, t)
	}
	if !t.path.whole {
		request += "..."
	}
	switch {
	case verdict.Class >= route.IrreversibleConsequential:
		return denial{
			rule: lexicon.RuleHTTP, message: fmt.Sprintf("%s is %s, which no grant allows", request, verdict.Class),
			hint: "leave this request to a person",
		}
	case verdict.Allowed:
		return denial{}
	}
	d := denial{rule: lexicon.RuleHTTP, message: "no HTTP rule allows " + request}
	if host, err := egress.Parse(t.to.Entry()); err == nil {
		scope := route.Scope{Host: host, Path: pattern(t.path)}
		if t.method != "" {
			scope.Methods = []route.Method{t.method}
		}
		d.fix = &lexicon.Fields{HTTP: []route.Scope{scope}}
	}
	return d
}

// atBest judges a request that is known in part. It refuses only what would be refused however the rest turns out.
func atBest(rules route.Rules, t target) (verdict route.Verdict) {
	for _, rule := range rules {
		method := t.method
		if len(rule.Methods) > 0 {
			method = cmp.Or(method, rule.Methods[0])
		}
		// The completion is one that the rule would match, if any does.
		request := route.Request{To: t.to, Method: method, Path: complete(t.path, rule.Path)}
		if !rule.Matches(request) {
			continue
		}
		if rule.Class < route.IrreversibleConsequential {
			verdict.Allowed = true
			continue
		}
		segments := strings.Count(rule.Path.String(), "/")
		everyPath := t.path.whole || strings.HasSuffix(rule.Path.String(), "/**") && segments <= strings.Count(t.path.text, "/")
		if everyPath && (t.method != "" || len(rule.Methods) == 0) {
			verdict.Class = rule.Class
		}
	}
	return verdict
}

func complete(path known, p route.Pattern) string {
	if path.whole {
		return path.text
	}
	have, want := strings.Split(path.text, "/"), strings.Split(p.String(), "/")
	last := len(have) - 1
	if last >= len(want) {
		return path.text
	}
	if want[last] == "*" || strings.HasPrefix(want[last], have[last]) {
		have[last] = want[last]
	}
	return strings.Join(append(have, want[last+1:]...), "/")
}

// pattern is the narrowest that matches path, and that a manifest can hold.
func pattern(path known) route.Pattern {
	text, err := url.PathUnescape(path.text)
	if exact, invalid := route.ParsePattern(text); path.whole && err == nil && invalid == nil && !strings.ContainsAny(text, "*=") {
		return exact
	}
	for text = text[:min(len(text), route.MaxPatternSize)]; strings.Contains(text, "/"); {
		text = text[:strings.LastIndexByte(text, '/')]
		if below, err := route.ParsePattern(text + "/**"); err == nil && !strings.Contains(text, "=") {
			return below
		}
	}
	return ""
}

// label holds the host of a net("HOST") against the egress list. With no port, any port will do.
func (j *judge) label(text string) (d denial, leavesBox bool) {
	if t, isURL := parseTarget(known{text, true}, ""); isURL && t.to.Port != 0 {
		text = t.to.String()
	}
	entry, err := egress.Parse(text)
	if err != nil {
		return denial{rule: lexicon.RuleEgress, message: "the label " + err.Error(), hint: `name a host, as in net("api.example.com")`}, false
	}
	host, _, err := net.SplitHostPort(text)
	portless := err != nil
	if portless {
		host = strings.Trim(text, "[]")
	}
	to, single := parseHost(host)
	if single && ownLoopback(to) {
		return denial{}, false
	}
	j.hosts[text] = true
	if j.policy.Covers(entry) || portless && onSomePort(j.policy, host) {
		return denial{}, true
	}
	message := fmt.Sprintf("the label names %s, which is not on the egress list", text)
	return denial{rule: lexicon.RuleEgress, message: message, fix: &lexicon.Fields{Egress: []egress.Entry{entry}}}, true
}

func onSomePort(policy egress.Policy, host string) bool {
	return slices.ContainsFunc(policy.Entries, func(listed egress.Entry) bool {
		_, port, err := net.SplitHostPort(listed.String())
		if err != nil {
			return false
		}
		entry, err := egress.Parse(net.JoinHostPort(host, port))
		return err == nil && egress.Policy{Entries: []egress.Entry{listed}}.Covers(entry)
	})
}

// dial is what any connection out of the box needs.
var dial = grant.Grant{Network: grant.NetworkAllowlist}
