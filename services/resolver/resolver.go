// Package resolver matches each admitted run to a live host. It queues a run
// whose hosts are busy, and refuses one that no host can run as declared.
// In a fleet it also hands each run's secrets to the worker that holds it.
package resolver

import (
	"context"

	"github.com/bailey-runtime/bailey/internal/service"
)

// Run serves until ctx ends.
func Run(ctx context.Context, env service.Env) (err error) {
	loop := service.NewLoop(env)
	if loop.Decide, err = newPlacer(ctx, env, loop.Poke); err != nil {
		return err
	}
	if env.Member != nil {
		closeVault, err := openVault(ctx, env, loop)
		if err != nil {
			return err
		}
		defer closeVault()
	}
	return loop.Run(ctx)
}
