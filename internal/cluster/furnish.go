package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// briefly retries with short tries: a request that meets an election gets no answer at all.
func briefly(ctx context.Context, try func(context.Context) error) error {
	limit := 500 * time.Millisecond
	return bus.Retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		limit = min(limit+limit/2, 5*time.Second)
		return try(ctx)
	})
}

func (c *Cluster) furnish(ctx context.Context, b *bus.Bus, name accountName) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, config := range c.state.streams(c.root, name) {
		group.Go(func() error {
			return briefly(ctx, func(ctx context.Context) error { return ensure(ctx, b.JS, config) })
		})
	}
	return group.Wait()
}

func (c *Cluster) furnishOutside(ctx context.Context, origin *bus.Bus, name accountName) error {
	b, err := c.enter(ctx, name)
	if err != nil {
		return err
	}
	defer b.Close()
	feed := feedConfig(c.root, name)
	if !name.isTenant() && !c.state.used(name) {
		// Only a copy, and the last of its readers is gone.
		return briefly(ctx, func(ctx context.Context) error {
			return errors.Join(unless(jetstream.ErrStreamNotFound, b.JS.DeleteStream(ctx, event.AuditStream)),
				unless(jetstream.ErrConsumerNotFound, origin.JS.DeleteConsumer(ctx, event.AuditStream, feed.Durable)))
		})
	}
	err = briefly(ctx, func(ctx context.Context) error {
		_, err := origin.JS.PushConsumer(ctx, event.AuditStream, feed.Durable)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			_, err = origin.JS.CreatePushConsumer(ctx, event.AuditStream, feed)
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.furnish(ctx, b, name)
}

func unless(harmless, err error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// enter is dial to any node, for as long as it takes.
func (c *Cluster) enter(ctx context.Context, name accountName) (b *bus.Bus, err error) {
	err = bus.Retry(ctx, func() (err error) {
		b, err = c.dial(name, c.state.servers()...)
		return err
	})
	return b, err
}
