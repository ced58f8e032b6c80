package netdev

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
)

// handBackVeth puts the far end in a network namespace that holds nothing else,
// and that only the socket which it sends to the host keeps alive.
func handBackVeth(host *os.File) error {
	err := inNewNetwork(func(box *os.File) error {
		if err := makePair(box); err != nil {
			return err
		}
		return sendSocket(host)
	})
	if err != nil {
		return err
	}
	return configure()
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

func makePair(box *os.File) error {
	const peerInfo = 1
	near := boot.VethAddress(0)
	peer := slices.Concat(encode(unix.IfInfomsg{}), attribute(unix.IFLA_IFNAME, []byte(name+"\x00")),
		attribute(unix.IFLA_ADDRESS, near.Addr[:near.Halen]), attribute(unix.IFLA_NET_NS_FD, encode(uint32(box.Fd()))))
	err := request(unix.RTM_NEWLINK, create, encode(unix.IfInfomsg{Index: boot.VethIndex}),
		attribute(unix.IFLA_LINKINFO, attribute(unix.IFLA_INFO_KIND, []byte("veth")), attribute(unix.IFLA_INFO_DATA, attribute(peerInfo, peer))))
	if errors.Is(err, unix.EOPNOTSUPP) {
		return fmt.Errorf("the host's kernel has no veth driver; try `sudo modprobe veth`: %w", err)
	} else if err != nil {
		return fmt.Errorf("adding the pair: %w", err)
	}
	return raise(boot.VethIndex, direct)
}

func sendSocket(host *os.File) error {
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("opening a packet socket", err)
	}
	defer unix.Close(socket)
	if err := errors.Join(
		// The queue of a new device drops everything for a moment.
		unix.SetsockoptInt(socket, unix.SOL_PACKET, unix.PACKET_QDISC_BYPASS, 1),
		unix.Bind(socket, boot.VethAddress(unix.ETH_P_ALL)),
	); err != nil {
		return fmt.Errorf("setting up the packet socket: %w", err)
	}
	return boot.HandBack(host, socket)
}
