package value

import (
	"flag"
	"maps"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var free Unmetered

// TestMain fixes the properties' seed. -rapid.seed and -rapid.checks override it.
func TestMain(m *testing.M) {
	for name, setting := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, setting); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// Lists share buffers, so every list that was ever made must still be what it was.
func TestListsNeverChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lists, models := []*List{{}, NewList(Int(-1), Int(-2))}, [][]Value{nil, {Int(-1), Int(-2)}}
		for turn := range 60 {
			// The latest lists are those with room to grow into.
			pick := func() int { return len(lists) - 1 - rapid.IntRange(0, len(lists)-1).Draw(t, "age") }
			i, item := pick(), Value(Int(turn))
			l, model := lists[i], models[i]
			switch rapid.IntRange(0, 5).Draw(t, "operation") {
			case 0:
				l, model = l.Cons(free, item), slices.Concat([]Value{item}, model)
			case 1:
				l, model = l.Append(free, item), slices.Concat(model, []Value{item})
			case 2:
				l, model = l.Tail(), model[min(1, len(model)):]
			case 3:
				if other := pick(); len(model) < 100 {
					l, model = l.Concat(free, lists[other]), slices.Concat(model, models[other])
				}
			case 4:
				l, model = l.Slice(free, -1, l.Len()-1), model[:max(len(model)-1, 0)]
			case 5:
				if last := len(model) - 1; last >= 0 && l.At(free, last) != model[last] {
					t.Fatalf("the last of %v is %v", model, l.At(free, last))
				}
			}
			lists, models = append(lists, l), append(models, model)
		}
		for i, l := range lists {
			head, found := l.Head()
			if found != (len(models[i]) > 0) || found && head != models[i][0] ||
				!slices.Equal(slices.Collect(l.all()), models[i]) || !slices.Equal(l.Items(free), models[i]) {
				t.Fatalf("got %s, want %v", Show(l, 500), models[i])
			}
		}
	})
}

func TestMapsNeverChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tables, models := []Map{{}}, []map[Int]Value{{}}
		for turn := range 100 {
			i := max(0, len(tables)-rapid.IntRange(1, 2).Draw(t, "age"))
			table, model, key := tables[i], maps.Clone(models[i]), Int(rapid.IntRange(-30, 30).Draw(t, "key"))
			if turn%4 == 3 {
				table = table.Delete(free, key)
				delete(model, key)
			} else {
				table, model[key] = table.Set(free, key, Int(turn)), Int(turn)
			}
			tables, models = append(tables, table), append(models, model)
		}
		for i, table := range tables {
			var want []Value
			for _, key := range slices.Sorted(maps.Keys(models[i])) {
				got, _ := table.Get(free, key)
				if want = append(want, key, models[i][key]); got != models[i][key] {
					t.Fatalf("%d has %v", key, got)
				}
			}
			if !slices.Equal(table.flat(free), want) {
				t.Fatalf("got %s, want %v", Show(table, 500), want)
			}
		}
	})
}

// samples all differ.
func samples() []Value {
	return []Value{
		Unit{}, Bool(false), Int(0), Float(0), Str(""), Str("a"), Bytes(""), Bytes("a"), Tuple{Int(0), Int(0)}, Tuple{Int(0), Int(1)},
		NewList(), NewList(Int(0), Int(0)), NewList(NewList(Int(0)), Int(0)), NewList(NewList(Int(0)), Int(1)), NewList(Int(1)).Cons(free, Int(0)),
		NewRecord(nil), NewRecord(Fields{"a": Int(0)}), NewRecord(Fields{"b": Int(0)}), None, Some(Int(0)), Ok(Int(0)), &Variant{Name: "Some"},
		Map{}, Map{}.Set(free, Str("a"), Unit{}), Map{}.Set(free, Str("a"), Int(0)), Map{}.Set(free, Int(1), Int(0)).Set(free, Str("a"), Int(0)),
		Set{}, Set{}.Add(free, Str("a")), Set{}.Add(free, Str("b")), &Opaque{Type: "Regex", View: Str("a")}, &Opaque{Type: "Rng", View: Str("a")},
	}
}

func TestEqual(t *testing.T) {
	for i, a := range samples() {
		for j, b := range samples() {
			if Equal(free, a, b) != (i == j) {
				t.Errorf("%s and %s", Show(a, 99), Show(b, 99))
			}
		}
	}
	if handle := (&Opaque{Type: "Db"}); !Equal(free, handle, handle) || Equal(free, handle, &Opaque{Type: "Db"}) {
		t.Error("a handle with no view must equal only itself")
	}
}

func TestAWrongKindIsAFault(t *testing.T) {
	for want, misuse := range map[string]func(){
		"expected a List, got 1":                     func() { As[*List](Int(1)) },
		"expected a tuple of 3, got (1, 2)":          func() { AsTuple(Tuple{Int(1), Int(2)}, 3) },
		"expected an Option, got Some":               func() { AsOption(&Variant{Name: "Some"}) },
		"expected a Result, got None":                func() { AsResult(None) },
		"expected Db, got <Kv>":                      func() { AsHandle[int](&Opaque{Type: "Kv", Data: 1}, "Db") },
		"expected a key that is Str or Int, got 1.0": func() { Map{}.Get(free, Float(1)) },
		`expected Int, got "a"`:                      func() { Compare(free, Int(1), Str("a")) },
		"there is no item 0 in a list of 0":          func() { NewList().At(free, 0) },
		"there is no field `a` in { }":               func() { NewRecord(nil).Field("a") },
	} {
		func() {
			defer func() {
				if fault, _ := recover().(*Fault); fault == nil || fault.Message != want {
					t.Errorf("got %v, want %s", fault, want)
				}
			}()
			misuse()
		}()
	}
}
