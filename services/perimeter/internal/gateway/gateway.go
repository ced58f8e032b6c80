// Package gateway is the edge of one box. All that the box does to the outside
// ends here, and meets the gates in one order: reversibility, grant, budget.
// The decision is then chained, and only then carried out.
package gateway

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/commands"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/meter"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/netstack"
)

// Recorder writes one box's events, and sets their steps. It is safe for concurrent use.
type Recorder interface {
	// Allow returns nil once the event is in the chain, accepted. If the event
	// was written, its step is not zero, even with an error.
	Allow(ctx context.Context, allowed event.EffectAllowed) (step uint64, err error)
	// Deny returns once the event is in the chain, or ctx has ended.
	Deny(ctx context.Context, denied event.EffectDenied)
	// Charge returns once the event is durable, or never can be.
	Charge(charged event.BudgetCharged)
}

// Config is what one box's gateway enforces.
type Config struct {
	Run event.Key
	// Manifest is the result of Inherit.
	Manifest manifest.Manifest
	// Used and Sent are what the run's earlier boxes left.
	Used event.Usage
	Sent fold.Sent
	// Lex says that the box runs a Lex program, which asks before each effect.
	Lex bool

	Secrets  []secrets.Secret
	Prices   meter.Table
	Commands commands.Registry
	Upstream Upstream
	Recorder Recorder
	Log      zerolog.Logger
}

// Gateway is safe for concurrent use.
type Gateway struct {
	config    Config
	policy    policy
	books     *books
	dialer    *dialer
	authority *authority
	ledger    *keyLedger

	handshakes            *rate.Limiter
	requests, multiplexed *semaphore.Weighted
	// bodies bounds the bytes of model requests that are held in memory.
	bodies    *semaphore.Weighted
	bodyLimit time.Duration

	// life outlasts the box, for as long as what it began is still being metered.
	life context.Context
	end  context.CancelFunc
	mu   sync.Mutex
	shut bool
	work sync.WaitGroup
}

// New returns a gateway that has done nothing yet. It must be closed.
func New(config Config) (*Gateway, error) {
	g := &Gateway{
		config: config, policy: newPolicy(config.Manifest, config.Secrets), books: newBooks(config), ledger: newKeyLedger(config.Sent),
		handshakes: rate.NewLimiter(handshakesPerSecond, netstack.MaxConnections),
		requests:   semaphore.NewWeighted(maxRequests), multiplexed: semaphore.NewWeighted(maxHTTP2),
		bodies: semaphore.NewWeighted(maxBodiesHeld), bodyLimit: bodyLimit,
	}
	g.dialer = newDialer(config.Upstream, config.Manifest)
	if g.policy.wayOut() {
		var err error
		if g.authority, err = newAuthority(config.Run, time.Now()); err != nil {
			return nil, err
		}
	}
	g.life, g.end = context.WithCancel(context.Background())
	return g, nil
}

// Trust holds the certificates that the box must trust: the run's own, and the operator's.
func (g *Gateway) Trust() []byte {
	if g.authority == nil {
		return nil
	}
	return slices.Concat(g.authority.pem(), g.config.Upstream.ExtraCAs)
}

// Env gives each secret's variable its placeholder.
func (g *Gateway) Env() (env []string) {
	for _, secret := range g.config.Secrets {
		env = append(env, string(secret.Name)+"="+secret.Name.Placeholder())
	}
	return env
}

// Serve is box.Ports.Network.
func (g *Gateway) Serve(ctx context.Context, packets io.ReadWriter) {
	if !g.begin() {
		return
	}
	defer g.work.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.life, cancel)()
	if err := netstack.Serve(ctx, packets, g); err != nil {
		g.config.Log.Debug().Err(err).Msg("the box's network has ended")
	}
}

// begin counts one more piece of work, unless the gateway is closing.
func (g *Gateway) begin() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.shut {
		g.work.Add(1)
	}
	return !g.shut
}

// Exhausted is closed when a budget has run out. Nothing is allowed after that.
func (g *Gateway) Exhausted() <-chan struct{} { return g.books.exhausted }

// Exhaustion says which budget has run out, or is nil.
func (g *Gateway) Exhaustion() *problem.Problem { return g.books.exhaustion.Load() }

// Settled returns once no request or command is in flight, or ctx has ended.
func (g *Gateway) Settled(ctx context.Context) { g.books.pending.wait(ctx) }

// Close lets the model calls and commands in flight finish until ctx ends, cuts
// all that is left, and returns when the last event is written.
func (g *Gateway) Close(ctx context.Context) {
	g.mu.Lock()
	g.shut = true
	g.mu.Unlock()
	g.Settled(ctx)
	g.end()
	g.work.Wait()
	g.dialer.close()
	g.books.flushDenials(g.life)
}
