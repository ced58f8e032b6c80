package netdev

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// boxMAC is the hardware address of the box's end.
var boxMAC = [8]byte{0x02, 0xba, 0x11, 0xe7, 0x00, 0x02}

const macSize = 6

// openVeth needs no file of the host's. The far end is in a network namespace
// that holds nothing else, and that only the returned socket keeps alive.
func openVeth() (*Device, error) {
	var device *Device
	err := inNewNetwork(func(box *os.File) (err error) {
		device, err = makePair(box)
		return err
	})
	if err == nil {
		err = configure()
	}
	return device, err
}

func inNewNetwork(work func(former *os.File) error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	former, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer former.Close()
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	return errors.Join(work(former), os.NewSyscallError("setns", unix.Setns(int(former.Fd()), unix.CLONE_NEWNET)))
}

func makePair(box *os.File) (*Device, error) {
	// Were both ends to have one index, the kernel would take a second to show the link as up.
	const farName, farIndex, peerInfo = "gateway", 1000, 1
	peer := slices.Concat(encode(unix.IfInfomsg{}), attribute(unix.IFLA_IFNAME, []byte(name+"\x00")),
		attribute(unix.IFLA_ADDRESS, boxMAC[:macSize]), attribute(unix.IFLA_NET_NS_FD, encode(uint32(box.Fd()))))
	err := request(unix.RTM_NEWLINK, create, encode(unix.IfInfomsg{Index: farIndex}), attribute(unix.IFLA_IFNAME, []byte(farName+"\x00")),
		attribute(unix.IFLA_LINKINFO, attribute(unix.IFLA_INFO_KIND, []byte("veth")), attribute(unix.IFLA_INFO_DATA, attribute(peerInfo, peer))))
	if errors.Is(err, unix.EOPNOTSUPP) {
		return nil, fmt.Errorf("the host's kernel has no veth driver; try `sudo modprobe veth`: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("adding the pair: %w", err)
	}
	if err := raise(farIndex); err != nil {
		return nil, err
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("opening a packet socket", err)
	}
	file := os.NewFile(uintptr(fd), farName)
	to := func(protocol uint16) *unix.SockaddrLinklayer {
		inNetworkOrder := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, protocol))
		return &unix.SockaddrLinklayer{Protocol: inNetworkOrder, Ifindex: farIndex, Halen: macSize, Addr: boxMAC}
	}
	// The host's net.core.rmem_max may give less. TCP then finds the rate that fits.
	const queued = 4 << 20
	if err := errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, queued),
		// The queue of a new device drops everything for a moment.
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_QDISC_BYPASS, 1),
		unix.Bind(fd, to(unix.ETH_P_ALL)),
	); err != nil {
		file.Close()
		return nil, fmt.Errorf("setting up the packet socket: %w", err)
	}
	v4, v6 := to(unix.ETH_P_IP), to(unix.ETH_P_IPV6)
	return &Device{file: file, put: func(fd int, packet []byte) error {
		if packet[0]>>4 == 6 {
			return unix.Sendto(fd, packet, 0, v6)
		}
		return unix.Sendto(fd, packet, 0, v4)
	}}, nil
}
