package value

import (
	"cmp"
	"iter"
	"math/bits"

	"github.com/google/btree"
)

// Map is sorted by its keys, which are Str or Int. The zero Map is empty.
type Map struct{ tree *btree.BTreeG[entry] }

// Set is a sorted set of Str or Int. The zero Set is empty.
type Set struct{ members Map }

type entry struct{ key, value Value }

// degree is small because a change copies every node on its way down.
const degree = 4

// Kind implements Value.
func (Map) Kind() Kind { return "a Map" }

// Kind implements Value.
func (Set) Kind() Kind { return "a Set" }

func keyBefore(a, b entry) bool {
	if x, ok := a.key.(Int); ok {
		y, ok := b.key.(Int)
		return ok && x < y
	}
	y, ok := b.key.(Str)
	return !ok || a.key.(Str) < y
}

// search checks a key, and pays for finding it and for copying bytes at each level.
func (t Map) search(m Meter, key Value, bytes int) {
	steps := 2
	switch key := key.(type) {
	case Int:
	case Str:
		steps += len(key) / BytesPerStep
	default:
		Unexpected("a key that is Str or Int", key)
	}
	levels := 1 + bits.Len(uint(t.Len()))
	m.Spend(levels*(steps+bytes/16), levels*bytes)
}

// Len is the number of keys.
func (t Map) Len() int {
	if t.tree == nil {
		return 0
	}
	return t.tree.Len()
}

// Get returns the value of a key, if it has one.
func (t Map) Get(m Meter, key Value) (Value, bool) {
	if t.search(m, key, 0); t.tree == nil {
		return nil, false
	}
	e, found := t.tree.Get(entry{key: key})
	return e.value, found
}

// Set returns a map in which key has the value v.
func (t Map) Set(m Meter, key, v Value) Map {
	t = t.fork(m, key)
	t.tree.ReplaceOrInsert(entry{key, v})
	return t
}

// Delete returns a map without key.
func (t Map) Delete(m Meter, key Value) Map {
	t = t.fork(m, key)
	t.tree.Delete(entry{key: key})
	return t
}

func (t Map) fork(m Meter, key Value) Map {
	if t.search(m, key, 2*Overhead); t.tree == nil {
		return Map{btree.NewWithFreeListG(degree, keyBefore, btree.NewFreeListG[entry](0))}
	}
	return Map{t.tree.Clone()}
}

// All yields keys and values in order, and spends a step on each.
func (t Map) All(m Meter) iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		if t.tree != nil {
			t.tree.Ascend(func(e entry) bool {
				m.Spend(1, 0)
				return yield(e.key, e.value)
			})
		}
	}
}

// Len is the number of members.
func (s Set) Len() int { return s.members.Len() }

// Has says whether v is a member.
func (s Set) Has(m Meter, v Value) bool {
	_, found := s.members.Get(m, v)
	return found
}

// Add returns a set with v.
func (s Set) Add(m Meter, v Value) Set { return Set{s.members.Set(m, v, Unit{})} }

// Delete returns a set without v.
func (s Set) Delete(m Meter, v Value) Set { return Set{s.members.Delete(m, v)} }

// All yields the members in order, and spends a step on each.
func (s Set) All(m Meter) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		s.members.All(m)(func(key, _ Value) bool { return yield(key) })
	}
}

// Compare orders two of Int, of Float or of Str. NaN comes before every other Float.
func Compare(m Meter, a, b Value) int {
	switch a := a.(type) {
	case Int:
		return cmp.Compare(a, As[Int](b))
	case Float:
		return cmp.Compare(a, As[Float](b))
	case Str:
		b := As[Str](b)
		m.Spend(min(len(a), len(b))/BytesPerStep, 0)
		return cmp.Compare(a, b)
	}
	Unexpected("Int, Float or Str", a)
	return 0
}
