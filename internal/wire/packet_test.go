package wire

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"
)

var (
	somePackets = []string{"one", strings.Repeat("x", MaxPacket), "three"}
	theirStream = "\x00\x03one\xff\xff" + somePackets[1] + "\x00\x05three"
)

func TestPacketsAreReadWhereverTheStreamIsCut(t *testing.T) {
	for _, cut := range []func(io.Reader) io.Reader{iotest.HalfReader, iotest.DataErrReader} {
		var got []string
		err := ReadPackets(cut(strings.NewReader(strings.Repeat(theirStream, 9)+"\x00\x09short")), func(packet []byte) { got = append(got, string(packet)) })
		if !errors.Is(err, io.EOF) || !slices.Equal(got, slices.Repeat(somePackets, 9)) {
			t.Errorf("%d packets, and then %v", len(got), err)
		}
	}
}

func TestADeviceKeepsPacketsWhole(t *testing.T) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	var ends [2]Device
	for i, fd := range pair {
		ends[i] = Device{File: os.NewFile(uintptr(fd), "device"), Put: func(fd int, packet []byte) error { return unix.Send(fd, packet, 0) }}
		defer ends[i].File.Close()
	}
	for piece := range slices.Chunk([]byte("\x00\x00"+theirStream), 7) {
		if _, err := ends[0].Write(piece); err != nil {
			t.Fatal(err)
		}
	}
	buffer := make([]byte, Window)
	if n, err := ends[1].Read(buffer); err != nil || !bytes.Equal(buffer[:n], []byte(theirStream)) {
		t.Errorf("read %d bytes of %d: %v", n, len(theirStream), err)
	}
}
