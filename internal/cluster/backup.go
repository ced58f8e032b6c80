package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/bailey-runtime/bailey/internal/backup"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// Backup copies a running fleet's streams into a new directory. wait bounds each
// wait for the nodes, and not the copying. It unlocks c, so that nobody has to wait to revoke.
func (c *Cluster) Backup(ctx context.Context, path string, wait time.Duration) (backup.Index, error) {
	c.Close()
	index := backup.Index{Fleet: c.root.id(services), Began: time.Now().UTC(), Editions: map[backup.Account]int64{}}
	for name, edition := range c.state.Accounts {
		index.Editions[backup.Account(name)] = edition.IssuedAt
	}
	dir, err := backup.Create(path, index)
	if err != nil {
		return index, err
	}
	if err = c.copyAll(ctx, dir, wait); err == nil {
		err = dir.Finish()
	}
	if err != nil {
		dir.Discard()
	}
	return dir.Index, describe(err, "no backup was made", "check the free disk here, and that most of the nodes are up")
}

// copyAll takes each stream before those that it refers to: the cursor, the chains,
// the runs, their files. Leases and mirrors are made anew, and need no copy.
func (c *Cluster) copyAll(ctx context.Context, dir *backup.Dir, wait time.Duration) error {
	// A directory that is out of date may lack a tenant.
	if err := c.withServers(ctx, wait, func(context.Context, *servers) error { return nil }); err != nil {
		return err
	}
	if err := c.copyAccount(ctx, dir, wait, services, bus.State.Stream(), event.AsideStream, event.AuditStream, event.RunsStream); err != nil {
		return err
	}
	for _, name := range c.state.outside() {
		if !name.isTenant() {
			continue
		}
		var streams []string
		for _, config := range tenantStreams(c.state.Tenants[name.tenant()]) {
			streams = append(streams, config.Name)
		}
		if err := c.copyAccount(ctx, dir, wait, name, streams...); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) copyAccount(ctx context.Context, dir *backup.Dir, wait time.Duration, name accountName, streams ...string) error {
	b, err := c.reach(ctx, wait, name)
	if err != nil {
		return err
	}
	defer b.Close()
	for _, stream := range streams {
		err := within(ctx, wait, func(ctx context.Context) error { _, err := b.JS.Stream(ctx, stream); return err })
		if err == nil {
			err = dir.Add(ctx, b.Conn, backup.Account(name), stream)
		}
		if err != nil {
			return fmt.Errorf("the stream %s of %s: %w", stream, name, err)
		}
	}
	return nil
}

func within(ctx context.Context, wait time.Duration, try func(context.Context) error) error {
	ctx, cancel := patient(ctx, wait)
	defer cancel()
	return briefly(ctx, try)
}

func patient(ctx context.Context, wait time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, wait, fmt.Errorf("gave up after %s", wait))
}

func (c *Cluster) reach(ctx context.Context, wait time.Duration, name accountName) (b *bus.Bus, err error) {
	err = within(ctx, wait, func(context.Context) (err error) { b, err = c.dial(name, c.state.servers()...); return err })
	return b, err
}

// withServers calls try until it succeeds, if the directory is the fleet's latest.
func (c *Cluster) withServers(ctx context.Context, wait time.Duration, try func(context.Context, *servers) error) error {
	b, err := c.reach(ctx, wait, system)
	if err != nil {
		return err
	}
	defer b.Close()
	ctx, cancel := patient(ctx, wait)
	defer cancel()
	s := &servers{Bus: b, up: len(c.state.Nodes), quorum: len(c.state.Nodes)/2 + 1}
	return bus.Retry(ctx, func() error {
		if err := c.checkCurrent(ctx, s); err != nil {
			return err
		}
		return try(ctx, s)
	})
}
