package egress_test

import (
	"net/netip"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/egress"
)

func TestAnIntersectionMatchesWhatBothEntriesDo(t *testing.T) {
	var entries []egress.Entry
	for _, host := range []string{"a.test", "A.test.", "*.a.test", "x.a.test", "*.x.a.test", "10.0.0.0/8", "10.0.0.1", "[::1]", "[::/0]"} {
		for _, port := range []string{"", ":80", ":22", ":*"} {
			entries = append(entries, egress.MustParse(host+port))
		}
	}
	var destinations []egress.Destination
	for _, port := range []uint16{22, 80, 443, 9} {
		for _, host := range []string{"a.test", "x.a.test", "y.a.test", "y.x.a.test", "10.0.0.1", "10.0.0.2", "::1", "::2"} {
			to := egress.Destination{Name: host, Port: port}
			if addr, err := netip.ParseAddr(host); err == nil {
				to = egress.Destination{Addr: addr, Port: port}
			}
			destinations = append(destinations, to)
		}
	}
	for _, a := range entries {
		for _, b := range entries {
			both, overlaps := a.Intersect(b)
			shared := false
			for _, to := range destinations {
				if shared = shared || both.Matches(to); both.Matches(to) != (a.Matches(to) && b.Matches(to)) {
					t.Errorf("%s and %s give %q, which is wrong about %s", a, b, both, to)
				}
			}
			if overlaps != shared || a.Overlaps(b) != shared || shared && egress.MustParse(both.String()) != both {
				t.Errorf("%s and %s give %q, %v", a, b, both, overlaps)
			}
		}
	}
}
