package netstack

import (
	"container/list"
	"net/netip"
	"sync"

	"github.com/bailey-runtime/bailey/schemas/egress"
)

// maxNames is how many names have an address. The one that was used longest ago makes room.
const maxNames = 8192

// standInRange is half of the range that is reserved for benchmarks. The box and the gateway are in the other.
var standInRange = netip.MustParsePrefix("198.19.0.0/16")

// standIns gives each name an address of its own, so that a connection says which name it is for.
type standIns struct {
	mu     sync.Mutex
	recent list.List
	byName map[string]*list.Element
	byAddr map[netip.Addr]*list.Element
	// last goes round the range, so a freed address stays unused for as long as it can.
	last netip.Addr
}

type standIn struct {
	name string
	addr netip.Addr
}

func newStandIns() *standIns {
	return &standIns{byName: map[string]*list.Element{}, byAddr: map[netip.Addr]*list.Element{}, last: standInRange.Addr()}
}

func (s *standIns) addressOf(name string) netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.byName[name]; known != nil {
		s.recent.MoveToFront(known)
		return known.Value.(standIn).addr
	}
	if s.recent.Len() == maxNames {
		oldest := s.recent.Remove(s.recent.Back()).(standIn)
		delete(s.byName, oldest.name)
		delete(s.byAddr, oldest.addr)
	}
	for taken := true; taken; taken = s.byAddr[s.last] != nil {
		if s.last = s.last.Next(); !standInRange.Contains(s.last) {
			s.last = standInRange.Addr().Next()
		}
	}
	added := s.recent.PushFront(standIn{name, s.last})
	s.byName[name], s.byAddr[s.last] = added, added
	return s.last
}

func (s *standIns) destination(to netip.AddrPort) egress.Destination {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.byAddr[to.Addr()]
	if known == nil {
		return egress.Destination{Addr: to.Addr(), Port: to.Port()}
	}
	s.recent.MoveToFront(known)
	return egress.Destination{Name: known.Value.(standIn).name, Port: to.Port()}
}
