package checker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// storeLimit is how long a run's capsules may take, outages of the bus included.
const storeLimit = 10 * time.Minute

// stores are the tenants' blobs. They are safe for concurrent use.
type stores struct {
	bus     *bus.Bus
	options blob.WriterOptions

	mu     sync.Mutex
	opened map[event.Tenant]*blob.Store
}

// shelf reads a tenant's blobs, and adds to them.
type shelf struct {
	*blob.Store
	*blob.Writer
}

func (s *stores) open(tenant event.Tenant) *blob.Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened == nil {
		s.opened = map[event.Tenant]*blob.Store{}
	}
	if s.opened[tenant] == nil {
		s.opened[tenant] = blob.Open(s.bus.For(tenant).JS, string(tenant))
	}
	return s.opened[tenant]
}

// with repeats work that the bus cut short, since that says nothing about the
// run. What work wrote is shielded from gc until shield ends.
func (s *stores) with(shield context.Context, tenant event.Tenant, work func(context.Context, shelf) error) error {
	ctx, cancel := context.WithTimeout(shield, storeLimit)
	defer cancel()
	store := s.open(tenant)
	return bus.Retry(ctx, func() error {
		writer := store.NewWriter(s.options)
		release := func() { _ = writer.Close(context.WithoutCancel(shield)) } // a lock that stays behind expires
		err := work(ctx, shelf{store, writer})
		if err == nil {
			context.AfterFunc(shield, release)
			return nil
		}
		if release(); problem.Is(err, blob.ReasonLockLost) {
			return errors.New(err.Error()) // Retry gives up on a problem
		}
		return err
	})
}
