package perimeter

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/image"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// pullLimit bounds a pull, which the run's own clock does not: that starts with the box.
const pullLimit = 30 * time.Minute

// openImage returns the root that the request pins, or nil if it has no image.
func (a *attempt) openImage(rung manifest.Rung) (*box.Root, error) {
	ref := a.run.Request.Image()
	if ref == "" {
		return nil, nil
	}
	if err := image.CheckRung(rung); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(a.unhalted, pullLimit)
	defer cancel()
	cache := image.NewCache(a.p.config.Cache)
	cache.BeforePull = func(ctx context.Context) error {
		r, err := a.journal.step(ctx, func(step event.Step) event.Data {
			return event.EffectAllowed{Step: step, Effect: event.Effect{Kind: event.EffectPull, Target: string(ref)}}
		})
		if err != nil {
			return err
		}
		return r.wait(ctx)
	}
	var err error
	if a.image, err = cache.Pinned(ctx, ref); err != nil {
		return nil, err
	}
	return &box.Root{Dir: a.image.Dir(), Disk: a.image.Disk}, nil
}

func (a *attempt) closeImage() {
	if a.image == nil {
		return
	}
	if err := a.image.Close(); err != nil {
		a.p.env.Log.Warn().Err(err).Stringer("run", a.run.Key).Msg("could not note the use of an image; gc may free it early")
	}
}
