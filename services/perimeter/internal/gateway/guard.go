package gateway

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// guard keeps an allowed name from leading to the host or its private networks.
// own lists the host's addresses.
func guard(listed []egress.Entry, own []netip.Addr, to egress.Destination, addr netip.Addr) *refusal {
	addr = addr.Unmap()
	if (egress.Policy{Entries: listed}).AllowsAddr(addr, to.Port) || egress.IsPublic(addr) && !slices.Contains(own, addr) {
		return nil
	}
	at := egress.Destination{Addr: addr.WithZone(""), Port: to.Port}
	return refuse(ReasonPrivateAddress, "%s leads to %s, which is this host's own or not public", to.Host(), addr).
		fix("add --allow %s, if the run may reach that address", printable.Shell(at.Entry()))
}

// refusals remembers the guard's for a while. Each is found only after its
// connection is chained, so a client that retries would otherwise fill the log.
type refusals struct {
	mu     sync.Mutex
	byName map[egress.Destination]*refusal
	since  time.Time
}

func (r *refusals) note(to egress.Destination, no *refusal) {
	const most = 256
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName == nil {
		r.byName, r.since = map[egress.Destination]*refusal{}, time.Now()
	}
	if len(r.byName) < most {
		r.byName[to] = no
	}
}

func (r *refusals) recall(to egress.Destination) *refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > time.Minute {
		r.byName = nil
	}
	return r.byName[to]
}

// mapping is the address that the manifest gives a name.
func mapping(hosts []manifest.HostMapping, to egress.Destination) (netip.Addr, bool) {
	i := slices.IndexFunc(hosts, func(h manifest.HostMapping) bool { return h.Name == to.Name && h.Addr.IsValid() })
	if i < 0 {
		return netip.Addr{}, false
	}
	return hosts[i].Addr, true
}

// ownAddresses is asked at each dial, because a host's addresses change.
func ownAddresses() (own []netip.Addr, err error) {
	addrs, err := net.InterfaceAddrs()
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok {
			ip, _ := netip.AddrFromSlice(network.IP) // The kernel's addresses have one of the two lengths.
			own = append(own, ip.Unmap())
		}
	}
	return own, err
}
