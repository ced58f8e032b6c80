package blob

import (
	"container/list"
	"sync"
)

const (
	cacheBytes = 48 << 20
	// entryCost keeps tiny and damaged packs from being cached without bound.
	entryCost = 4 << 10
)

// cache holds the most recently read packs.
type cache struct {
	mu      sync.Mutex
	recent  list.List // of cached, the latest first
	entries map[*pack]*list.Element
	bytes   int
}

type cached struct {
	pack *pack
	data []byte
	err  error // nil or errDamaged
}

func (c *cache) get(p *pack) (cached, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element, ok := c.entries[p]
	if !ok {
		return cached{}, false
	}
	c.recent.MoveToFront(element)
	return element.Value.(cached), true
}

func (c *cache) put(entry cached) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[*pack]*list.Element{}
	}
	if c.entries[entry.pack] != nil {
		return
	}
	c.entries[entry.pack] = c.recent.PushFront(entry)
	for c.bytes += entryCost + len(entry.data); c.bytes > cacheBytes; {
		oldest := c.recent.Remove(c.recent.Back()).(cached)
		delete(c.entries, oldest.pack)
		c.bytes -= entryCost + len(oldest.data)
	}
}
