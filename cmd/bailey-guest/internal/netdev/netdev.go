// Package netdev gives a box its one network device. A device lasts as long as
// the descriptor of its far end, so a box whose gateway has gone has no route left.
package netdev

import (
	"errors"
	"fmt"
	"io"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
)

// name is what the program sees.
const name = "eth0"

// Open makes the device of walls, with its addresses and default routes, which
// needs CAP_NET_ADMIN. It returns the far end if that is the guest's to Pump.
func Open(walls boot.Walls, files boot.Files) (device *wire.Device, err error) {
	switch walls.Device {
	case boot.NoDevice:
	case boot.Veth:
		err = handBackVeth(files.Get(walls.Handback))
	case boot.Tun, boot.SandboxTun:
		device, err = openTun(walls.Device == boot.SandboxTun)
	default:
		err = errors.New("there is no such kind")
	}
	if err != nil {
		return nil, fmt.Errorf("making the box's %s network device: %w", walls.Device, err)
	}
	return device, nil
}

// Pump carries packets both ways until the host ends the stream, and then removes the device.
func Pump(device *wire.Device, stream io.ReadWriter) {
	defer device.File.Close()
	carry := func(to io.Writer, from io.Reader) {
		_, _ = io.CopyBuffer(to, from, make([]byte, wire.Window)) // Any end means the same.
	}
	go carry(stream, device)
	carry(device, stream)
}
