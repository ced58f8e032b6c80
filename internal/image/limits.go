package image

import (
	"context"
	"io"

	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// Limits bound what one image may take. What a later layer deletes still counts.
type Limits struct {
	// Bytes bounds the layers, both as they are stored and unpacked.
	Bytes   int64
	Entries int
	Layers  int
	// Expansion bounds the unpacked size, beyond FreeBytes, as a multiple of the stored size.
	Expansion, FreeBytes int64
}

// DefaultLimits leave room for the largest images in common use.
func DefaultLimits() Limits {
	return Limits{Bytes: 32 << 30, Entries: 2_000_000, Layers: 128, Expansion: 200, FreeBytes: 256 << 20}
}

const (
	maxDocument = 4 << 20
	maxPath     = 3072
	maxTarget   = 4095
	maxName     = 255
	maxDepth    = 128
	maxLinks    = 40
	// maxNames bounds all names and link targets together, which are held in memory.
	maxNames = 256 << 20
	// maxWindow bounds the memory that a zstd layer can ask for.
	maxWindow = 128 << 20
)

// allowance counts unpacked bytes against the limits.
type allowance struct {
	limits Limits
	// stored is the size of the packed image, or zero if it is not packed.
	stored, used int64
}

func (a *allowance) take(n int64) error {
	if n > a.limits.Bytes-a.used {
		return tooLarge("it unpacks to over %s", manifest.Bytes(a.limits.Bytes))
	}
	if a.used += n; a.stored > 0 && a.used > a.limits.FreeBytes+a.limits.Expansion*a.stored {
		return tooLarge("it unpacks to over %d times its stored size", a.limits.Expansion)
	}
	return nil
}

// space keeps an image out of the disk's reserve, which runs need in order to end.
type space struct {
	dir string
	// known is how much was free at the last look, and is not yet used.
	known int64
}

// take makes sure of room for a file of n bytes.
func (s *space) take(n int64) error {
	const block, stride = 4 << 10, 8 << 20
	if s.known -= n + block; s.known >= 0 {
		return nil
	}
	s.known = stride
	reserve, err := diskspace.FromEnv(s.dir)
	if err != nil {
		return err
	}
	return cacheFailed(reserve.Room(n + stride))
}

// metered tells count of all that is read, and stops when ctx does.
type metered struct {
	ctx   context.Context
	from  io.Reader
	count func(n int64) error
}

func (m metered) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.from.Read(p)
	if over := m.count(int64(n)); over != nil {
		return 0, over
	}
	return n, err
}
