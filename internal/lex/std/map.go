package std

import (
	"iter"
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func mapModule() table {
	return table{
		"delete":    f2(func(m machine, t value.Map, key value.Value) value.Map { return t.Delete(m, key) }),
		"entries":   listing(value.Overhead, func(key, v value.Value) value.Value { return value.Tuple{key, v} }),
		"fold":      f3(foldMap),
		"from_list": f1(mapFromList),
		"get":       f2(func(m machine, t value.Map, key value.Value) value.Value { return option(t.Get(m, key)) }),
		"has":       f2(hasKey),
		"is_empty":  f1(isEmpty[value.Map]),
		"keys":      listing(0, func(key, _ value.Value) value.Value { return key }),
		"merge":     f2(merge),
		"new":       f0(func(machine) value.Map { return value.Map{} }),
		"set":       f3(func(m machine, t value.Map, key, v value.Value) value.Map { return t.Set(m, key, v) }),
		"size":      f1(size[value.Map]),
		"values":    listing(0, func(_, v value.Value) value.Value { return v }),
	}
}

// listing makes a function that lists a map, with items of so many bytes.
func listing(bytes int, item func(key, v value.Value) value.Value) function {
	return f1(func(m machine, t value.Map) *value.List {
		items := room(m, t.Len(), bytes)
		for key, v := range t.All(m) {
			items = append(items, item(key, v))
		}
		return value.NewList(items...)
	})
}

func foldMap(m machine, t value.Map, sum, f value.Value) value.Value {
	for key, v := range t.All(m) {
		sum = m.Apply(f, sum, key, v)
	}
	return sum
}

func mapFromList(m machine, pairs *value.List) (t value.Map) {
	for _, item := range pairs.Items(m) {
		pair := value.AsTuple(item, 2)
		t = t.Set(m, pair[0], pair[1])
	}
	return t
}

func hasKey(m machine, t value.Map, key value.Value) value.Bool {
	_, found := t.Get(m, key)
	return value.Bool(found)
}

func merge(m machine, under, over value.Map) value.Map {
	for key, v := range over.All(m) {
		under = under.Set(m, key, v)
	}
	return under
}

func setModule() table {
	return table{
		"add":       f2(func(m machine, s value.Set, v value.Value) value.Set { return s.Add(m, v) }),
		"delete":    f2(func(m machine, s value.Set, v value.Value) value.Set { return s.Delete(m, v) }),
		"diff":      f2(func(m machine, a, b value.Set) value.Set { return sift(m, a, b, false) }),
		"from_list": f1(func(m machine, l *value.List) value.Set { return addAll(m, value.Set{}, slices.Values(l.Items(m))) }),
		"has":       f2(func(m machine, s value.Set, v value.Value) value.Bool { return value.Bool(s.Has(m, v)) }),
		"intersect": f2(func(m machine, a, b value.Set) value.Set { return sift(m, a, b, true) }),
		"is_empty":  f1(isEmpty[value.Set]),
		"is_subset": f2(isSubset),
		"new":       f0(func(machine) value.Set { return value.Set{} }),
		"size":      f1(size[value.Set]),
		"to_list":   f1(func(m machine, s value.Set) *value.List { return collect(m, s.All(m)) }),
		"union":     f2(func(m machine, a, b value.Set) value.Set { return addAll(m, a, b.All(m)) }),
	}
}

func addAll(m machine, s value.Set, members iter.Seq[value.Value]) value.Set {
	for v := range members {
		s = s.Add(m, v)
	}
	return s
}

// sift keeps the members of a that are in b, or else those that are not.
func sift(m machine, a, b value.Set, in bool) (kept value.Set) {
	for v := range a.All(m) {
		if b.Has(m, v) == in {
			kept = kept.Add(m, v)
		}
	}
	return kept
}

func isSubset(m machine, a, b value.Set) value.Bool {
	for v := range a.All(m) {
		if !b.Has(m, v) {
			return false
		}
	}
	return true
}
