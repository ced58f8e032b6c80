package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/backup"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Restore fills empty nodes from a backup, and then applies the directory, so that
// later revocations hold. It overwrites only what it left unfinished, and so may be repeated if it was cut short.
func (c *Cluster) Restore(ctx context.Context, dir *backup.Dir, wait time.Duration) error {
	if dir.Fleet != c.root.id(services) {
		return problem.Refused("other_fleet", "the backup is not of the fleet in %s", c.dir).Fix("name that fleet's directory with --dir")
	}
	for name, issued := range dir.Editions {
		if c.state.Accounts[accountName(name)].IssuedAt < issued {
			return c.outdated(fmt.Sprintf("the account %.80s", name))
		}
	}
	if err := c.refill(ctx, dir, wait); err != nil {
		return describe(err, "the restore is not finished", "start the nodes, and run this command again")
	}
	applying, cancel := patient(ctx, wait)
	defer cancel()
	if _, err := c.Apply(applying); err != nil {
		return err
	}
	return describe(c.awaitMirrors(ctx, wait), "all is restored, but the tenants do not yet see all of their chains", "start the services; the mirrors go on filling")
}

func (c *Cluster) awaitMirrors(ctx context.Context, wait time.Duration) error {
	origin, err := c.reach(ctx, wait, services)
	if err != nil {
		return err
	}
	defer origin.Close()
	for _, name := range c.state.outside() {
		err := within(ctx, wait, func(ctx context.Context) error {
			feed, err := origin.JS.PushConsumer(ctx, event.AuditStream, c.root.feed(name))
			if err == nil && feed.CachedInfo().NumPending > 0 {
				err = fmt.Errorf("%s lacks %d messages", name, feed.CachedInfo().NumPending)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) refill(ctx context.Context, dir *backup.Dir, wait time.Duration) error {
	if err := c.withServers(ctx, wait, c.clearTheWay); err != nil {
		return err
	}
	buses := map[backup.Account]*bus.Bus{}
	var missing []int
	for n, stream := range dir.Streams {
		if buses[stream.Account] == nil {
			b, err := c.reach(ctx, wait, accountName(stream.Account))
			if err != nil {
				return err
			}
			defer b.Close()
			buses[stream.Account] = b
		}
		switch info, err := look(ctx, wait, buses[stream.Account], stream.Name); {
		case err != nil:
			return err
		case info == nil || stream.Began(info.Config):
			missing = append(missing, n)
		case info.State.LastSeq != stream.LastSeq():
			return problem.Refused("not_empty", "the nodes already have a stream %s of %s, and it is not the backup's", stream.Name, stream.Account).
				Fix("start every node on an empty store, and restore before any other cluster command")
		}
	}
	// Backwards, so that no stream is ever there without those that it refers to.
	for _, n := range slices.Backward(missing) {
		stream := dir.Streams[n]
		if err := refillOne(ctx, buses[stream.Account], dir, n, wait); err != nil {
			return fmt.Errorf("the stream %s of %s: %w", stream.Name, stream.Account, err)
		}
	}
	return nil
}

func refillOne(ctx context.Context, b *bus.Bus, dir *backup.Dir, n int, wait time.Duration) error {
	stream := dir.Streams[n]
	info, err := look(ctx, wait, b, stream.Name)
	if err == nil && info != nil && stream.Began(info.Config) {
		err = b.JS.DeleteStream(ctx, stream.Name)
	}
	if err == nil {
		err = whenPlaceable(wait, func() error { return dir.Restore(ctx, b.Conn, n) })
	}
	if err != nil {
		return err
	}
	return within(ctx, wait, func(ctx context.Context) error { return complete(ctx, b, stream) })
}

// whenPlaceable waits for nodes that have only just met. Any other failure may have left a stream half made.
func whenPlaceable(wait time.Duration, create func() error) error {
	const noPeers, notAvailable jetstream.ErrorCode = 10005, 10008
	for deadline := time.Now().Add(wait); ; time.Sleep(100 * time.Millisecond) {
		err := create()
		if api, ok := errors.AsType[*jetstream.APIError](err); !ok || api.ErrorCode != noPeers && api.ErrorCode != notAvailable || time.Now().After(deadline) {
			return err
		}
	}
}

// clearTheWay gives the nodes their accounts, unless a service is connected: it
// would remember a stream that is longer than the backup's.
func (c *Cluster) clearTheWay(ctx context.Context, s *servers) error {
	answers, err := s.ask(ctx, "$SYS.REQ.ACCOUNT."+c.root.id(services)+".CONNZ", "")
	if err != nil {
		return err
	}
	for _, text := range answers {
		var answer struct {
			Data *struct{ Connections []struct{ Name, IP string } }
		}
		if json.Unmarshal([]byte(text), &answer) != nil || answer.Data == nil {
			return fmt.Errorf("a node did not list its connections: %.200s", text)
		}
		for _, conn := range answer.Data.Connections {
			if conn.Name != s.Conn.Opts.Name {
				return problem.Refused("services_running", "%.100q is connected from %s", conn.Name, conn.IP).
					Fix("stop every control service and worker, and start them only after the restore")
			}
		}
	}
	for _, name := range c.state.accounts() {
		token, err := c.state.token(c.root, name)
		if err == nil {
			err = s.push(ctx, c.root.id(name), token)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// look returns nil for a stream that does not exist.
func look(ctx context.Context, wait time.Duration, b *bus.Bus, name string) (info *jetstream.StreamInfo, err error) {
	err = within(ctx, wait, func(ctx context.Context) error {
		stream, err := b.JS.Stream(ctx, name)
		if err == nil {
			info = stream.CachedInfo()
		} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return nil
	})
	return info, err
}

// complete succeeds once most nodes have the stream. It is uploaded to one.
func complete(ctx context.Context, b *bus.Bus, want backup.Stream) error {
	stream, err := b.JS.Stream(ctx, want.Name)
	if err != nil {
		return err
	}
	info, copies := stream.CachedInfo(), 1
	if info.Cluster != nil {
		for _, peer := range info.Cluster.Replicas {
			if peer.Current {
				copies++
			}
		}
	}
	if info.State.LastSeq != want.LastSeq() || copies <= info.Config.Replicas/2 {
		return fmt.Errorf("%d nodes have it, up to message %d of %d", copies, info.State.LastSeq, want.LastSeq())
	}
	return backup.Complete(ctx, b.JS, info.Config)
}
