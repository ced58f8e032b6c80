package boot

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// VethIndex is that of the far end of a Veth. Were it the same as that of the
// box's end, the kernel would take a second to show the link as up.
const VethIndex = 1000

// VethAddress is the box's end of a Veth, as a packet socket on the far end names it for one of the ETH_P protocols.
func VethAddress(protocol uint16) *unix.SockaddrLinklayer {
	return &unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, protocol)),
		Ifindex:  VethIndex, Halen: 6, Addr: [8]byte{0x02, 0xba, 0x11, 0xe7, 0x00, 0x02},
	}
}
