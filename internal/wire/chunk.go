package wire

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/visit"
)

// ChunkKind says what a chunk holds.
type ChunkKind byte

// The chunks of the side that asks: the guest in an errand, and the host in a visit.
const (
	// Ask holds an Errand, as JSON.
	Ask ChunkKind = 'a'
	// Input holds some of stdin. An empty one is its end.
	Input ChunkKind = 'i'
	// Leave says that the process which asked is gone.
	Leave ChunkKind = 'l'
)

// The chunks of the side that serves.
const (
	// Want asks for one Input.
	Want ChunkKind = 'w'
	Out  ChunkKind = 'o'
	Err  ChunkKind = 'e'
	// Done holds a Result, as JSON.
	Done ChunkKind = 'd'
)

// The limits on a chunk's data, in bytes.
const (
	// MaxData is for Input, Out and Err.
	MaxData = 128 << 10
	// MaxAsk holds the largest Errand.
	MaxAsk = 512 << 10
)

const chunkHeader = 5

func (k ChunkKind) limit() uint32 {
	switch k {
	case Ask:
		return MaxAsk
	case Input, Out, Err:
		return MaxData
	case Steer, Over:
		return MaxGuestFrame
	case Done, Begin:
		return MaxHostFrame
	default:
		return 0
	}
}

// Chunk is one piece of an errand or a visit.
type Chunk struct {
	Kind ChunkKind
	Data []byte
}

// WriteChunk sends a chunk, in one Write.
func WriteChunk(w io.Writer, c Chunk) error {
	header := binary.BigEndian.AppendUint32([]byte{byte(c.Kind)}, uint32(len(c.Data)))
	_, err := w.Write(slices.Concat(header, c.Data))
	return err
}

// Payload is what a chunk can hold as JSON.
type Payload interface {
	Errand | Result | Program | visit.Steer | Message
}

// WriteJSONChunk sends a chunk of a kind that holds JSON.
func WriteJSONChunk[V Payload](w io.Writer, kind ChunkKind, value V) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return WriteChunk(w, Chunk{kind, data})
}

// ReadChunk reads a chunk of one of the expected kinds, and nothing past it.
func ReadChunk(r io.Reader, expected ...ChunkKind) (Chunk, error) {
	var header [chunkHeader]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Chunk{}, err
	}
	kind, size := ChunkKind(header[0]), binary.BigEndian.Uint32(header[1:])
	if !slices.Contains(expected, kind) {
		return Chunk{}, Violation("a chunk of kind %q out of turn", byte(kind))
	}
	if size > kind.limit() {
		return Chunk{}, Violation("a chunk of %d bytes, where %d are allowed", size, kind.limit())
	}
	data := make([]byte, size)
	_, err := io.ReadFull(r, data)
	return Chunk{kind, data}, err
}

// ReadErrand reads an Ask. The caller checks the errand.
func ReadErrand(r io.Reader) (errand Errand, err error) {
	ask, err := ReadChunk(r, Ask)
	if err != nil {
		return errand, err
	}
	return Decode[Errand](ask)
}
