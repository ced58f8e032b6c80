package value

import "slices"

// Equal is ==. It takes no stack however deep the values are. There is no
// short cut for a value that is compared with itself, since it may hold a NaN.
func Equal(m Meter, a, b Value) bool {
	type rest struct{ a, b []Value }
	pending := make([]rest, 0, 8)
	for {
		m.Spend(1, 0)
		as, bs, alike := open(m, a, b)
		if !alike || len(as) != len(bs) {
			return false
		}
		if len(as) == 0 {
			if len(pending) == 0 {
				return true
			}
			top := pending[len(pending)-1]
			as, bs, pending = top.a, top.b, pending[:len(pending)-1]
		}
		if a, b = as[0], bs[0]; len(as) > 1 {
			if len(pending) == cap(pending) {
				m.Spend(0, 2*len(pending)*Overhead)
			}
			pending = append(pending, rest{as[1:], bs[1:]})
		}
	}
}

// open compares all of two values but their parts, and returns those.
func open(m Meter, a, b Value) (as, bs []Value, alike bool) {
	switch a := a.(type) {
	case Str:
		b, ok := b.(Str)
		return nil, nil, ok && sameText(m, a, b)
	case Bytes:
		b, ok := b.(Bytes)
		return nil, nil, ok && sameText(m, a, b)
	case Tuple:
		b, ok := b.(Tuple)
		return a, b, ok
	case *List:
		if b, ok := b.(*List); ok && a.length == b.length {
			return a.window(m), b.window(m), true
		}
	case *Record:
		if b, ok := b.(*Record); ok {
			return a.Values, b.Values, slices.EqualFunc(a.Names, b.Names, func(x, y string) bool { return sameText(m, x, y) })
		}
	case *Variant:
		if b, ok := b.(*Variant); ok {
			return a.Args, b.Args, sameText(m, a.Name, b.Name)
		}
	case *Func:
		if b, ok := b.(*Func); ok {
			return a.Captured, b.Captured, a.Code.Identity() == b.Code.Identity()
		}
	case Map:
		if b, ok := b.(Map); ok && a.Len() == b.Len() {
			return a.flat(m), b.flat(m), true
		}
	case Set:
		if b, ok := b.(Set); ok {
			return open(m, a.members, b.members)
		}
	case *Opaque:
		if b, ok := b.(*Opaque); ok && a.View != nil && b.View != nil {
			return []Value{a.View}, []Value{b.View}, a.Type == b.Type
		}
		return nil, nil, Value(a) == b
	default:
		return nil, nil, a == b
	}
	return nil, nil, false
}

func sameText[T ~string](m Meter, a, b T) bool {
	if len(a) != len(b) {
		return false
	}
	m.Spend(1+len(a)/BytesPerStep, 0)
	return a == b
}

// flat is each key followed by its value.
func (t Map) flat(m Meter) []Value {
	m.Spend(0, 2*t.Len()*Size)
	all := make([]Value, 0, 2*t.Len())
	for key, v := range t.All(m) {
		all = append(all, key, v)
	}
	return all
}
