package netstack

import (
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"

	"github.com/bailey-runtime/bailey/internal/wire"
)

// bufferSize is what a connection may hold in each direction.
const bufferSize = 512 << 10

// transport is a TCP stack that has every address.
type transport struct {
	server    *server
	stack     *stack.Stack
	device    device
	forwarder *tcp.Forwarder

	mu sync.Mutex
	// opening mirrors the forwarder's own set, so that a repeated SYN is not counted twice.
	opening map[stack.TransportEndpointID]bool
}

// device is a link whose packets go straight to the outbox.
type device struct {
	*channel.Endpoint
	out *outbox
}

func (d device) WritePackets(packets stack.PacketBufferList) (int, tcpip.Error) {
	for _, p := range packets.AsSlice() {
		d.out.send(p.AsSlices()...)
	}
	return packets.Len(), nil
}

func newTransport(s *server) (*transport, error) {
	const nic = 1
	t := &transport{
		server: s, device: device{channel.New(0, wire.MTU, ""), s.out}, opening: map[stack.TransportEndpointID]bool{},
		stack: stack.New(stack.Options{
			NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol, ipv6.NewProtocol},
			TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol},
		}),
	}
	t.device.LinkEPCapabilities = stack.CapabilityRXChecksumOffload
	set := func(option tcpip.SettableTransportProtocolOption) tcpip.Error {
		return t.stack.SetTransportProtocolOption(tcp.ProtocolNumber, option)
	}
	for _, err := range []tcpip.Error{
		set(&tcpip.TCPSendBufferSizeRangeOption{Min: bufferSize, Default: bufferSize, Max: bufferSize}),
		set(&tcpip.TCPReceiveBufferSizeRangeOption{Min: bufferSize, Default: bufferSize, Max: bufferSize}),
		set(new(tcpip.TCPModerateReceiveBufferOption(false))),
		set(new(tcpip.TCPSACKEnabled(true))),
		// The channel keeps its order, so no old segment can turn up late.
		set(new(tcpip.TCPRecovery(0))),
		set(new(tcpip.TCPTimeWaitTimeoutOption(0))),
		set(new(tcpip.TCPLingerTimeoutOption(time.Second))),
		t.stack.CreateNIC(nic, t.device),
		t.stack.SetPromiscuousMode(nic, true),
		t.stack.SetSpoofing(nic, true),
	} {
		if err != nil {
			t.stack.Destroy()
			return nil, fmt.Errorf("setting up the box's network: %s", err)
		}
	}
	t.stack.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nic}, {Destination: header.IPv6EmptySubnet, NIC: nic}})
	t.forwarder = tcp.NewForwarder(t.stack, bufferSize, MaxConnections, t.connect)
	t.stack.SetTransportProtocolHandler(tcp.ProtocolNumber, t.unclaimed)
	return t, nil
}

func (t *transport) deliver(p packet) {
	network := ipv4.ProtocolNumber
	if p.to.Addr().Is6() {
		network = ipv6.ProtocolNumber
	}
	inbound := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(p.raw)})
	t.device.InjectInbound(network, inbound)
	inbound.DecRef()
}

// unclaimed takes a segment of no connection, during deliver. The stack answers false with a reset.
func (t *transport) unclaimed(id stack.TransportEndpointID, p *stack.PacketBuffer) bool {
	if flags := header.TCP(p.TransportHeader().Slice()).Flags(); flags&(header.TCPFlagSyn|header.TCPFlagAck|header.TCPFlagRst) != header.TCPFlagSyn {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch s := t.server; {
	case t.opening[id]:
	case !s.admit(s.connections):
		return false
	case !t.forwarder.HandlePacket(id, p):
		s.release(s.connections)
		return false
	default:
		t.opening[id] = true
	}
	return true
}

// connect lasts until the stack holds nothing of the connection.
func (t *transport) connect(request *tcp.ForwarderRequest) {
	s, id := t.server, request.ID()
	defer s.release(s.connections)
	complete := func(reset bool) {
		t.mu.Lock()
		defer t.mu.Unlock()
		request.Complete(reset)
		delete(t.opening, id)
	}
	var answered sync.Once
	var opened *conn
	accept := func() (Conn, error) {
		err := errors.New("the connection has been answered already")
		answered.Do(func() {
			var events waiter.Queue
			endpoint, failure := request.CreateEndpoint(&events)
			if complete(failure != nil); failure != nil {
				err = fmt.Errorf("the box did not complete its connection: %s", failure)
				return
			}
			opened, err = newConn(endpoint, &events), nil
		})
		if err != nil {
			return nil, err
		}
		return opened, nil
	}

	addr, _ := netip.AddrFromSlice(id.LocalAddress.AsSlice())
	if to := netip.AddrPortFrom(addr, id.LocalPort); to == resolver {
		s.answerStream(accept)
	} else {
		s.handler.Connect(s.ctx, s.names.destination(to), accept)
	}
	answered.Do(func() { complete(true) })
	if opened != nil {
		opened.Close()
		<-opened.gone
	}
}

func (t *transport) abortAll() {
	for _, endpoint := range t.stack.RegisteredEndpoints() {
		endpoint.Abort()
	}
}
