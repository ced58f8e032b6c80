package egress

import (
	"net/netip"
	"slices"
	"strings"
)

// Policy is everywhere that a run may connect. The zero value allows nothing.
type Policy struct {
	// Public allows every name and every public address, on every port.
	Public  bool
	Entries []Entry
}

// Covers reports whether p allows every destination that e matches. On each
// port one entry must cover all of e: adjacent ranges are not added together.
func (p Policy) Covers(e Entry) bool {
	if e.IsZero() {
		return false
	}
	if e.port == 0 && !e.everyPort {
		return p.covers(e.onPort(80)) && p.covers(e.onPort(443))
	}
	return p.covers(e)
}

// AllowsName reports whether p allows a connection to name. It says nothing of
// the address that the name resolves to: one that is not public, or is the
// host's own, must be listed as well.
func (p Policy) AllowsName(name string, port uint16) bool {
	name, err := parseName(name)
	return err == nil && port != 0 && p.covers(Entry{name: name, port: port})
}

// AllowsAddr reports whether p allows a connection to addr.
func (p Policy) AllowsAddr(addr netip.Addr, port uint16) bool {
	if !addr.IsValid() || addr.Zone() != "" || port == 0 {
		return false
	}
	addr = addr.Unmap()
	return p.covers(Entry{prefix: netip.PrefixFrom(addr, addr.BitLen()), port: port})
}

// covers takes an entry that has one port, or every port.
func (p Policy) covers(e Entry) bool {
	if p.Public && (e.name != "" || isPublic(e.prefix)) {
		return true
	}
	return slices.ContainsFunc(p.Entries, func(listed Entry) bool {
		return listed.coversPort(e) && listed.coversHost(e)
	})
}

func (e Entry) onPort(port uint16) Entry {
	e.port = port
	return e
}

func (e Entry) coversPort(other Entry) bool {
	switch {
	case e.everyPort || other.everyPort:
		return e.everyPort
	case e.port == 0:
		return other.port == 80 || other.port == 443
	default:
		return e.port == other.port
	}
}

func (e Entry) coversHost(other Entry) bool {
	switch {
	case e.name == "" || other.name == "":
		return within(other.prefix, e.prefix)
	case e.name == other.name:
		return e.wildcard == other.wildcard
	default:
		return e.wildcard && strings.HasSuffix(other.name, "."+e.name)
	}
}

// within is false if either prefix is the zero value.
func within(inner, outer netip.Prefix) bool {
	return outer.Contains(inner.Addr()) && outer.Bits() <= inner.Bits()
}
