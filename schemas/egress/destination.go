package egress

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
)

// Destination is where a box wants to connect: a name, or else an address.
type Destination struct {
	// Name is as CleanName gives it.
	Name string
	Addr netip.Addr
	Port uint16
}

// CleanName returns a host name in lower case with no final dot, or false if text is none.
func CleanName(text string) (string, bool) {
	name, err := parseName(text)
	return name, err == nil
}

// Host is the name or the address.
func (d Destination) Host() string {
	if d.Name != "" {
		return d.Name
	}
	return d.Addr.String()
}

// String is HOST:PORT.
func (d Destination) String() string { return net.JoinHostPort(d.Host(), strconv.Itoa(int(d.Port))) }

// Entry is the shortest text of an entry that allows d. A port of zero is left out.
func (d Destination) Entry() string {
	if d.Port == 0 || d.Port == 80 || d.Port == 443 {
		return d.Host()
	}
	return d.String()
}

// Allows reports whether p allows a connection to d, as AllowsName or AllowsAddr does.
func (p Policy) Allows(d Destination) bool {
	if d.Name != "" {
		return p.AllowsName(d.Name, d.Port)
	}
	return p.AllowsAddr(d.Addr, d.Port)
}

// KnowsName reports whether p allows a connection to name on some port.
func (p Policy) KnowsName(text string) bool {
	name, ok := CleanName(text)
	return ok && (p.Public || slices.ContainsFunc(p.Entries, func(e Entry) bool { return e.coversHost(Entry{name: name}) }))
}

// Matches reports whether e allows d.
func (e Entry) Matches(d Destination) bool { return Policy{Entries: []Entry{e}}.Allows(d) }

// IsPublic reports whether addr is on the public internet.
func IsPublic(addr netip.Addr) bool { return Policy{Public: true}.AllowsAddr(addr, 1) }
