package value

import (
	"iter"
	"slices"
)

// List is a window on a buffer that other lists share, or else one item in
// front of another list. Len, Head, Tail and Cons take constant time. So does
// Append, amortised, unless the same list is appended to twice, and At after
// its first use. The zero List is empty.
type List struct {
	length int

	buffer *buffer
	start  int

	head Value
	rest *List
}

// buffer has free room on both sides of items[low:high]. The first list to
// grow into a free place takes it, and a place is written only once.
type buffer struct {
	items     []Value
	low, high int
}

// NewList keeps items, which must not change afterwards.
func NewList(items ...Value) *List {
	both := &struct {
		list   List
		buffer buffer
	}{buffer: buffer{items, 0, len(items)}}
	both.list = List{length: len(items), buffer: &both.buffer}
	return &both.list
}

// Kind implements Value.
func (*List) Kind() Kind { return "a List" }

// Len is the number of items.
func (l *List) Len() int { return l.length }

// Head returns the first item, if there is one.
func (l *List) Head() (Value, bool) {
	switch {
	case l.length == 0:
		return nil, false
	case l.rest != nil:
		return l.head, true
	}
	return l.buffer.items[l.start], true
}

// Tail is all but the first item, and empty if l is.
func (l *List) Tail() *List {
	switch {
	case l.length == 0:
		return l
	case l.rest != nil:
		return l.rest
	}
	return &List{length: l.length - 1, buffer: l.buffer, start: l.start + 1}
}

// Cons puts v in front.
func (l *List) Cons(m Meter, v Value) *List {
	m.Spend(1, Overhead)
	if b := l.buffer; b != nil && l.start == b.low && b.low > 0 {
		b.low--
		b.items[b.low] = v
		return &List{length: l.length + 1, buffer: b, start: b.low}
	}
	return &List{length: l.length + 1, head: v, rest: l}
}

// Append puts items at the end.
func (l *List) Append(m Meter, items ...Value) *List {
	if len(items) == 0 {
		return l
	}
	m.Spend(len(items), Overhead)
	b, start := l.buffer, l.start
	if b == nil || start+l.length != b.high || b.high+len(items) > len(b.items) {
		b = l.spread(m, len(items)+l.length/2)
		start = b.low
	}
	b.high += copy(b.items[b.high:], items)
	return &List{length: l.length + len(items), buffer: b, start: start}
}

// Concat joins two lists, in time that follows the shorter where it can.
func (l *List) Concat(m Meter, other *List) *List {
	if l.length*4 >= other.length {
		return l.Append(m, other.Items(m)...)
	}
	for _, v := range slices.Backward(l.Items(m)) {
		other = other.Cons(m, v)
	}
	return other
}

// At returns an item that must be there.
func (l *List) At(m Meter, i int) Value {
	if i < 0 || i >= l.length {
		Fail("there is no item %d in a list of %d", i, l.length)
	}
	return l.window(m)[i]
}

// Slice is the items from one index up to another. Both are clamped.
func (l *List) Slice(m Meter, from, to int) *List {
	from, to = max(from, 0), min(to, l.length)
	if from >= to {
		return &List{}
	}
	l.window(m)
	return &List{length: to - from, buffer: l.buffer, start: l.start + from}
}

// Items spends a step on each item. They must not be changed.
func (l *List) Items(m Meter) []Value {
	m.Spend(l.length, 0)
	return l.window(m)
}

func (l *List) window(m Meter) []Value {
	if l.length == 0 {
		return nil
	}
	if l.rest != nil {
		b := l.spread(m, 0)
		*l = List{length: l.length, buffer: b, start: b.low}
	}
	return slices.Clip(l.buffer.items[l.start : l.start+l.length])
}

// spread copies l to a new buffer with room after it, and before it too if it has grown that way.
func (l *List) spread(m Meter, after int) *buffer {
	before := 0
	if l.rest != nil || l.buffer != nil && l.buffer.low > 0 {
		before = l.length / 2
	}
	size := before + l.length + after
	m.Spend(l.length/4, Overhead+size*Size)
	b := &buffer{make([]Value, size), before, before}
	for ; l.rest != nil; l = l.rest {
		b.items[b.high] = l.head
		b.high++
	}
	b.high += copy(b.items[b.high:], l.window(m))
	return b
}

// all copies nothing, so it costs only as much as is read.
func (l *List) all() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		at := l
		for ; at.rest != nil; at = at.rest {
			if !yield(at.head) {
				return
			}
		}
		slices.Values(at.window(Unmetered{}))(yield)
	}
}
