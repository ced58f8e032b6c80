package blob

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// catalog knows which packs claim which blobs. It takes about 150 bytes for
// each blob in the store.
type catalog struct {
	mu     sync.RWMutex
	packs  map[string]*pack // nil for an object that is not a well-formed pack
	copies map[digest.Digest][]*slot
}

func newCatalog() *catalog {
	return &catalog{packs: map[string]*pack{}, copies: map[digest.Digest][]*slot{}}
}

// find returns the claimed copies of a blob. The slice is never changed.
func (c *catalog) find(id digest.Digest) []*slot {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.copies[id]
}

func (c *catalog) pack(name string) *pack {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.packs[name]
}

func (c *catalog) add(name string, p *pack) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.packs[name] != nil {
		return
	}
	if c.packs[name] = p; p == nil {
		return
	}
	for i := range p.slots {
		s := &p.slots[i]
		if known := c.copies[s.id]; len(known) == 0 || known[len(known)-1].pack != p {
			c.copies[s.id] = append(known, s)
		}
	}
}

// prune forgets the packs that inv does not show whole, and returns the names
// of those in inv that are not known.
func (c *catalog) prune(inv inventory) (unknown []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, p := range c.packs {
		if inv.objects[name] && (p == nil || inv.chunks[p.nuid] >= p.chunks) {
			continue
		}
		delete(c.packs, name)
		for i := 0; p != nil && i < len(p.slots); i++ {
			id := p.slots[i].id
			c.copies[id] = slices.DeleteFunc(slices.Clone(c.copies[id]), func(s *slot) bool { return s.pack == p })
			if len(c.copies[id]) == 0 {
				delete(c.copies, id)
			}
		}
	}
	return slices.DeleteFunc(inv.named(packPrefix), func(name string) bool {
		_, known := c.packs[name]
		return known
	})
}

// update brings the catalog in line with inv, reading only new packs' indexes.
func (c *catalog) update(ctx context.Context, b *bucket, inv inventory) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, name := range c.prune(inv) {
		group.Go(func() error {
			info, err := b.describe(ctx, name)
			if err != nil {
				return err
			}
			if p := parsePack(name, info); p == nil || inv.chunks[p.nuid] >= p.chunks {
				c.add(name, p)
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *catalog) all() []*pack {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(c.packs)), func(p *pack) bool { return p == nil })
}
