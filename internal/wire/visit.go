package wire

import (
	"encoding/json"

	"github.com/bailey-runtime/bailey/schemas/visit"
)

// MaxVisitLanes leaves room for visits that were withdrawn, and are yet to die.
const MaxVisitLanes = 2 * visit.MaxOpen

// The chunks that only a visit has.
const (
	// Begin holds a Program, as JSON.
	Begin ChunkKind = 'b'
	// Ready says that the visit's process exists, and has run nothing of the program.
	Ready ChunkKind = 'r'
	// Proceed lets it run.
	Proceed ChunkKind = 'p'
	// Steer holds a visit.Steer, as JSON.
	Steer ChunkKind = 's'
	// Over holds a Message of the type Exited, NotStarted or Failed, as JSON.
	Over ChunkKind = 'x'
)

// Decode reverses WriteJSONChunk.
func Decode[V Payload](c Chunk) (value V, err error) {
	if err := json.Unmarshal(c.Data, &value); err != nil {
		return value, Violation("a malformed chunk of kind %q: %v", byte(c.Kind), err)
	}
	return value, nil
}
