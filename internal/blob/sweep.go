package blob

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// sweep deletes before it rewrites, since the disk may be nearly full.
func (c *collection) sweep(ctx context.Context, live map[digest.Digest]bool) error {
	needed, err := c.chooseCopies(ctx, live)
	if err != nil {
		return err
	}
	var dead []string
	var sparse []*pack
	for _, name := range c.first.named(packPrefix) {
		switch p := c.store.catalog.pack(name); {
		case !c.now.objects[name]:
		case p == nil || len(needed[p]) == 0:
			dead = append(dead, name)
		case 4*weigh(needed[p]) <= 3*p.weight():
			sparse = append(sparse, p)
		default:
			c.report.PacksKept++
		}
	}
	owners, err := c.chunkOwners(ctx)
	if err != nil {
		return err
	}
	for nuid := range c.first.chunks {
		if owners[nuid] == 0 {
			if err := c.deleteChunks(ctx, nuid); err != nil {
				return err
			}
		}
	}
	for _, name := range dead {
		if err := c.delete(ctx, name, owners); err != nil {
			return err
		}
		c.report.PacksDeleted++
	}
	if err := c.rewrite(ctx, sparse, needed, owners); err != nil {
		return err
	}
	return c.dropDenunciations(ctx)
}

// dropDenunciations removes those whose packs are gone.
func (c *collection) dropDenunciations(ctx context.Context) error {
	for name := range c.first.denounced() {
		meta, err := c.bucket.readLeader(ctx, query{LastFor: c.bucket.metaSubject(name)})
		if err == nil && meta == nil {
			err = c.purge(ctx, c.bucket.metaSubject(damagedPrefix+name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A slot's weight includes its row of the index, so that packs of tiny blobs
// are rewritten too.
func (p *pack) weight() int64 { return int64(p.size + len(p.slots)*indexRowSize) }

func weigh(slots []*slot) (weight int64) {
	for _, s := range slots {
		weight += int64(s.size) + int64(indexRowSize)
	}
	return weight
}

// chooseCopies picks the one copy to keep of each live blob. Where there are
// several it reads them, so that a false claim never outlives a true one.
func (c *collection) chooseCopies(ctx context.Context, live map[digest.Digest]bool) (map[*pack][]*slot, error) {
	needed := map[*pack][]*slot{}
	var contested [][]*slot
	for id := range live {
		if copies := c.store.catalog.find(id); len(copies) == 1 {
			needed[copies[0].pack] = append(needed[copies[0].pack], copies[0])
		} else if len(copies) > 1 {
			contested = append(contested, slices.SortedFunc(slices.Values(copies), c.byPreference))
		}
	}
	// In this order each pack is read once, and whole packs win or lose.
	slices.SortFunc(contested, func(a, b []*slot) int { return byPosition(a[0], b[0]) })
	for _, copies := range contested {
		if kept, _, err := c.store.firstSound(ctx, c.bucket, copies); err == nil {
			needed[kept.pack] = append(needed[kept.pack], kept)
		} else if !errors.Is(err, errDamaged) {
			return nil, err
		}
	}
	return needed, nil
}

// byPreference puts last the packs of writers that came after this collection,
// which hold second copies of whatever they were given.
func (c *collection) byPreference(a, b *slot) int {
	switch settled := c.first.objects[a.pack.name]; {
	case settled == c.first.objects[b.pack.name]:
		return byPosition(a, b)
	case settled:
		return -1
	}
	return 1
}

func byPosition(a, b *slot) int {
	return cmp.Or(strings.Compare(a.pack.name, b.pack.name), cmp.Compare(a.offset, b.offset))
}

// chunkOwners counts the objects that claim each run of chunks. None is an
// interrupted write; more than one is an object posing as another, whose
// deletion must not take the chunks.
func (c *collection) chunkOwners(ctx context.Context) (map[string]int, error) {
	owners := map[string]int{}
	for _, name := range c.now.named("") {
		if p := c.store.catalog.pack(name); p != nil {
			owners[p.nuid]++
			continue
		}
		info, err := c.bucket.describe(ctx, name)
		if err != nil {
			return nil, err
		}
		owners[info.NUID]++
	}
	return owners, nil
}

// delete removes the index first, so that no one relies on a pack that is
// half gone.
func (c *collection) delete(ctx context.Context, name string, owners map[string]int) error {
	info, err := c.bucket.describe(ctx, name)
	if err != nil {
		return err
	}
	if err := c.purge(ctx, c.bucket.metaSubject(name)); err != nil {
		return err
	}
	if owners[info.NUID]--; owners[info.NUID] != 0 || c.first.chunks[info.NUID] == 0 {
		return nil
	}
	if p := c.store.catalog.pack(name); p == nil || p.nuid != info.NUID {
		return c.deleteChunks(ctx, info.NUID)
	}
	c.report.BytesFreed += int64(info.Size)
	return c.purge(ctx, c.bucket.chunkSubject(info.NUID))
}

// deleteChunks removes chunks whose size no sound index gives.
func (c *collection) deleteChunks(ctx context.Context, nuid string) error {
	next := query{Sequence: 1, NextFor: c.bucket.chunkSubject(nuid)}
	for range min(c.now.chunks[nuid], maxPackChunks) {
		chunk, err := c.bucket.read(ctx, next)
		if err != nil {
			return err
		} else if chunk == nil {
			break
		}
		c.report.BytesFreed += int64(len(chunk.Data))
		next.Sequence = chunk.Sequence + 1
	}
	return c.purge(ctx, next.NextFor)
}

func (c *collection) purge(ctx context.Context, subject string) error {
	if c.dryRun {
		return nil
	}
	if err := c.lock.renew(ctx); err != nil {
		return err
	}
	return c.bucket.purge(ctx, subject, 0)
}

// rewrite moves the needed blobs of sparse packs into new ones. An old pack is
// deleted as soon as its blobs are durable elsewhere, so the store grows by at
// most one pack meanwhile.
func (c *collection) rewrite(ctx context.Context, sparse []*pack, needed map[*pack][]*slot, owners map[string]int) error {
	var next draft
	var drained []*pack
	seal := func() error {
		if !next.empty() {
			p, err := c.bucket.store(ctx, next)
			if err != nil {
				return err
			}
			c.report.BytesFreed -= p.stored
		}
		for _, p := range drained {
			if err := c.delete(ctx, p.name, owners); err != nil {
				return err
			}
			c.report.PacksRewritten++
		}
		next, drained = draft{}, nil
		return nil
	}
	for _, p := range sparse {
		moving := needed[p]
		if c.dryRun {
			c.report.BytesFreed -= p.stored * weigh(moving) / p.weight()
			moving = nil
		}
		slices.SortFunc(moving, byPosition)
		for _, s := range moving {
			data, err := c.store.read(ctx, c.bucket, s)
			if errors.Is(err, errDamaged) {
				continue
			} else if err == nil && !next.fits(data) {
				err = seal()
			}
			if err != nil {
				return err
			}
			next.add(s.id, data)
		}
		drained = append(drained, p)
	}
	return seal()
}
