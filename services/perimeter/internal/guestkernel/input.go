package guestkernel

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/pierrec/lz4/v4"
)

// The limits on inputs, which hold before and after decompression.
const (
	maxImage    = 512 << 20
	maxModule   = 64 << 20
	maxModules  = 64
	maxGuest    = 128 << 20
	maxPackage  = 1 << 30
	maxUnpacked = 2 << 30
	maxEntries  = 50_000
	maxWindow   = 128 << 20
)

const gzipMagic = "\x1f\x8b"

// openFile opens a regular file of at most limit bytes. It does not wait on a FIFO.
func openFile(path string, limit int64) (*os.File, os.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	case info.Size() > limit:
		err = tooLarge(limit)
	default:
		return file, info, nil
	}
	file.Close()
	return nil, nil, err
}

func readFile(path string, limit int64) ([]byte, error) {
	file, info, err := openFile(path, limit)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

// decompress tells the format by its first bytes.
func decompress(compressed io.Reader) (io.ReadCloser, error) {
	input := bufio.NewReader(compressed)
	head, _ := input.Peek(6)
	begins := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case begins(gzipMagic):
		return gzip.NewReader(input)
	case begins("\x02\x21\x4c\x18"):
		return io.NopCloser(lz4.NewReader(input)), nil
	case begins("\xfd7zXZ\x00"):
		// This decoder has the x86 branch filter, which kernels are packed with.
		reader, err := xz.NewReader(input, maxWindow)
		return io.NopCloser(reader), err
	case begins("\x28\xb5\x2f\xfd"):
		reader, err := zstd.NewReader(input, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return reader.IOReadCloser(), nil
	}
	return nil, fmt.Errorf("its compression (% x) is none of gzip, LZ4, xz and zstd", head)
}

// expand decompresses data to at most limit bytes.
func expand(data []byte, limit int64) ([]byte, error) {
	reader, err := decompress(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	plain, err := io.ReadAll(io.LimitReader(reader, limit+1))
	if int64(len(plain)) > limit {
		return nil, tooLarge(limit)
	}
	return plain, err
}
