package std

import (
	"iter"
	"math"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// iterator gives the items of a list, or if it has none, those that step unfolds from seed.
type iterator struct {
	list       *value.List
	seed, step value.Value
}

func iterModule() table {
	all := f1(func(m machine, it value.Value) *value.List { return asIterator(it).rest(m) })
	return table{
		"collect": all,
		"count":   f1(countIter),
		"filter": f2(func(m machine, it, keep value.Value) value.Value {
			return eager(m, filterList(m, asIterator(it).rest(m), keep))
		}),
		"fold":      f3(foldIter),
		"from_list": f1(eager),
		"is_empty": f1(func(m machine, it value.Value) value.Bool {
			_, found := asIterator(it).next(m)
			return value.Bool(!found)
		}),
		"map":     f2(func(m machine, it, f value.Value) value.Value { return eager(m, mapList(m, asIterator(it).rest(m), f)) }),
		"next":    f1(nextOfIter),
		"skip":    f2(skip),
		"take":    f2(take),
		"to_list": all,
		"unfold":  f2(func(m machine, seed, step value.Value) value.Value { return iterator{seed: seed, step: step}.handle(m) }),
	}
}

// asIterator returns a copy, which may be advanced.
func asIterator(v value.Value) *iterator {
	it := value.AsHandle[iterator](v, "Iter")
	return &it
}

func eager(m machine, l *value.List) value.Value { return iterator{list: l}.handle(m) }

func (it iterator) handle(m machine) value.Value {
	if m.Spend(8, 4*value.Overhead); it.list != nil {
		return &value.Opaque{Type: "Iter", Data: it, View: it.list}
	}
	return &value.Opaque{Type: "Iter", Data: it, View: value.Tuple{it.seed, it.step}}
}

func (it *iterator) next(m machine) (value.Value, bool) {
	if it.list != nil {
		m.Spend(2, value.Overhead)
		v, found := it.list.Head()
		it.list = it.list.Tail()
		return v, found
	}
	next, found := value.AsOption(m.Apply(it.step, it.seed))
	if !found {
		return nil, false
	}
	pair := value.AsTuple(next, 2)
	it.seed = pair[1]
	return pair[0], true
}

// first advances no further than the nth item.
func (it *iterator) first(m machine, n value.Int) iter.Seq[value.Value] {
	return func(yield func(value.Value) bool) {
		for range n {
			if v, found := it.next(m); !found || !yield(v) {
				return
			}
		}
	}
}

func (it *iterator) rest(m machine) *value.List {
	if it.list != nil {
		return it.list
	}
	return collect(m, it.first(m, math.MaxInt64))
}

func nextOfIter(m machine, v value.Value) value.Value {
	it := asIterator(v)
	item, found := it.next(m)
	if !found {
		return value.None
	}
	return somePair(m, item, it.handle(m))
}

func take(m machine, it value.Value, n value.Int) value.Value {
	return eager(m, collect(m, asIterator(it).first(m, n)))
}

func skip(m machine, v value.Value, n value.Int) value.Value {
	it := asIterator(v)
	if it.list != nil {
		return eager(m, it.list.Slice(m, int(n), it.list.Len()))
	}
	for range n {
		if _, found := it.next(m); !found {
			return eager(m, &value.List{})
		}
	}
	return it.handle(m)
}

func countIter(m machine, v value.Value) (n value.Int) {
	it := asIterator(v)
	if it.list != nil {
		return value.Int(it.list.Len())
	}
	for range it.first(m, math.MaxInt64) {
		n++
	}
	return n
}

func foldIter(m machine, it, sum, f value.Value) value.Value {
	for v := range asIterator(it).first(m, math.MaxInt64) {
		sum = m.Apply(f, sum, v)
	}
	return sum
}
