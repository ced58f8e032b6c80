package std

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func listModule() table {
	return table{
		"concat":    f2(func(m machine, a, b *value.List) *value.List { return a.Concat(m, b) }),
		"cons":      f2(func(m machine, v value.Value, l *value.List) *value.List { return l.Cons(m, v) }),
		"enumerate": f1(enumerate),
		"filter":    f2(filterList),
		"fold":      f3(foldList),
		"head":      f1(head),
		"is_empty":  f1(isEmpty[*value.List]),
		"len":       f1(size[*value.List]),
		"map":       f2(mapList),
		"par_map":   f2(mapList),
		"range":     f2(intRange),
		"reverse":   f1(reverse),
		"sort_by":   f2(sortBy),
		"tail":      f1(func(_ machine, l *value.List) *value.List { return l.Tail() }),
	}
}

// dequeModule works on lists, which can already grow and shrink at both ends.
func dequeModule() table {
	same := f1(func(_ machine, l *value.List) *value.List { return l })
	return table{
		"from_list":  same,
		"is_empty":   f1(isEmpty[*value.List]),
		"new":        f0(func(machine) *value.List { return &value.List{} }),
		"peek_back":  f1(func(m machine, l *value.List) value.Value { return head(m, l.Slice(m, l.Len()-1, l.Len())) }),
		"peek_front": f1(head),
		"pop_back":   f1(popBack),
		"pop_front":  f1(popFront),
		"push_back":  f2(func(m machine, l *value.List, v value.Value) *value.List { return l.Append(m, v) }),
		"push_front": f2(func(m machine, l *value.List, v value.Value) *value.List { return l.Cons(m, v) }),
		"size":       f1(size[*value.List]),
		"to_list":    same,
	}
}

type collection interface {
	value.Value
	Len() int
}

func size[T collection](_ machine, c T) value.Int { return value.Int(c.Len()) }

func isEmpty[T collection](_ machine, c T) value.Bool { return c.Len() == 0 }

func head(_ machine, l *value.List) value.Value { return option(l.Head()) }

func somePair(m machine, a, b value.Value) value.Value {
	m.Spend(4, 2*value.Overhead)
	return value.Some(value.Tuple{a, b})
}

func popFront(m machine, l *value.List) value.Value {
	first, found := l.Head()
	if !found {
		return value.None
	}
	return somePair(m, first, l.Tail())
}

func popBack(m machine, l *value.List) value.Value {
	if l.Len() == 0 {
		return value.None
	}
	return somePair(m, l.At(m, l.Len()-1), l.Slice(m, 0, l.Len()-1))
}

func mapList(m machine, l *value.List, f value.Value) *value.List {
	mapped := room(m, l.Len(), 0)
	for _, v := range l.Items(m) {
		mapped = append(mapped, m.Apply(f, v))
	}
	return value.NewList(mapped...)
}

func filterList(m machine, l *value.List, keep value.Value) *value.List {
	kept := room(m, l.Len(), 0)
	for _, v := range l.Items(m) {
		if value.As[value.Bool](m.Apply(keep, v)) {
			kept = append(kept, v)
		}
	}
	return value.NewList(kept...)
}

func foldList(m machine, l *value.List, sum, f value.Value) value.Value {
	for _, v := range l.Items(m) {
		sum = m.Apply(f, sum, v)
	}
	return sum
}

func enumerate(m machine, l *value.List) *value.List {
	pairs := room(m, l.Len(), value.Overhead)
	for i, v := range l.Items(m) {
		pairs = append(pairs, value.Tuple{value.Int(i), v})
	}
	return value.NewList(pairs...)
}

func intRange(m machine, from, to value.Int) *value.List {
	if to <= from {
		return &value.List{}
	}
	// A difference that wraps is negative, which the machine refuses.
	items := room(m, int(to-from), 8)
	for i := from; i < to; i++ {
		items = append(items, i)
	}
	return value.NewList(items...)
}

func reverse(m machine, l *value.List) *value.List {
	items := append(room(m, l.Len(), 0), l.Items(m)...)
	slices.Reverse(items)
	return value.NewList(items...)
}

// sortBy is stable. As upstream, it takes keys that are not Int, Float or Str to be all equal.
func sortBy(m machine, l *value.List, key value.Value) *value.List {
	keys := mapList(m, l, key).Items(m)
	if len(keys) == 0 || !value.IsKey(keys[0]) && keys[0].Kind() != value.Float(0).Kind() {
		return l
	}
	m.SpendEach(int64(len(keys)), 2*bits.Len(uint(len(keys))), 8)
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(value.Compare(m, keys[i], keys[j]), i-j) })
	items, sorted := l.Items(m), room(m, len(keys), 0)
	for _, i := range order {
		sorted = append(sorted, items[i])
	}
	return value.NewList(sorted...)
}
