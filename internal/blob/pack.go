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
	"time"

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

// packBuffer holds a full pack, even one that grew in compression.
type packBuffer [fullPackSize + 4<<10]byte

var buffers = sync.Pool{New: func() any { return new(packBuffer) }}

// pack is what an object claims to hold.
type pack struct {
	name   string
	nuid   string
	chunks uint64
	stored int64 // bytes in the object
	size   int   // bytes of blobs
	slots  []slot
	// seal changes with anything that the object says of itself.
	seal     Seal
	surveyed atomic.Bool
	fetching chan struct{} // held during a fetch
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
		!tokenPattern().MatchString(info.NUID) || info.Chunks == 0 || info.Chunks > maxPackChunks || info.Size > 2*maxPackSize {
		return nil
	}
	p := &pack{name: name, nuid: info.NUID, chunks: uint64(info.Chunks), stored: int64(info.Size), slots: make([]slot, count), fetching: make(chan struct{}, 1)}
	p.seal = Seal(digest.Of(fmt.Appendf(index[:len(index):len(index)], "%q %q %q", name, info.NUID, info.Digest)))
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
	buffer := buffers.Get().(*packBuffer)
	defer buffers.Put(buffer)
	object := buffer[:0]
	next := query{Sequence: 1, NextFor: b.chunkSubject(p.nuid)}
	for range p.chunks {
		chunk, err := b.read(ctx, next)
		if err != nil {
			return nil, err
		}
		if chunk == nil || len(object)+len(chunk.Data) > int(p.stored) {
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
type draft struct {
	index, data []byte
	buffer      *packBuffer // behind data
}

func (d *draft) empty() bool { return len(d.index) == 0 }

func (d *draft) fits(blob []byte) bool {
	return len(d.index) < maxPackBlobs*indexRowSize && len(d.data)+len(blob) <= fullPackSize
}

func (d *draft) add(id digest.Digest, blob []byte) {
	if d.buffer == nil {
		d.buffer = buffers.Get().(*packBuffer)
		d.data = d.buffer[:0]
	}
	d.index = binary.BigEndian.AppendUint32(append(d.index, id[:]...), uint32(len(blob)))
	d.data = append(d.data, blob...)
}

// newPackName starts with the time, so that indexes can be read in about the
// order of the stream. In any other order the server holds all its blocks in
// memory at once.
func newPackName() string {
	return fmt.Sprintf("%s%012x%s", packPrefix, time.Now().UnixMilli(), rand.Text())
}

// upload writes a draft's chunks, and uses the draft up. They become a pack when
// the metadata that it returns is committed. After an error, that has a NUID if any chunk may be stored.
func (b *bucket) upload(ctx context.Context, d draft, room func(int64) error) (jetstream.ObjectInfo, error) {
	zstd, err := encoder()
	if err != nil {
		return jetstream.ObjectInfo{}, err
	}
	buffer := buffers.Get().(*packBuffer)
	defer buffers.Put(buffer)
	object := zstd.EncodeAll(d.data, append(buffer[:0], packMagic...))
	buffers.Put(d.buffer)
	sum := digest.Of(object)
	info := jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: newPackName(), Metadata: map[string]string{indexKey: base64.StdEncoding.EncodeToString(d.index)}},
		Bucket:     b.name, NUID: rand.Text(), Size: uint64(len(object)), Digest: "SHA-256=" + base64.URLEncoding.EncodeToString(sum[:]),
	}
	if room != nil {
		if err := room(int64(len(object) + len(info.Metadata[indexKey]))); err != nil {
			return jetstream.ObjectInfo{}, err
		}
	}
	var last uint64
	for chunk := range slices.Chunk(object, chunkSize) {
		if last, err = b.append(ctx, b.chunkSubject(info.NUID), chunk, last); err != nil {
			return info, err
		}
		info.Chunks++
	}
	return info, nil
}

// commit makes uploaded chunks a pack, which is durable on return.
func (b *bucket) commit(ctx context.Context, info jetstream.ObjectInfo) (*pack, error) {
	p := parsePack(info.Name, info)
	if p == nil {
		return nil, fmt.Errorf("writing to the blob store: %w", errDamaged)
	}
	for i := range p.slots {
		p.slots[i].sound.Store(true)
	}
	_, err := b.publishMeta(ctx, info)
	return p, err
}

// store uploads and commits a draft.
func (b *bucket) store(ctx context.Context, d draft) (*pack, error) {
	info, err := b.upload(ctx, d, nil)
	if err != nil {
		return nil, err
	}
	return b.commit(ctx, info)
}
