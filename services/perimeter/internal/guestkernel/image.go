package guestkernel

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

// Offsets in a bzImage's header, from the x86 boot protocol.
const (
	atSetupSectors  = 0x1f1
	atHeaderMagic   = 0x202
	atProtocol      = 0x206
	atPayloadOffset = 0x248
	atPayloadLength = 0x24c
	headerSize      = 0x250

	firstProtocolWithPayload = 0x208
	sectorSize               = 512
)

// banner admits only releases that are safe as one element of a path.
var banner = lazy.Regexp(`Linux version ([0-9][0-9A-Za-z._+~-]{0,63}) \(`)

var errTruncated = errors.New("it is truncated")

// readImage returns the ELF vmlinux that path is or contains, and its release.
func readImage(path string) (image []byte, release string, err error) {
	image, err = readFile(path, maxImage)
	if err != nil {
		return nil, "", invalid(path, err)
	}
	if holds(image, 0x38, "ARM\x64") {
		return nil, "", wrongArchitecture(path, "arm64")
	}
	if holds(image, atHeaderMagic, "HdrS") {
		if image, err = payload(image); err != nil {
			return nil, "", invalid(path, err)
		}
	}
	if !holds(image, 0, elf.ELFMAG) {
		return nil, "", invalid(path, errors.New("it is neither an ELF vmlinux nor a bzImage"))
	}
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return nil, "", invalid(path, fmt.Errorf("it is truncated or corrupt: %w", err))
	}
	if file.Machine != elf.EM_X86_64 {
		return nil, "", wrongArchitecture(path, file.Machine.String())
	}
	for _, segment := range file.Progs {
		if size := uint64(len(image)); segment.Off > size || segment.Filesz > size-segment.Off {
			return nil, "", invalid(path, errTruncated)
		}
	}
	match := banner().FindSubmatch(image)
	if match == nil {
		return nil, "", invalid(path, errors.New("it names no Linux release"))
	}
	return image, string(match[1]), nil
}

func holds(data []byte, offset int, text string) bool {
	return len(data) >= offset && bytes.HasPrefix(data[offset:], []byte(text))
}

// payload decompresses the kernel inside a bzImage.
func payload(bzImage []byte) ([]byte, error) {
	le := binary.LittleEndian
	if len(bzImage) < headerSize {
		return nil, errTruncated
	}
	if le.Uint16(bzImage[atProtocol:]) < firstProtocolWithPayload {
		return nil, errors.New("its boot protocol is older than 2.08")
	}
	start := (int64(bzImage[atSetupSectors])+1)*sectorSize + int64(le.Uint32(bzImage[atPayloadOffset:]))
	end := start + int64(le.Uint32(bzImage[atPayloadLength:]))
	if end > int64(len(bzImage)) || end-start < 4 {
		return nil, errTruncated
	}
	// The payload ends with its size when decompressed. Only in gzip is that part of the stream.
	packed, size := bzImage[start:end], le.Uint32(bzImage[end-4:])
	if !holds(packed, 0, gzipMagic) {
		packed = packed[:len(packed)-4]
	}
	if size > maxImage {
		return nil, tooLarge(maxImage)
	}
	image, err := expand(packed, maxImage)
	if err != nil {
		return nil, fmt.Errorf("its payload does not decompress: %w", err)
	}
	if len(image) != int(size) {
		return nil, fmt.Errorf("its payload has %d bytes and declares %d", len(image), size)
	}
	return image, nil
}
