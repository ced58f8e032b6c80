package tree

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// MaxStamps is how many blobs one Stamps remembers, at StampSize bytes each. Files beyond that are read every time.
const (
	MaxStamps = 500_000
	StampSize = len(stampKey{}) + digestSize
)

// Stamps remembers what the files of one directory held, so that a scan need
// read only those that changed. The zero value is empty. It serves one Scan or
// Restore at a time.
//
// A file is known by its path, device, inode, size, mtime and ctime. Of those a
// program cannot choose the ctime, and so a file is remembered only if any
// later change must move that:
//
//   - Its ctime is before the tick in which it is read. A second write in one tick leaves it as it was.
//   - Nobody has it open for writing, which includes every mapping that could
//     write. Only the first write to a mapped page moves the ctime.
//   - Its filesystem does note that first write. tmpfs does not, and an overlay may stand on one.
type Stamps struct {
	// Lenient also remembers files of which the last two cannot be known, as Git's index does.
	Lenient bool

	known   []stamp // by key
	used    []bool  // which of known the present scan has met
	altered bool

	mu      sync.Mutex
	fresh   []freshStamp
	devices map[uint64]bool // whether each notes mapped writes
}

type stampKey [16]byte

// stamp names one blob of one version of a file.
type stamp struct {
	key stampKey
	id  digest.Digest
}

type freshStamp struct {
	stamp
	settled int64 // the time after which a change is sure to show
}

// version is a file as it is at one moment. vetted is [Decision.Vetted].
type version struct {
	path   string
	stat   *unix.Stat_t
	vetted bool
}

func (v version) key(blob int) stampKey {
	b, inode := make([]byte, 0, 256), inodeOf(v.stat)
	for _, n := range [...]int64{int64(inode.Device), int64(inode.Number), v.stat.Size, v.stat.Mtim.Nano(), v.stat.Ctim.Nano(), int64(blob)} {
		b = order.AppendUint64(b, uint64(n))
	}
	if v.vetted {
		b = append(b, 0) // No path starts with this.
	}
	sum := sha256.Sum256(append(b, v.path...))
	// The files of a directory have inodes that are close, so their searches touch the same memory.
	order.PutUint32(sum[:], uint32(inode.Number))
	return stampKey(sum[:])
}

func (k stampKey) compare(other stampKey) int {
	if c := cmp.Compare(order.Uint64(k[:]), order.Uint64(other[:])); c != 0 {
		return c
	}
	return bytes.Compare(k[8:], other[8:])
}

// begin starts a scan or a restore.
func (s *Stamps) begin() {
	s.used, s.fresh, s.devices = make([]bool, len(s.known)), nil, map[uint64]bool{}
}

// recall returns the digests of a file's blobs, or nil.
func (s *Stamps) recall(v version) (index []byte) {
	for blob := 0; int64(blob)*MaxBlobSize < v.stat.Size; blob++ {
		at, found := slices.BinarySearchFunc(s.known, v.key(blob), func(s stamp, key stampKey) int { return s.key.compare(key) })
		if !found {
			return nil
		}
		s.used[at], index = true, append(index, s.known[at].id[:]...)
	}
	return index
}

// coarsest is more than the tick of any filesystem's clock. FAT's is two seconds.
const coarsest = 3 * time.Second

// note takes the digests of the blobs of a file that is open as fd, and that had no other writer.
func (s *Stamps) note(fd int, v version, index []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	device, settled := inodeOf(v.stat).Device, v.stat.Ctim.Nano()
	exact, asked := s.devices[device]
	if !asked {
		exact = notesMappedWrites(fd)
		s.devices[device] = exact
	}
	// With small inodes, ext4 keeps whole seconds.
	if !exact || v.stat.Ctim.Nsec == 0 {
		if settled += int64(coarsest); !s.Lenient {
			return
		}
	}
	for blob := 0; blob*digestSize < len(index) && len(s.fresh) < MaxStamps; blob++ {
		s.fresh = append(s.fresh, freshStamp{stamp{v.key(blob), digest.Digest(index[blob*digestSize:])}, settled})
	}
}

// commit keeps the stamps that were used, and the fresh ones that had settled by
// a [fileClock] reading from before anyone could change what was noted.
func (s *Stamps) commit(clock int64) {
	kept := s.known[:0]
	for i, old := range s.known {
		if s.used[i] {
			kept = append(kept, old)
		}
	}
	fresh := slices.DeleteFunc(s.fresh, func(f freshStamp) bool { return f.settled >= clock })
	fresh = fresh[:min(len(fresh), MaxStamps-len(kept))]
	s.altered = s.altered || len(kept) < len(s.known) || len(fresh) > 0
	kept = slices.Grow(kept, len(fresh))
	for _, f := range fresh {
		kept = append(kept, f.stamp)
	}
	if len(fresh) > 0 {
		slices.SortFunc(kept, func(a, b stamp) int { return a.key.compare(b.key) })
	}
	s.known, s.used, s.fresh = slices.CompactFunc(kept, func(a, b stamp) bool { return a.key == b.key }), nil, nil
}

// Altered reports whether a scan has added or dropped anything.
func (s *Stamps) Altered() bool { return s.altered }

// AppendBinary implements encoding.BinaryAppender. Only the same build on the same host can use the result.
func (s *Stamps) AppendBinary(b []byte) ([]byte, error) {
	b = slices.Grow(b, len(s.known)*StampSize)
	for _, known := range s.known {
		b = append(append(b, known.key[:]...), known.id[:]...)
	}
	return b, nil
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler. It believes data, so the caller must know that to be intact.
func (s *Stamps) UnmarshalBinary(data []byte) error {
	if len(data)%StampSize != 0 || len(data) > MaxStamps*StampSize {
		return errors.New("the stamps are cut short, or too many")
	}
	s.known = make([]stamp, 0, len(data)/StampSize)
	for row := range slices.Chunk(data, StampSize) {
		s.known = append(s.known, stamp{stampKey(row), digest.Digest(row[len(stampKey{}):])})
	}
	return nil
}
