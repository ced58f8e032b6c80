package supervisor

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/retain"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/internal/vault"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// glance is how often the roster is looked at, and the shortest time between two passes.
	glance = 250 * time.Millisecond
	// A tenant gets passesPerPeriod passes in its retention period, and at least one in longestRest.
	passesPerPeriod = 8
	longestRest     = 6 * time.Hour
	retryRest       = time.Minute
	passLimit       = time.Hour
	// passesAtOnce keeps one slow tenant from holding up the rest.
	passesAtOnce = 4
)

// upkeep is where one tenant's retention stands. Nothing of it is stored: a restart costs one pass.
type upkeep struct {
	// retainSecs and revoked are the terms that next was reckoned under.
	retainSecs uint32
	revoked    bool
	next       time.Time
	cutoff     time.Time
	// busy is held while a goroutine owns the rest.
	busy sync.Mutex
}

// keepUp applies each tenant's terms until ctx ends. Replicas need not know of
// each other: the blob store lets one collect at a time.
func keepUp(ctx context.Context, env service.Env) {
	var passes sync.WaitGroup
	defer passes.Wait()
	tenants, slots := map[event.Tenant]*upkeep{}, make(chan struct{}, passesAtOnce)
	ticker := time.NewTicker(glance)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for name, terms := range env.Roster.Now().Tenants {
			if tenants[name] == nil {
				tenants[name] = new(upkeep)
			}
			u := tenants[name]
			if !u.busy.TryLock() {
				continue
			}
			if !u.due(terms, time.Now()) {
				u.busy.Unlock()
				continue
			}
			passes.Go(func() {
				defer u.busy.Unlock()
				slots <- struct{}{}
				defer func() { <-slots }()
				u.tend(ctx, env, name)
			})
		}
	}
}

func (u *upkeep) due(terms event.TenantTerms, now time.Time) bool {
	if u.retainSecs != terms.RetainSecs || u.revoked != terms.Revoked {
		u.retainSecs, u.revoked, u.next = terms.RetainSecs, terms.Revoked, now
	}
	return (terms.RetainSecs > 0 || terms.Revoked) && !now.Before(u.next)
}

func (u *upkeep) tend(ctx context.Context, env service.Env, tenant event.Tenant) {
	rest := longestRest
	if u.retainSecs > 0 {
		rest = min(time.Duration(u.retainSecs)*time.Second/passesPerPeriod, longestRest)
	}
	limited, cancel := context.WithTimeout(ctx, passLimit)
	defer cancel()
	if err := u.apply(limited, env, tenant); err != nil {
		rest = min(rest, retryRest)
		switch {
		case ctx.Err() != nil:
		case problem.Is(err, blob.ReasonBusy):
			env.Log.Info().Err(err).Str("tenant", string(tenant)).Msg("put off retention")
		default:
			env.Log.Warn().Err(err).Str("tenant", string(tenant)).Msg("could not apply retention; trying again")
		}
	}
	// Two replicas that met each other's lock must not meet again.
	u.next = time.Now().Add(rest + rand.N(rest/4+2*glance)) //nolint:gosec // only a spread
}

func (u *upkeep) apply(ctx context.Context, env service.Env, tenant event.Tenant) error {
	started := time.Now()
	// The terms are read afresh, since what is removed under old ones cannot be put back.
	if err := env.Roster.Refresh(ctx); err != nil {
		return err
	}
	terms := env.Roster.Now().Tenants[tenant]
	if terms.Revoked && env.Member != nil {
		if err := forgetSecrets(ctx, env, tenant); err != nil {
			return err
		}
	}
	if terms.RetainSecs == 0 {
		return nil
	}
	pass := retain.Pass{Bus: env.Bus, Keys: env.Roster, Tenant: tenant, OlderThan: time.Duration(terms.RetainSecs) * time.Second}
	if due, err := pass.Due(ctx, u.cutoff); err != nil || !due {
		return err
	}
	report, err := pass.Run(ctx)
	if err != nil {
		return err
	}
	u.cutoff = report.Cutoff
	env.Log.Info().Str("tenant", string(tenant)).Int("runs_kept", len(report.Kept)).Int("output_runs", report.OutputRuns).
		Int64("blob_bytes", report.Blobs.BytesFreed).Dur("took", time.Since(started)).Msg("applied retention")
	return nil
}

// forgetSecrets keeps a revoked tenant's keys from whoever is next given its name.
func forgetSecrets(ctx context.Context, env service.Env, tenant event.Tenant) error {
	revoked := false
	err := vault.Shelf{Bus: env.Bus, Tenant: tenant}.Clear(ctx, func() (bool, error) {
		err := env.Roster.Refresh(ctx)
		revoked = env.Roster.Now().Tenants[tenant].Revoked
		return revoked, err
	})
	if err == nil && revoked {
		env.Log.Info().Str("tenant", string(tenant)).Msg("deleted the secrets of a revoked tenant")
	}
	return err
}
