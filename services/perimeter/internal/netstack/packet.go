package netstack

import (
	"encoding/binary"
	"net/netip"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/bailey-runtime/bailey/internal/wire"
)

var resolver = netip.AddrPortFrom(wire.GatewayAddr, 53)

type kind uint8

const (
	// noise is malformed, or a kernel's own chatter, and gets no answer.
	noise kind = iota
	segment
	query
	stray
)

// packet is an IP packet from the box. Its slices are the stream's buffer.
type packet struct {
	kind     kind
	raw      []byte
	from, to netip.AddrPort
	// protocol is set for a stray, and payload for a query.
	protocol Protocol
	payload  []byte
}

// classify checks no checksum: the channel damages nothing, and a kernel may leave them to its device.
func classify(raw []byte) packet {
	var from, to netip.Addr
	var transport tcpip.TransportProtocolNumber
	var body []byte
	switch v4, v6 := header.IPv4(raw), header.IPv6(raw); {
	case v4.IsValid(len(raw)) && v4.FragmentOffset() == 0:
		from, to, body = netip.AddrFrom4(v4.SourceAddress().As4()), netip.AddrFrom4(v4.DestinationAddress().As4()), v4.Payload()
		if !v4.More() {
			transport = v4.TransportProtocol()
		}
	case v6.IsValid(len(raw)):
		from, to, body = netip.AddrFrom16(v6.SourceAddress().As16()), netip.AddrFrom16(v6.DestinationAddress().As16()), v6.Payload()
		transport = v6.TransportProtocol()
	}
	unicast := to.IsGlobalUnicast() || to.IsLinkLocalUnicast()
	if from != wire.BoxAddr && from != wire.BoxAddr6 || !unicast || to.Is4In6() {
		return packet{}
	}
	p := packet{kind: stray, protocol: OtherIP, raw: raw, from: netip.AddrPortFrom(from, 0), to: netip.AddrPortFrom(to, 0)}
	switch transport {
	case header.TCPProtocolNumber:
		p.kind = segment
	case header.UDPProtocolNumber:
		if len(body) < header.UDPMinimumSize {
			return packet{}
		}
		udp := header.UDP(body)
		p.protocol, p.from, p.to = UDP, netip.AddrPortFrom(from, udp.SourcePort()), netip.AddrPortFrom(to, udp.DestinationPort())
		if p.to == resolver {
			p.kind, p.payload = query, udp.Payload()
		}
	case header.ICMPv4ProtocolNumber, header.ICMPv6ProtocolNumber:
		// A program can send only a ping. The rest is its kernel's.
		if len(body) == 0 || body[0] != byte(header.ICMPv4Echo) && body[0] != byte(header.ICMPv6EchoRequest) {
			return packet{}
		}
		p.protocol = ICMP
	}
	return p
}

// unreachable is the ICMP error that refuses p. For UDP it names the port, which every kernel reports to the sender.
func unreachable(p packet) []byte {
	const quoted = 128
	message := append(make([]byte, header.ICMPv4MinimumSize), p.raw[:min(len(p.raw), quoted)]...)
	if p.to.Addr().Is4() {
		message[0], message[1] = byte(header.ICMPv4DstUnreachable), byte(header.ICMPv4AdminProhibited)
		if p.protocol == UDP {
			message[1] = byte(header.ICMPv4PortUnreachable)
		}
		header.ICMPv4(message).SetChecksum(^checksum.Checksum(message, 0))
		return toBox(p.to.Addr(), header.ICMPv4ProtocolNumber, message)
	}
	message[0], message[1] = byte(header.ICMPv6DstUnreachable), byte(header.ICMPv6Prohibited)
	if p.protocol == UDP {
		message[1] = byte(header.ICMPv6PortUnreachable)
	}
	header.ICMPv6(message).SetChecksum(header.ICMPv6Checksum(header.ICMPv6ChecksumParams{
		Header: message, Src: address(p.to.Addr()), Dst: address(wire.BoxAddr6),
	}))
	return toBox(p.to.Addr(), header.ICMPv6ProtocolNumber, message)
}

// fromResolver is a datagram for a port of the box. Over IPv4 it needs no checksum.
func fromResolver(port uint16, payload []byte) []byte {
	datagram := binary.BigEndian.AppendUint16(nil, resolver.Port())
	datagram = binary.BigEndian.AppendUint16(datagram, port)
	datagram = binary.BigEndian.AppendUint16(datagram, uint16(header.UDPMinimumSize+len(payload)))
	return toBox(resolver.Addr(), header.UDPProtocolNumber, append(append(datagram, 0, 0), payload...))
}

func toBox(from netip.Addr, transport tcpip.TransportProtocolNumber, body []byte) []byte {
	const hops = 64
	if from.Is6() {
		ip := make(header.IPv6, header.IPv6MinimumSize)
		ip.Encode(&header.IPv6Fields{
			PayloadLength: uint16(len(body)), TransportProtocol: transport, HopLimit: hops, SrcAddr: address(from), DstAddr: address(wire.BoxAddr6),
		})
		return append(ip, body...)
	}
	ip := make(header.IPv4, header.IPv4MinimumSize)
	ip.Encode(&header.IPv4Fields{
		TotalLength: uint16(len(ip) + len(body)), Protocol: uint8(transport), TTL: hops, SrcAddr: address(from), DstAddr: address(wire.BoxAddr),
	})
	ip.SetChecksum(^ip.CalculateChecksum())
	return append(ip, body...)
}

func address(addr netip.Addr) tcpip.Address { return tcpip.AddrFromSlice(addr.AsSlice()) }
