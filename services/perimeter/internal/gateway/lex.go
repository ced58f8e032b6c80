package gateway

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/needs"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/purse"
)

const maxTargetRecorded = 512

// lexEffect gives a Lex program leave for one effect, which the box then
// carries out within its own walls. The box's word is taken only for what it asks.
func (g *Gateway) lexEffect(ctx context.Context, call box.Call, effect *event.Effect) (box.Answer, error) {
	var asked wire.LexEffect
	err := json.Unmarshal(call.Arguments, &asked)
	needed, known := needs.Of(asked.Function)
	target := string(asked.Target)
	if needed.Network != grant.NetworkNone {
		target = withoutCredentials(target)
	}
	*effect = event.Effect{
		Kind: event.EffectLex, Function: printable.Clip(asked.Function, maxNameRecorded), Target: printable.Clip(target, maxTargetRecorded),
	}
	switch given := g.policy.manifest.Grant; {
	case err != nil || !known:
		return box.Answer{}, refuse(ReasonUnknownEffect, "%q is no function of Lex's library", effect.Function).
			fix("check that bailey and bailey-guest come from the same build")
	case !needed.Leq(given):
		return box.Answer{}, refuse(ReasonEffectNotGranted, "%s needs %s, and the run has %s", effect.Function, needed, given).
			fix("raise the grant to %s", needed.Join(given))
	}
	t, err := g.books.admit(ctx, effect, event.Usage{Commands: 1}, purse.Flat(0))
	if err == nil {
		t.settle(t.hold.Reserved())
	}
	return box.Answer{}, err
}

// withoutCredentials drops a URL's user, query and fragment, also if it does not parse.
func withoutCredentials(url string) string {
	if end := strings.IndexAny(url, "?#"); end >= 0 {
		url = url[:end]
	}
	start := 0
	if scheme := strings.Index(url, "://"); scheme >= 0 {
		start = scheme + len("://")
	}
	authority, _, _ := strings.Cut(url[start:], "/")
	return url[:start] + url[start+strings.LastIndexByte(authority, '@')+1:]
}
