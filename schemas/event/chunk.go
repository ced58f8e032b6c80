package event

import "fmt"

// The NATS headers of a chunk of input or output. Its body is the bytes.
const (
	StreamHeader  = "Bailey-Stream"
	AttemptHeader = "Bailey-Attempt"
	OffsetHeader  = "Bailey-Offset"
)

// MaxChunkSize is the most that one chunk holds.
const MaxChunkSize = 256 << 10

// Stream names one of a program's standard streams.
type Stream string

// The streams.
const (
	StreamStdin  Stream = "stdin"
	StreamStdout Stream = "stdout"
	StreamStderr Stream = "stderr"
)

// Chunk is a piece of one stream. On stdin, an empty chunk marks the end.
type Chunk struct {
	Attempt Attempt
	Stream  Stream
	// Offset counts the bytes of this attempt's stream that came before, so
	// that a reader notices a gap or a repeat.
	Offset uint64
	Data   []byte
}

// Context is what the perimeter's signature on an output chunk binds it to.
func (c Chunk) Context(subject string) string {
	return fmt.Sprintf("%s %d %s %d", subject, c.Attempt, c.Stream, c.Offset)
}
