package namespace

import (
	"context"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

// planHandback plans the box's device, unless a sandbox has one of its own, and the way back for that and the bundles.
func (b *build) planHandback() error {
	if hostbox.Networked(b.Spec) && b.tenant == nil {
		b.walls.Device = boot.Veth
	}
	if b.walls.Device == boot.NoDevice && len(b.walls.Root.Bundles) == 0 {
		return nil
	}
	handback, theirs, err := hostbox.SocketPair()
	if err != nil {
		return err
	}
	b.Site.Undo(func() error { handback.Close(); return nil })
	b.handback, b.walls.Handback = handback, b.Files.Add(theirs)
	return nil
}

// connect gives the gateway the far end of the box's device in place of the
// channel's stream, which saves carrying each packet through the guest.
func (b *build) connect(ports box.Ports) box.Ports {
	if b.walls.Device != boot.Veth {
		return ports
	}
	gateway, handback := ports.Network, b.handback
	ports.Network = func(ctx context.Context, _ io.ReadWriter) {
		defer context.AfterFunc(ctx, func() { handback.Close() })()
		socket, err := boot.ReceiveFile(handback)
		if err != nil {
			return // The guest sent it before it started the program, so the box has ended.
		}
		makeRoom(socket)
		v4, v6 := boot.VethAddress(unix.ETH_P_IP), boot.VethAddress(unix.ETH_P_IPV6)
		gateway(ctx, &wire.Device{File: socket, Put: func(fd int, packet []byte) error {
			if packet[0]>>4 == 6 {
				return unix.Sendto(fd, packet, 0, v6)
			}
			return unix.Sendto(fd, packet, 0, v4)
		}})
		go socket.Close() // The kernel takes many milliseconds over that.
	}
	return ports
}

// makeRoom lets a burst of packets wait. Rootless, net.core.rmem_max may give
// less, and TCP then finds the rate that fits.
func makeRoom(socket *os.File) {
	const queued = 4 << 20
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, queued) != nil {
				_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, queued)
			}
		})
	}
}
