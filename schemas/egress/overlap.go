package egress

import (
	"net/netip"
	"slices"
	"strconv"
)

// Intersect returns the entry that matches what both e and other match, or
// false if there is nothing. Of two hosts, or two ports, that overlap, one
// always holds the other.
func (e Entry) Intersect(other Entry) (Entry, bool) {
	host, port := e, e
	switch {
	case e.coversHost(other):
		host = other
	case !other.coversHost(e):
		return Entry{}, false
	}
	switch {
	case e.holdsPorts(other):
		port = other
	case !other.holdsPorts(e):
		return Entry{}, false
	}
	if host != port {
		host.port, host.everyPort = port.port, port.everyPort
		host.text = host.spell()
	}
	return host, true
}

func (e Entry) holdsPorts(other Entry) bool {
	return e.coversPort(other) || e.port == other.port && e.everyPort == other.everyPort
}

func (e Entry) spell() string {
	host := e.name
	switch {
	case e.wildcard:
		host = "*." + host
	case e.prefix.IsSingleIP():
		host = e.prefix.Addr().String()
	case host == "":
		host = e.prefix.String()
	}
	if e.prefix.Addr().Is6() {
		host = "[" + host + "]"
	}
	switch {
	case e.everyPort:
		return host + ":*"
	case e.port != 0:
		return host + ":" + strconv.Itoa(int(e.port))
	}
	return host
}

// Overlaps reports whether some destination matches both entries.
func (e Entry) Overlaps(other Entry) bool {
	return (e.coversHost(other) || other.coversHost(e)) && (e.holdsPorts(other) || other.holdsPorts(e))
}

// Reaches reports whether p may allow a destination that e matches. It errs
// towards true for a range of addresses.
func (p Policy) Reaches(e Entry) bool {
	return p.Public && e.mayBePublic() || slices.ContainsFunc(p.Entries, e.Overlaps)
}

func (e Entry) mayBePublic() bool {
	return e.name != "" || e.prefix != netip.Prefix{} && (!e.prefix.IsSingleIP() || isPublic(e.prefix))
}

// CoversPart reports whether p allows all of e that reach allows.
func (p Policy) CoversPart(e Entry, reach Policy) bool {
	if p.Covers(e) {
		return true
	}
	if reach.Public && e.mayBePublic() {
		return false
	}
	return !slices.ContainsFunc(reach.Entries, func(listed Entry) bool {
		part, overlaps := e.Intersect(listed)
		return overlaps && !p.Covers(part)
	})
}
