package check

import "slices"

// Shape is what a decoded value must look like. Shapes may form a cycle.
type Shape struct {
	Kind ShapeKind
	// Parts holds a List's or an Option's item, a Map's key and value, a tuple's items, or a record's fields.
	Parts []*Shape
	// Names are a record's, sorted.
	Names []string
}

// ShapeKind tells shapes apart.
type ShapeKind uint8

// The kinds of shape.
const (
	// AnyShape is that of a type which is unknown, opaque, a parameter, a function, or a union other than Option.
	AnyShape ShapeKind = iota
	IntShape
	FloatShape
	BoolShape
	StrShape
	BytesShape
	UnitShape
	ListShape
	OptionShape
	MapShape
	TupleShape
	RecordShape
)

var primitiveShapes = map[*typ]ShapeKind{
	intType: IntShape, floatType: FloatShape, boolType: BoolShape, strType: StrShape, bytesType: BytesShape, unitType: UnitShape,
}

// shaped is the shape of an alias at some arguments.
type shaped struct {
	args  []*typ
	shape *Shape
}

func (c *checker) shape(t *typ, seen map[*typeDef][]shaped, depth int) *Shape {
	c.spend(depth)
	t = t.actual()
	s := &Shape{}
	if t.isAlias() {
		for _, earlier := range seen[t.def] {
			if c.spend(depth); slices.EqualFunc(earlier.args, t.args, func(a, b *typ) bool { return a.actual() == b.actual() }) {
				return earlier.shape
			}
		}
		seen[t.def] = append(seen[t.def], shaped{t.args, s})
	}
	c.fuel -= nodeFuel
	switch t = c.underlying(t); {
	case t.kind == record:
		s.Kind, s.Names = RecordShape, t.names
	case t.kind == tuple:
		s.Kind = TupleShape
	case t.def == listDef:
		s.Kind = ListShape
	case t.def.canonical() == c.library.types["Option"] && len(t.args) == 1:
		s.Kind = OptionShape
	case t.def == c.library.types["Map"] && len(t.args) == 2:
		s.Kind = MapShape
	default:
		s.Kind = primitiveShapes[t]
		return s
	}
	for _, arg := range t.args {
		s.Parts = append(s.Parts, c.shape(arg, seen, depth+1))
	}
	return s
}
