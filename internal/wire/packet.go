package wire

import (
	"encoding/binary"
	"io"
	"net/netip"
)

// The addresses of a box's network. They are the same in every box, and mean nothing outside it.
var (
	GatewayAddr = netip.AddrFrom4([4]byte{198, 18, 0, 1})
	BoxAddr     = netip.AddrFrom4([4]byte{198, 18, 0, 2})
	BoxAddr6    = netip.AddrFrom16([16]byte{0xfd, 0xba, 0x11, 0xe7, 15: 2})
)

const (
	// MTU is that of a box's network device, where its kernel lets that be set.
	// With the kernel's own data, a packet then fits in 64 KiB.
	MTU = 65000
	// PacketPrefix is the size of the big-endian length before each IP packet on a Packets stream.
	PacketPrefix = 2
	// MaxPacket is all that such a length can say.
	MaxPacket = 1<<16 - 1
)

// ReadPackets calls take with each packet of a stream, until that fails. A
// packet is valid only during the call.
func ReadPackets(stream io.Reader, take func(packet []byte)) error {
	buffer := make([]byte, Window+PacketPrefix+MaxPacket)
	for held := 0; ; {
		n, err := stream.Read(buffer[held:])
		rest := splitPackets(buffer[:held+n], take)
		if err != nil {
			return err
		}
		held = copy(buffer, rest)
	}
}

// splitPackets calls take with each whole packet in data, and returns the rest.
func splitPackets(data []byte, take func(packet []byte)) []byte {
	for len(data) >= PacketPrefix {
		end := PacketPrefix + int(binary.BigEndian.Uint16(data))
		if end > len(data) {
			break
		}
		take(data[PacketPrefix:end:end])
		data = data[end:]
	}
	return data
}
