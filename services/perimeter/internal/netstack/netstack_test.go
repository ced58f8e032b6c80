package netstack

import (
	"fmt"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/bailey-runtime/bailey/internal/wire"
)

const typeA, typeAAAA = dnsmessage.TypeA, dnsmessage.TypeAAAA

func TestAConnectionToAStandInNamesItsHost(t *testing.T) {
	j := &judge{}
	g := newGuest(t, j)
	addr := netip.AddrFrom4(g.ask("OK.Test.", typeA).Answers[0].Body.(*dnsmessage.AResource).A)
	if reply := g.ask("ok.test.", typeAAAA); reply.RCode != dnsmessage.RCodeSuccess || len(reply.Answers) != 0 {
		t.Errorf("AAAA got %+v", reply)
	}
	for _, to := range []netip.Addr{addr, addr.Next()} {
		g.send(syn(1, netip.AddrPortFrom(to, 443)))
		if flags := header.TCP(g.next().Payload()).Flags(); !flags.Contains(header.TCPFlagRst) {
			t.Errorf("a refused connection got %s", flags)
		}
	}
	if want := "ok.test, ok.test, tcp ok.test:443, tcp 198.19.0.2:443"; j.saw() != want {
		t.Errorf("saw %s\nwant %s", j.saw(), want)
	}
}

func TestEachDeniedLookUpIsAskedAboutOnce(t *testing.T) {
	j := &judge{}
	g := newGuest(t, j)
	for _, kind := range []dnsmessage.Type{typeA, typeAAAA, typeAAAA, typeA} {
		if reply := g.ask("no.test.", kind); reply.RCode != dnsmessage.RCodeNameError || len(reply.Answers) != 0 {
			t.Errorf("got %+v", reply)
		}
	}
	// Unicode would make a k of the Kelvin sign.
	g.ask("O\u212a.", typeA)
	if want := "no.test, no.test, o\u212a"; j.saw() != want {
		t.Errorf("saw %s\nwant %s", j.saw(), want)
	}
}

func TestStandInsAreBoundedAndNeverShared(t *testing.T) {
	s := newStandIns()
	kept, forgotten := s.addressOf("kept"), s.addressOf("forgotten")
	for i := range 70_000 {
		if addr := s.addressOf(fmt.Sprint(i)); addr == kept || !standInRange.Contains(addr) {
			t.Fatalf("name %d got %s", i, addr)
		}
		if to := s.destination(netip.AddrPortFrom(kept, 1)); to.Name != "kept" {
			t.Fatalf("a name in use became %s", to)
		}
		if i == maxNames && s.destination(netip.AddrPortFrom(forgotten, 1)).Addr != forgotten {
			t.Error("a forgotten name's address is not a plain one")
		}
	}
	if len(s.byName) != maxNames || len(s.byAddr) != maxNames {
		t.Errorf("%d names and %d addresses", len(s.byName), len(s.byAddr))
	}
}

func TestOtherTrafficIsReportedAndRefused(t *testing.T) {
	fragment := header.IPv4(syn(1, somewhere))
	fragment.SetFlagsFragmentOffset(header.IPv4FlagMoreFragments, 0)
	for want, packet := range map[string][]byte{
		"udp 192.0.2.1:53":   datagram(netip.AddrPortFrom(somewhere.Addr(), 53), nil),
		"udp 198.18.0.1:123": datagram(netip.AddrPortFrom(wire.GatewayAddr, 123), nil),
		"icmp 198.18.0.1:0":  ping(wire.GatewayAddr),
		"ip 192.0.2.1:0":     fragment,
	} {
		j := &judge{}
		g := newGuest(t, j)
		g.send(packet)
		if reply := g.next(); reply.TransportProtocol() != header.ICMPv4ProtocolNumber || header.ICMPv4(reply.Payload()).Type() != header.ICMPv4DstUnreachable || j.saw() != want {
			t.Errorf("%s: saw %q, and answered %x", want, j.saw(), []byte(reply))
		}
	}
}

func noises() [][]byte {
	forged, later := header.IPv4(syn(1, somewhere)), datagram(somewhere, nil)
	forged.SetSourceAddress(address(wire.GatewayAddr))
	later.SetFlagsFragmentOffset(0, 8)
	solicitation := header.IPv6(toBox(wire.BoxAddr6, header.ICMPv6ProtocolNumber, []byte{byte(header.ICMPv6RouterSolicit), 0, 0, 0, 0, 0, 0, 0}))
	solicitation.SetDestinationAddress(header.IPv6AllRoutersLinkLocalMulticastAddress)
	return [][]byte{
		nil, {0x45}, syn(1, somewhere)[:30], forged, later, solicitation,
		datagram(netip.MustParseAddrPort("224.0.0.251:5353"), nil), datagram(netip.MustParseAddrPort("255.255.255.255:67"), nil),
		datagram(resolver, []byte("short")),
		fromBox(wire.GatewayAddr, header.ICMPv4ProtocolNumber, []byte{byte(header.ICMPv4DstUnreachable), 3, 0, 0, 0, 0, 0, 0}),
	}
}

func TestNoiseIsNeitherReportedNorAnswered(t *testing.T) {
	j := &judge{}
	g := newGuest(t, j)
	for _, packet := range noises() {
		g.send(packet)
	}
	reply := g.ask("ok.", typeA)
	if g.stop(); len(reply.Answers) != 1 || j.saw() != "ok" {
		t.Errorf("saw %s, and answered %+v", j.saw(), reply)
	}
}

// The guest of these floods never reads.
func TestFloodsAreBounded(t *testing.T) {
	const flood = 3000
	for name, c := range map[string]struct {
		packet func(i int) []byte
		limit  int64
	}{
		"connections": {func(i int) []byte { return syn(uint16(i+1), somewhere) }, MaxConnections},
		"look-ups":    {func(i int) []byte { return question(fmt.Sprint(i, ".test."), typeA) }, maxLookups},
		"datagrams":   {func(int) []byte { return datagram(somewhere, nil) }, maxStrays},
	} {
		t.Run(name, func(t *testing.T) {
			j := &judge{stuck: true}
			g := newGuest(t, j)
			for i := range flood {
				g.send(c.packet(i))
			}
			// A connection that is being opened is not counted again.
			if c.limit == MaxConnections {
				g.send(c.packet(0))
				g.send(nil)
			}
			g.eventually("each packet to be dealt with", func() bool { return j.calls.Load()+j.dropped.Load() >= flood })
			if g.stop(); j.calls.Load() != c.limit || j.returned.Load() != c.limit || j.dropped.Load() != flood-c.limit {
				t.Errorf("%d calls, of which %d had returned, and %d dropped", j.calls.Load(), j.returned.Load(), j.dropped.Load())
			}
		})
	}
}

func TestWhatWaitsForAGuestIsBounded(t *testing.T) {
	out := newOutbox()
	for range 1000 {
		out.send(make([]byte, wire.MTU))
	}
	if held := len(out.queued); held > maxQueued || held < maxQueued/2 {
		t.Errorf("%d bytes wait", held)
	}
}

func TestServeEndsWhileHandshakesHang(t *testing.T) {
	j := accepting(func(Conn) { t.Error("a connection was made") })
	g := newGuest(t, j)
	for port := range uint16(50) {
		g.send(syn(port+1, somewhere))
	}
	g.eventually("the connections", func() bool { return j.calls.Load() == 50 })
	g.stop()
}

func FuzzPacket(f *testing.F) {
	for _, packet := range append(noises(), syn(1, somewhere), syn(1, resolver), question("ok.", typeA), ping(wire.GatewayAddr)) {
		f.Add(packet)
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		j := accepting(func(Conn) {})
		g := newGuest(t, j)
		g.send(packet[:min(len(packet), wire.MaxPacket)])
		g.send(datagram(somewhere, nil))
		g.eventually("the next packet to be dealt with", func() bool { return j.calls.Load() > 0 })
	})
}
