package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// DeviceBuffer is the least that a Read of a Device needs.
const DeviceBuffer = PacketPrefix + MaxPacket

// Device shows a file that reads and writes single packets as a stream of packets.
type Device struct {
	// File does not block. To close it ends any Read or Write.
	File *os.File
	// Put writes one packet, which is not empty.
	Put func(fd int, packet []byte) error
	// partial is the start of a packet that the next Write completes.
	partial []byte
}

// Read returns as many of the waiting packets as are sure to fit.
func (d *Device) Read(p []byte) (size int, err error) {
	if len(p) < DeviceBuffer {
		return 0, io.ErrShortBuffer
	}
	raw, err := d.File.SyscallConn()
	if err != nil {
		return 0, err
	}
	var failure error
	err = raw.Read(func(fd uintptr) bool {
		for size+DeviceBuffer <= len(p) {
			var n int
			if n, failure = unix.Read(int(fd), p[size+PacketPrefix:size+DeviceBuffer]); failure != nil {
				break
			}
			binary.BigEndian.PutUint16(p[size:], uint16(n))
			size += PacketPrefix + n
		}
		if errors.Is(failure, unix.EAGAIN) {
			failure = nil
		}
		return size > 0 || failure != nil
	})
	return size, errors.Join(err, failure)
}

// Write loses a packet that the kernel refuses, as any network may.
func (d *Device) Write(p []byte) (int, error) {
	raw, err := d.File.SyscallConn()
	data := p
	if len(d.partial) > 0 {
		d.partial = append(d.partial, p...)
		data = d.partial
	}
	rest := splitPackets(data, func(packet []byte) {
		if err == nil && len(packet) > 0 {
			err = raw.Write(func(fd uintptr) bool { return !errors.Is(d.Put(int(fd), packet), unix.EAGAIN) })
		}
	})
	if d.partial = append(d.partial[:0], rest...); err != nil {
		return 0, err
	}
	return len(p), nil
}
