package std

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"math/bits"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// splitMix is the state of SplitMix64, so a seed gives the numbers that it gives upstream.
type splitMix uint64

func randomModule() table {
	return table{
		"choose": f2(choose),
		"float": f1(func(m machine, rng value.Value) value.Tuple {
			n, next := draw(m, rng)
			return value.Tuple{value.Float(n>>11) / (1 << 53), next}
		}),
		"int": f3(seededInt),
		"seed": f1(func(m machine, seed value.Int) value.Value {
			state := splitMix(seed)
			return splitMix(state.next()).handle(m)
		}),
	}
}

func (s *splitMix) next() uint64 {
	*s += 0x9e3779b97f4a7c15
	n := uint64(*s)
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return n ^ n>>31
}

func (s splitMix) handle(m machine) value.Value {
	m.Spend(12, 4*value.Overhead)
	return &value.Opaque{Type: "Rng", Data: s, View: &value.Record{Names: []string{"state"}, Values: []value.Value{value.Int(s)}}}
}

func draw(m machine, rng value.Value) (n uint64, next value.Value) {
	state := value.AsHandle[splitMix](rng, "Rng")
	n = state.next()
	return n, state.handle(m)
}

// span counts from low to high, both included. It is zero for all of Int.
func span(m machine, low, high value.Int) uint64 {
	if high < low {
		m.Fail("there is no number from %d to %d", low, high)
	}
	return uint64(high-low) + 1
}

func seededInt(m machine, rng value.Value, low, high value.Int) value.Tuple {
	n, next := draw(m, rng)
	if count := span(m, low, high); count != 0 {
		n %= count
	}
	return value.Tuple{low + value.Int(n), next}
}

func choose(m machine, rng value.Value, l *value.List) value.Value {
	if l.Len() == 0 {
		return value.None
	}
	n, next := draw(m, rng)
	return somePair(m, l.At(m, int(n%uint64(l.Len()))), next)
}

func randomBytes(m machine, n value.Int) value.Bytes {
	if n < 0 || n > maxDerived {
		m.Fail("the number of random bytes must be from 0 to %d, and is %d", maxDerived, n)
	}
	payCopy(m, int(n))
	data := make([]byte, n)
	rand.Read(data)
	return value.Bytes(data)
}

func randomHex(m machine, n value.Int) value.Str {
	return value.Str(hex.EncodeToString([]byte(randomBytes(m, n))))
}

// randomInt reduces 128 bits, which leaves no bias that could be seen.
func randomInt(m machine, low, high value.Int) value.Int {
	data := []byte(randomBytes(m, 16))
	n := binary.LittleEndian.Uint64(data)
	if count := span(m, low, high); count != 0 {
		n = bits.Rem64(n, binary.LittleEndian.Uint64(data[8:]), count)
	}
	return low + value.Int(n)
}
