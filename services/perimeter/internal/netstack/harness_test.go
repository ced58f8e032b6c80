package netstack

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/egress"
)

const patience = time.Minute

var somewhere = netip.MustParseAddrPort("192.0.2.1:80")

// judge is a Handler that allows the names that start with "ok".
type judge struct {
	connect func(ctx context.Context, to egress.Destination, accept func() (Conn, error))
	// stuck has every call wait for its context.
	stuck bool

	calls, returned, dropped atomic.Int64
	mu                       sync.Mutex
	seen                     []string
}

func (j *judge) see(ctx context.Context, what string) {
	j.mu.Lock()
	j.seen = append(j.seen, what)
	j.mu.Unlock()
	if j.calls.Add(1); j.stuck {
		<-ctx.Done()
	}
	j.returned.Add(1)
}

func (j *judge) saw() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Join(j.seen, ", ")
}

func (j *judge) Lookup(ctx context.Context, name string) bool {
	j.see(ctx, name)
	return strings.HasPrefix(name, "ok")
}

func (j *judge) Connect(ctx context.Context, to egress.Destination, accept func() (Conn, error)) {
	if j.see(ctx, "tcp "+to.String()); j.connect != nil {
		j.connect(ctx, to, accept)
	}
}

func (j *judge) Stray(ctx context.Context, protocol Protocol, to egress.Destination) {
	j.see(ctx, string(protocol)+" "+to.String())
}

func (j *judge) Dropped() { j.dropped.Add(1) }

func accepting(use func(Conn)) *judge {
	return &judge{connect: func(_ context.Context, _ egress.Destination, accept func() (Conn, error)) {
		if conn, err := accept(); err == nil {
			use(conn)
		}
	}}
}

// guest is the box's end of a stream that Serve has.
type guest struct {
	testing.TB
	stream net.Conn
	// stop returns once Serve has.
	stop func()
}

func newGuest(t testing.TB, h Handler) *guest {
	ours, theirs := net.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = Serve(ctx, theirs, h) })
	g := &guest{TB: t, stream: ours, stop: func() { cancel(); serving.Wait() }}
	t.Cleanup(func() {
		ours.Close()
		g.stop()
	})
	g.must(ours.SetDeadline(time.Now().Add(10 * patience)))
	return g
}

func (g *guest) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g *guest) send(packet []byte) {
	g.Helper()
	_, err := g.stream.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packet))), packet...))
	g.must(err)
}

func (g *guest) next() header.IPv4 {
	g.Helper()
	var size uint16
	g.must(binary.Read(g.stream, binary.BigEndian, &size))
	packet := make([]byte, size)
	_, err := io.ReadFull(g.stream, packet)
	g.must(err)
	return packet
}

func (g *guest) eventually(what string, holds func() bool) {
	g.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			g.Fatalf("gave up waiting for %s", what)
		}
	}
}

// ask returns the reply to one query.
func (g *guest) ask(name string, kind dnsmessage.Type) (reply dnsmessage.Message) {
	g.Helper()
	g.send(question(name, kind))
	g.must(reply.Unpack(header.UDP(g.next().Payload()).Payload()))
	return reply
}

// withKernel hands the stream to a TCP stack, and returns how to connect with that.
func (g *guest) withKernel() (dial func() (*gonet.TCPConn, error)) {
	kernel := stack.New(stack.Options{
		NetworkProtocols: []stack.NetworkProtocolFactory{ipv4.NewProtocol}, TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol},
	})
	g.Cleanup(kernel.Destroy)
	link := device{channel.New(0, wire.MTU, ""), newOutbox()}
	if kernel.CreateNIC(1, link) != nil ||
		kernel.AddProtocolAddress(1, tcpip.ProtocolAddress{Protocol: ipv4.ProtocolNumber, AddressWithPrefix: address(wire.BoxAddr).WithPrefix()}, stack.AddressProperties{}) != nil {
		g.Fatal("the kernel has no device")
	}
	kernel.AddRoute(tcpip.Route{Destination: header.IPv4EmptySubnet, NIC: 1})
	go link.out.carry(g.stream, g.Context().Done())     //nolint:errcheck // It ends with the test.
	go wire.ReadPackets(g.stream, func(packet []byte) { //nolint:errcheck // So does this.
		inbound := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(packet)})
		link.InjectInbound(ipv4.ProtocolNumber, inbound)
		inbound.DecRef()
	})
	return func() (*gonet.TCPConn, error) {
		conn, err := gonet.DialTCP(kernel, tcpip.FullAddress{Addr: address(somewhere.Addr()), Port: somewhere.Port()}, ipv4.ProtocolNumber)
		if err == nil {
			err = conn.SetDeadline(time.Now().Add(10 * patience))
		}
		return conn, err
	}
}

// fromBox is toBox the other way round, which leaves its checksum right.
func fromBox(to netip.Addr, transport tcpip.TransportProtocolNumber, body []byte) header.IPv4 {
	ip := header.IPv4(toBox(to, transport, body))
	ip.SetSourceAddress(address(wire.BoxAddr))
	ip.SetDestinationAddress(address(to))
	return ip
}

func datagram(to netip.AddrPort, payload []byte) header.IPv4 {
	udp := make(header.UDP, header.UDPMinimumSize)
	udp.Encode(&header.UDPFields{SrcPort: 999, DstPort: to.Port(), Length: uint16(len(udp) + len(payload))})
	return fromBox(to.Addr(), header.UDPProtocolNumber, append(udp, payload...))
}

func question(name string, kind dnsmessage.Type) []byte {
	packed, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}}}).Pack()
	return datagram(resolver, packed)
}

func syn(from uint16, to netip.AddrPort) []byte {
	segment := make(header.TCP, header.TCPMinimumSize)
	segment.Encode(&header.TCPFields{SrcPort: from, DstPort: to.Port(), DataOffset: header.TCPMinimumSize, Flags: header.TCPFlagSyn, WindowSize: 1000})
	return fromBox(to.Addr(), header.TCPProtocolNumber, segment)
}

func ping(to netip.Addr) []byte {
	return fromBox(to, header.ICMPv4ProtocolNumber, []byte{byte(header.ICMPv4Echo), 0, 0xf7, 0xff, 0, 0, 0, 0})
}
