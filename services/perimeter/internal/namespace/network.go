package namespace

import (
	"context"
	"io"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

// planNetwork gives the gateway the far end of the box's device in place of the
// channel's stream, which saves carrying each packet through the guest. A
// sandbox has a device of its own.
func (b *build) planNetwork(ports *box.Ports) error {
	if !hostbox.Networked(b.Spec) || b.tenant != nil {
		return nil
	}
	handback, theirs, err := hostbox.SocketPair()
	if err != nil {
		return err
	}
	b.Site.Undo(func() error { handback.Close(); return nil })
	b.walls.Device, b.walls.Handback = boot.Veth, b.Files.Add(theirs)
	gateway := ports.Network
	ports.Network = func(ctx context.Context, _ io.ReadWriter) {
		defer context.AfterFunc(ctx, func() { handback.Close() })()
		socket, err := boot.ReceiveFile(handback)
		if err != nil {
			return // The guest sent it before it started the program, so the box has ended.
		}
		v4, v6 := boot.VethAddress(unix.ETH_P_IP), boot.VethAddress(unix.ETH_P_IPV6)
		gateway(ctx, &wire.Device{File: socket, Put: func(fd int, packet []byte) error {
			if packet[0]>>4 == 6 {
				return unix.Sendto(fd, packet, 0, v6)
			}
			return unix.Sendto(fd, packet, 0, v4)
		}})
		go socket.Close() // The kernel takes many milliseconds over that.
	}
	return nil
}
