package namespace

import (
	"cmp"
	"context"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

// planTrust passes each bundle as a file, since so much text would slow the plan down.
func (b *build) planTrust() error {
	bundles, err := hostbox.Bundles(b.Spec, cmp.Or(hostbox.ImageDir(b.Spec), "/"))
	if err != nil {
		return err
	}
	for _, bundle := range bundles {
		fd, err := unix.MemfdCreate("bundle", unix.MFD_CLOEXEC)
		if err != nil {
			return os.NewSyscallError("memfd_create", err)
		}
		content := os.NewFile(uintptr(fd), "bundle")
		b.walls.Root.Bundles = append(b.walls.Root.Bundles, boot.Bundle{Paths: bundle.Paths, Content: b.Files.Add(content)})
		if _, err := content.Write(bundle.Text); err != nil {
			return err
		}
	}
	return nil
}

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
	return nil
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
