package netdev

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/wire"
)

const (
	create = unix.NLM_F_CREATE | unix.NLM_F_EXCL
	// direct leaves out ARP, since a device has one neighbour, which takes everything.
	direct = unix.IFF_UP | unix.IFF_NOARP
)

// configure sends all that is not for the box itself to its device.
func configure() error {
	index, err := indexOf(name)
	if err != nil {
		return err
	}
	if err := raise(index, direct); err != nil {
		return err
	}
	route := func(addr netip.Addr) error {
		if err := addAddress(index, addr, addr.BitLen()); err != nil {
			return err
		}
		return request(unix.RTM_NEWROUTE, create,
			encode(unix.RtMsg{Family: family(addr), Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_BOOT, Scope: unix.RT_SCOPE_LINK, Type: unix.RTN_UNICAST}),
			attribute(unix.RTA_OIF, encode(index)))
	}
	if err := route(wire.BoxAddr); err != nil {
		return fmt.Errorf("adding the address and the route: %w", err)
	}
	_ = route(wire.BoxAddr6) // Not every kernel has IPv6.
	return nil
}

// configureInSandbox suits every gVisor: an old one can add no route, but makes one for an address's prefix.
func configureInSandbox() error {
	index, err := indexOf(name)
	if err != nil {
		return err
	}
	_ = raise(index, unix.IFF_UP) // An old one's device is up from the start, and keeps an MTU of 1500.
	if err := addAddress(index, wire.BoxAddr, 0); err != nil {
		return fmt.Errorf("adding the address: %w", err)
	}
	_ = addAddress(index, wire.BoxAddr6, 0) // Names work without it.
	return nil
}

func raise(index, flags uint32) error {
	err := request(unix.RTM_NEWLINK, 0, encode(unix.IfInfomsg{Index: int32(index), Flags: flags, Change: flags}), attribute(unix.IFLA_MTU, encode(uint32(wire.MTU))))
	return os.NewSyscallError("raising the device", err)
}

func addAddress(index uint32, addr netip.Addr, prefix int) error {
	return request(unix.RTM_NEWADDR, create,
		encode(unix.IfAddrmsg{Family: family(addr), Prefixlen: uint8(prefix), Flags: unix.IFA_F_NODAD, Index: index}),
		attribute(unix.IFA_LOCAL, addr.AsSlice()))
}

func family(addr netip.Addr) uint8 {
	if addr.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

func indexOf(device string) (uint32, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(socket)
	asked, err := unix.NewIfreq(device)
	if err != nil {
		return 0, err
	}
	err = unix.IoctlIfreq(socket, unix.SIOCGIFINDEX, asked)
	return asked.Uint32(), os.NewSyscallError("finding "+device, err)
}

// request makes one change to the network of the calling thread.
func request(kind, flags uint16, parts ...[]byte) error {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	body := slices.Concat(parts...)
	head := unix.NlMsghdr{Len: uint32(unix.SizeofNlMsghdr + len(body)), Type: kind, Flags: flags | unix.NLM_F_REQUEST | unix.NLM_F_ACK}
	if err := unix.Sendto(socket, append(encode(head), body...), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return err
	}
	// The kernel has answered by now. The rest of the answer repeats the request.
	answer := make([]byte, unix.SizeofNlMsghdr+4)
	if _, err := unix.Read(socket, answer); err != nil {
		return err
	}
	if status := int32(binary.NativeEndian.Uint32(answer[unix.SizeofNlMsghdr:])); status != 0 {
		return unix.Errno(-status)
	}
	return nil
}

func attribute(kind uint16, parts ...[]byte) []byte {
	value := slices.Concat(parts...)
	return slices.Concat(encode(unix.RtAttr{Len: uint16(unix.SizeofRtAttr + len(value)), Type: kind}), value, make([]byte, -len(value)&3))
}

func encode[T uint32 | unix.NlMsghdr | unix.RtAttr | unix.IfInfomsg | unix.IfAddrmsg | unix.RtMsg](value T) []byte {
	encoded, _ := binary.Append(nil, binary.NativeEndian, value) // Each of these types has a fixed size.
	return encoded
}
