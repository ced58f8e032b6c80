// Package netdev gives a box its one network device, and carries that device's
// packets to and from the host. A device lasts as long as its descriptor, so a
// box whose gateway has gone has no route left.
package netdev

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
)

// name is what the program sees.
const name = "eth0"

// Device is the far end of a box's network device.
type Device struct {
	file *os.File
	// put gives the box one packet.
	put func(fd int, packet []byte) error
}

// Open makes a device, with its addresses and default routes. It needs CAP_NET_ADMIN; using the device does not.
func Open(kind boot.Device) (device *Device, err error) {
	switch kind {
	case boot.NoDevice:
	case boot.Veth:
		device, err = openVeth()
	case boot.Tun, boot.SandboxTun:
		device, err = openTun(kind == boot.SandboxTun)
	default:
		err = errors.New("there is no such kind")
	}
	if err != nil {
		return nil, fmt.Errorf("making the box's %s network device: %w", kind, err)
	}
	return device, nil
}

// Pump carries packets both ways until the host ends the stream, and then removes the device.
func (d *Device) Pump(stream io.ReadWriter) {
	defer d.file.Close()
	raw, err := d.file.SyscallConn()
	if err != nil {
		return
	}
	go send(raw, stream)
	_ = wire.ReadPackets(stream, func(packet []byte) { // Any end of the stream means the same.
		if len(packet) > 0 {
			// A packet that the kernel refuses is lost, as on any network.
			_ = raw.Write(func(fd uintptr) bool { return !errors.Is(d.put(int(fd), packet), unix.EAGAIN) })
		}
	})
}

// send passes on all the packets that are waiting in one write.
func send(device syscall.RawConn, stream io.Writer) {
	const largest = wire.PacketPrefix + wire.MaxPacket
	batch := make([]byte, wire.Window/2+largest)
	for {
		size := 0
		err := device.Read(func(fd uintptr) bool {
			for size+largest <= len(batch) {
				n, err := unix.Read(int(fd), batch[size+wire.PacketPrefix:size+largest])
				if err != nil || n == 0 {
					break
				}
				binary.BigEndian.PutUint16(batch[size:], uint16(n))
				size += wire.PacketPrefix + n
			}
			return size > 0
		})
		if err == nil {
			_, err = stream.Write(batch[:size])
		}
		if err != nil {
			return
		}
	}
}
