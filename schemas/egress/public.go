package egress

import (
	"net/netip"
	"slices"
)

// globalUnicast is the only IPv6 space in public use. Loopback, link-local,
// unique local, multicast and NAT64 addresses all lie outside it.
var globalUnicast = netip.MustParsePrefix("2000::/3")

var notPublic = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),       // reaches the host itself
	netip.MustParsePrefix("10.0.0.0/8"),      // private
	netip.MustParsePrefix("100.64.0.0/10"),   // carrier NAT and overlay networks
	netip.MustParsePrefix("127.0.0.0/8"),     // loopback
	netip.MustParsePrefix("169.254.0.0/16"),  // link-local
	netip.MustParsePrefix("172.16.0.0/12"),   // private
	netip.MustParsePrefix("192.0.0.0/24"),    // protocol assignments
	netip.MustParsePrefix("192.0.2.0/24"),    // documentation
	netip.MustParsePrefix("192.88.99.0/24"),  // 6to4 relays
	netip.MustParsePrefix("192.168.0.0/16"),  // private
	netip.MustParsePrefix("198.18.0.0/15"),   // benchmarks
	netip.MustParsePrefix("198.51.100.0/24"), // documentation
	netip.MustParsePrefix("203.0.113.0/24"),  // documentation
	netip.MustParsePrefix("224.0.0.0/3"),     // multicast, reserved and broadcast
	netip.MustParsePrefix("2001::/23"),       // protocol assignments, Teredo among them
	netip.MustParsePrefix("2001:db8::/32"),   // documentation
	netip.MustParsePrefix("2002::/16"),       // 6to4, which can wrap a private IPv4 address
	netip.MustParsePrefix("3fff::/20"),       // documentation
}

// isPublic reports whether every address in prefix is on the public internet.
func isPublic(prefix netip.Prefix) bool {
	return (prefix.Addr().Is4() || within(prefix, globalUnicast)) && !slices.ContainsFunc(notPublic, prefix.Overlaps)
}
