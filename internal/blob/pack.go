package blob

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

const (
	packPrefix   = "pack1."
	packMagic    = "bailey-pack 1\n"
	indexKey     = "index"
	indexRowSize = len(digest.Digest{}) + 4

	maxPackBlobs  = 4096
	maxPackSize   = 8 << 20
	maxPackChunks = 128
	// A pack is read whole, so its size trades syncs against wasted reading.
	fullPackSize = 2 << 20
	chunkSize    = 512 << 10
)

// errDamaged means that a pack is gone or wrong, as opposed to out of reach.
var errDamaged = errors.New("damaged pack")

var (
	encoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2),
			zstd.WithWindowSize(fullPackSize), zstd.WithEncoderCRC(false))
	})
	decoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxPackSize), zstd.WithDecodeAllCapLimit(true))
	})
)

// pack is what an object claims to hold.
type pack struct {
	name   string
	nuid   string
	chunks uint64
	stored int64 // bytes in the object
	size   int   // bytes of blobs
	slots  []slot
}

// slot is one claimed copy of a blob.
type slot struct {
	pack         *pack
	id           digest.Digest
	offset, size uint32
	sound        atomic.Bool // this process has seen the bytes match
}

func (s *slot) in(data []byte) []byte {
	end := s.offset + s.size
	return data[s.offset:end:end]
}

// parsePack returns nil unless info describes a well-formed pack.
func parsePack(name string, info jetstream.ObjectInfo) *pack {
	index, err := base64.StdEncoding.DecodeString(info.Metadata[indexKey])
	count := len(index) / indexRowSize
	if err != nil || len(index)%indexRowSize != 0 || count == 0 || count > maxPackBlobs ||
		!tokenPattern.MatchString(info.NUID) || info.Chunks == 0 || info.Chunks > maxPackChunks || info.Size > 2*maxPackSize {
		return nil
	}
	p := &pack{name: name, nuid: info.NUID, chunks: uint64(info.Chunks), stored: int64(info.Size), slots: make([]slot, count)}
	for i := range p.slots {
		row := index[i*indexRowSize:]
		size := binary.BigEndian.Uint32(row[indexRowSize-4:])
		if size > tree.MaxBlobSize || p.size+int(size) > maxPackSize {
			return nil
		}
		p.slots[i] = slot{pack: p, id: digest.Digest(row), offset: uint32(p.size), size: size}
		p.size += int(size)
	}
	return p
}

// fetch returns a pack's blobs, concatenated and not yet checked.
func (b *bucket) fetch(ctx context.Context, p *pack) ([]byte, error) {
	object := make([]byte, 0, p.stored)
	next := query{Sequence: 1, NextFor: b.chunkSubject(p.nuid)}
	for range p.chunks {
		chunk, err := b.read(ctx, next)
		if err != nil {
			return nil, err
		}
		if chunk == nil || len(object)+len(chunk.Data) > cap(object) {
			return nil, errDamaged
		}
		object, next.Sequence = append(object, chunk.Data...), chunk.Sequence+1
	}
	return unpack(object, p.size)
}

func unpack(object []byte, size int) ([]byte, error) {
	compressed, ok := bytes.CutPrefix(object, []byte(packMagic))
	if !ok {
		return nil, errDamaged
	}
	zstd, err := decoder()
	if err != nil {
		return nil, err
	}
	data, err := zstd.DecodeAll(compressed, make([]byte, 0, size))
	if err != nil || len(data) != size {
		return nil, errDamaged
	}
	return data, nil
}

// draft is a pack that is being filled.
type draft struct{ index, data []byte }

func (d *draft) empty() bool { return len(d.index) == 0 }

func (d *draft) fits(blob []byte) bool {
	return len(d.index) < maxPackBlobs*indexRowSize && len(d.data)+len(blob) <= fullPackSize
}

func (d *draft) add(id digest.Digest, blob []byte) {
	if len(d.data)+len(blob) > max(cap(d.data), fullPackSize/16) {
		d.data = slices.Grow(d.data, fullPackSize-len(d.data))
	}
	d.index = binary.BigEndian.AppendUint32(append(d.index, id[:]...), uint32(len(blob)))
	d.data = append(d.data, blob...)
}

// store writes a draft as a new pack, which is durable on return.
func (b *bucket) store(ctx context.Context, d draft, room func(int64) error) (*pack, error) {
	zstd, err := encoder()
	if err != nil {
		return nil, err
	}
	object := zstd.EncodeAll(d.data, append(make([]byte, 0, len(packMagic)+zstd.MaxEncodedSize(len(d.data))), packMagic...))
	meta := jetstream.ObjectMeta{
		Name:     packPrefix + rand.Text(),
		Metadata: map[string]string{indexKey: base64.StdEncoding.EncodeToString(d.index)},
		Opts:     &jetstream.ObjectMetaOptions{ChunkSize: chunkSize},
	}
	if room != nil {
		if err := room(int64(len(object) + len(meta.Metadata[indexKey]))); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 4*requestTimeout)
	defer cancel()
	info, err := b.objects.Put(ctx, meta, bytes.NewReader(object))
	if err != nil {
		return nil, fmt.Errorf("writing to the blob store: %w", err)
	}
	p := parsePack(meta.Name, *info)
	if p == nil {
		return nil, fmt.Errorf("writing to the blob store: %w", errDamaged)
	}
	for i := range p.slots {
		p.slots[i].sound.Store(true)
	}
	return p, nil
}
