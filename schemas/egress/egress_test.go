package egress_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// policy reads entries separated by spaces. The word PUBLIC sets Public.
func policy(text string) egress.Policy {
	var p egress.Policy
	for word := range strings.FieldsSeq(text) {
		if word == "PUBLIC" {
			p.Public = true
		} else {
			p.Entries = append(p.Entries, egress.MustParse(word))
		}
	}
	return p
}

func TestCovers(t *testing.T) {
	for _, c := range []struct{ policy, covered, refused string }{
		{"", "", "a.test 8.8.8.8"},
		{"a.test", "a.test A.TEST. a.test:80 a.test:443", "a.test:22 a.test:* x.a.test *.a.test"},
		{"a.test:443", "a.test:443", "a.test a.test:80"},
		{"a.test:80 a.test:443", "a.test", "a.test:*"},
		{"a.test:*", "a.test a.test:22 a.test:*", "b.test"},
		{"*.a.test", "x.a.test X.A.TEST. y.x.a.test *.a.test *.x.a.test", "a.test xa.test x.a.test.b.test x.a.test:8443 *.test"},
		{"10.1.0.0/16", "10.1.2.3 10.1.2.0/24 10.1.0.0/16:443", "10.2.0.1 10.0.0.0/8 10.1.2.3:22 a.test"},
		{"10.0.0.0/16", "10.0.0.0", "10.0.0.0/8"},
		{"[fd00::/8]:22", "[fd00::1]:22", "fd00::1 [fe80::1]:22"},
		{"::/0", "::1 [::1] 2600::/16", "10.0.0.1 a.test"},
		{"PUBLIC", "a.test:22 *.a.test:* 8.8.8.8 8.0.0.0/7 2600::/16",
			"10.0.0.1 127.0.0.1 169.254.0.1 0.0.0.0 0.0.0.0/0 8.0.0.0/6 100.64.0.1 255.255.255.255 ::1 ::/0 fd00::1 fe80::1 64:ff9b::a00:1 2002:a00:1::"},
		{"PUBLIC 10.0.0.1:22", "10.0.0.1:22", "10.0.0.1"},
	} {
		for entries, want := range map[string]bool{c.covered: true, c.refused: false} {
			for _, entry := range policy(entries).Entries {
				if got := policy(c.policy).Covers(entry); got != want {
					t.Errorf("[%s] covers %s: %v", c.policy, entry, got)
				}
			}
		}
	}
}

func TestAllows(t *testing.T) {
	listed, public := policy("*.a.test 10.0.0.0/8 fe80::/10"), policy("PUBLIC")
	for what, right := range map[string]bool{
		"a listed name":           listed.AllowsName("X.A.TEST.", 443),
		"another port":            !listed.AllowsName("x.a.test", 8443),
		"port zero":               !public.AllowsName("a.test", 0),
		"a pattern as a name":     !listed.AllowsName("*.a.test", 443),
		"an address as a name":    !public.AllowsName("10.0.0.1", 443) && !public.AllowsName("0x7f000001", 443),
		"a listed address":        listed.AllowsAddr(netip.MustParseAddr("10.0.0.1"), 80),
		"IPv4 inside IPv6":        listed.AllowsAddr(netip.MustParseAddr("::ffff:10.0.0.1"), 80),
		"private IPv4 in IPv6":    !public.AllowsAddr(netip.MustParseAddr("::ffff:10.0.0.1"), 80),
		"an address with a zone":  !listed.AllowsAddr(netip.MustParseAddr("fe80::1%eth0"), 80),
		"no address":              !public.AllowsAddr(netip.Addr{}, 80),
		"the zero entry as asked": !public.Covers(egress.Entry{}),
	} {
		if !right {
			t.Errorf("wrong about %s", what)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{
		"", ".", "*", "*.", "a*.test", "x.*.test", "a..test", "-a.test", "a.test ", "bücher.test", "\u212a.test", "u@a.test",
		"https://a.test", "a.test/path", "a.test:", "a.test:0", "a.test:080", "a.test:65536", "a.test:+1", ":80", "[a.test]:80", "[10.0.0.1]:80",
		"127.1", "0x7f000001", "2130706433", "010.0.0.1", "*.0.0.1", "10.0.0.1/8", "10.0.0.0/33", "::ffff:10.0.0.1", "fe80::1%eth0", "[::1", "[::1]80",
		strings.Repeat("a", 64) + ".test", strings.Repeat("a.", 127) + "a",
	} {
		if _, err := egress.Parse(text); !problem.Is(err, egress.ReasonBadEntry) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
