package perimeter

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/internal/vault"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/commands"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/gateway"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/meter"
)

const (
	// settleLimit is how long the calls in flight may take once a program has ended or a budget has run out.
	settleLimit = time.Minute
	// lastAnswer is the time that a program has to read its 402 and end by itself.
	lastAnswer = 2 * time.Second
)

// EdgeConfig is what the operator gives every box's gateway. Files are read afresh for each box.
type EdgeConfig struct {
	Secrets secrets.Store
	// Commands is the directory of mediated commands.
	Commands string
	// Prices is a file that need not exist.
	Prices string
	// ExtraCAs, if set, is a file of certificate authorities to trust beside the system's.
	ExtraCAs string
	Proxies  httpproxy.Config
}

// openGateway refuses a run whose secrets or commands this host lacks.
func (a *attempt) openGateway(ctx context.Context, p policy, used event.Usage, lex bool) (_ *gateway.Gateway, err error) {
	edge := a.p.config.Edge
	config := gateway.Config{
		Run: a.run.Key, Manifest: p.manifest, Used: used, Sent: a.run.Sent, Commands: commands.Registry{Dir: edge.Commands},
		Lex: lex, Recorder: recorder{ctx, a.journal}, Log: a.p.env.Log.With().Stringer("run", a.run.Key).Logger(),
	}
	for _, name := range p.manifest.Commands {
		if _, err := config.Commands.Load(name); err != nil {
			return nil, err
		}
	}
	for _, name := range p.manifest.Secrets {
		secret, err := a.secret(name)
		if err != nil {
			return nil, err
		}
		config.Secrets = append(config.Secrets, secret)
	}
	if p.spec.Grant.Network > grant.NetworkLoopback {
		if config.Upstream, err = gateway.NewUpstream(edge.Proxies, edge.ExtraCAs); err != nil {
			return nil, err
		}
		own, err := readPrices(edge.Prices)
		if err != nil {
			return nil, problem.Refused("bad_prices", "the prices in %s cannot be read: %v", edge.Prices, err).Fix("the operator must mend or remove that file")
		}
		config.Prices = meter.BuiltIn().With(own).With(p.manifest.Prices)
	}
	return gateway.New(config)
}

// secret comes from the vault in a fleet, and is then only ever in memory.
func (a *attempt) secret(name manifest.SecretName) (secrets.Secret, error) {
	env := a.p.env
	if env.Member == nil {
		return a.p.config.Edge.Secrets.For(a.lineage.root, name)
	}
	worker := vault.Worker{Bus: env.Bus, Signer: env.Signer, Keys: env.Roster, Log: env.Log}
	return worker.Fetch(a.unhalted, vault.Want{Key: a.run.Key, Box: a.run.Box(), Name: name})
}

func readPrices(path string) ([]manifest.Price, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, manifest.MaxSize+1))
	if err != nil {
		return nil, err
	}
	return manifest.ParsePrices(data)
}

// haltWhenExhausted ends the box once a budget has run out, and what it had paid for has arrived.
func (a *attempt) haltWhenExhausted(ctx context.Context, g *gateway.Gateway) {
	select {
	case <-g.Exhausted():
	case <-ctx.Done():
		return
	}
	settling, cancel := context.WithTimeout(ctx, settleLimit)
	defer cancel()
	g.Settled(settling)
	select {
	case <-time.After(lastAnswer):
		a.haltBox(halt{cause: event.CauseBudget, why: g.Exhaustion(), grace: budgetGrace})
	case <-ctx.Done():
	}
}

// closeGateway hears out the calls that the program left behind, so that they
// are charged at their cost and not at their worst case. h is what ended it, if anything did.
func (a *attempt) closeGateway(ctx context.Context, g *gateway.Gateway, h *halt) {
	limit := settleLimit
	switch {
	case h == nil:
		// A stop may still come.
		ctx = a.killed
	case h.grace == 0:
		limit = 0
	default:
		limit = stopGrace
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	g.Close(ctx)
}

// exhaustedFirst makes a budget that ran out the cause of the end, whatever the program or its box did next.
func exhaustedFirst(h *halt, exhaustion *problem.Problem) *halt {
	if exhaustion == nil || h != nil && h.death == nil {
		return h
	}
	return &halt{cause: event.CauseBudget, why: exhaustion, grace: budgetGrace}
}
