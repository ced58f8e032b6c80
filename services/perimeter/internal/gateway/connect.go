package gateway

import (
	"context"
	"errors"
	"io"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/netstack"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/purse"
)

const maxHostRecorded = 255

var oneCall = event.Usage{APICalls: 1}

func effectOn(kind event.EffectKind, to egress.Destination) event.Effect {
	return event.Effect{Kind: kind, Host: printable.Clip(to.Host(), maxHostRecorded), Port: to.Port}
}

// Lookup implements netstack.Handler.
func (g *Gateway) Lookup(ctx context.Context, name string) bool {
	if g.policy.egress.KnowsName(name) {
		return true
	}
	if name == "" {
		name = "."
	}
	to := egress.Destination{Name: name}
	g.deny(ctx, effectOn(event.EffectLookup, to), to, notAllowed(to))
	return false
}

// Stray implements netstack.Handler.
func (g *Gateway) Stray(ctx context.Context, protocol netstack.Protocol, to egress.Destination) {
	effect := effectOn(event.EffectPacket, to)
	effect.Target = string(protocol)
	g.deny(ctx, effect, to, refuse(ReasonNotTCP, "only TCP leaves a box, and this was %s to %s", protocol, to))
}

// Dropped implements netstack.Handler.
func (g *Gateway) Dropped() { g.books.denials.drop() }

// Connect implements netstack.Handler.
func (g *Gateway) Connect(ctx context.Context, to egress.Destination, accept func() (netstack.Conn, error)) {
	effect := effectOn(event.EffectConnect, to)
	if !g.policy.egress.Allows(to) {
		g.deny(ctx, effect, to, notAllowed(to))
		return
	}
	if no := g.dialer.refused.recall(to); no != nil {
		g.deny(ctx, effect, to, no)
		return
	}
	// Proxies take plain HTTP as requests, and rarely as a tunnel.
	if g.policy.inspects(to) || to.Port == 80 && g.dialer.proxyFor(to, false) != nil {
		if conn, err := accept(); err == nil {
			g.inspect(ctx, to, conn)
		}
		return
	}
	t, err := g.books.admit(ctx, &effect, oneCall, purse.Flat(0))
	var result event.Result
	if err == nil {
		result, err = g.tunnel(ctx, to, accept)
	}
	if no, denied := errors.AsType[*refusal](err); denied {
		g.deny(ctx, effect, to, no)
	}
	if t != nil {
		if err != nil && ctx.Err() == nil {
			result.Problem = problem.From(err)
		}
		t.close(oneCall, result)
	}
}

// tunnel dials before it accepts, because in many protocols the server speaks
// first. No byte of the box's passes before its TLS hello, if it sends one, is checked.
func (g *Gateway) tunnel(ctx context.Context, to egress.Destination, accept func() (netstack.Conn, error)) (event.Result, error) {
	server, err := g.dialer.dial(ctx, to)
	if err != nil {
		return event.Result{}, err
	}
	defer server.Close()
	conn, err := accept()
	if err != nil {
		return event.Result{}, err
	}
	defer conn.Close()
	return relay(ctx, conn, server, func() (io.Reader, error) {
		serverName, replay, err := peekHello(conn)
		if errors.Is(err, errBadHello) {
			return nil, refuse(ReasonWrongName, "a connection to %s began like TLS, with no hello that could be read", to)
		}
		if no := g.policy.checkServerName(to, serverName); no != nil {
			return nil, no
		}
		return replay, err
	})
}
