package eval

import (
	"math/bits"
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// compiler compiles one function or lambda. Its frame is its arguments, then
// the function itself, and then its variables.
type compiler struct {
	m     *Machine
	code  *code
	outer *compiler

	slots map[*syntax.Binding]int
	// free is the first slot that is not in use here.
	free int
	// captured numbers the variables of outer functions, and captures reads them there.
	captured map[*syntax.Binding]int
	captures []node

	// cost is that of the innermost arm, or else of the function.
	cost    cost
	nesting int
	tries   bool
}

// compile returns how to read, in the outer frame, each value that c captures.
func (m *Machine) compile(c *code, outer *compiler) []node {
	m.Spend(20+4*c.arity, (4+c.arity)*value.Overhead)
	k := &compiler{m: m, code: c, outer: outer, slots: map[*syntax.Binding]int{}, captured: map[*syntax.Binding]int{}, cost: cost{steps: 2}}
	for _, p := range c.lambda.Params {
		k.bind(p.Binding)
	}
	k.bind(nil)
	body := k.expr(c.lambda.Body, true)
	if k.tries {
		body = m.catching(body)
	}
	c.body, c.cost = body, k.cost
	return k.captures
}

func (k *compiler) bind(b *syntax.Binding) int {
	k.slots[b] = k.free
	k.free++
	k.code.slots = max(k.code.slots, k.free)
	return k.free - 1
}

// allocates notes a value with so many parts.
func (k *compiler) allocates(parts int) {
	k.cost.steps += 2
	k.cost.bytes += value.Overhead + parts*value.Size
}

func (k *compiler) expr(e syntax.Expr, tail bool) node {
	k.m.Spend(4, 2*value.Overhead)
	k.cost.steps++
	if k.m.depth -= compileLevels; k.m.depth < 0 {
		k.m.tooDeep()
	}
	k.nesting++
	n := k.dispatch(e, tail)
	k.nesting--
	k.m.depth += compileLevels
	return n
}

func (k *compiler) dispatch(e syntax.Expr, tail bool) node {
	switch e := e.(type) {
	case *syntax.Literal:
		return constant(literal(e))
	case *syntax.Name:
		return k.name(e)
	case *syntax.Field:
		of, read := k.expr(e.Of, false), k.field(&e.Pos, e.Name)
		return func(frame int) value.Value { return read(of(frame)) }
	case *syntax.Call:
		return k.call(e, tail)
	case *syntax.Construct:
		return k.construct(e)
	case *syntax.Unary:
		return k.unary(e)
	case *syntax.Binary:
		return k.binary(e)
	case *syntax.Try:
		return k.try(e)
	case *syntax.Tuple:
		items := k.parts(e.Items)
		return func(frame int) value.Value { return value.Tuple(all(items, frame)) }
	case *syntax.List:
		k.allocates(0)
		items := k.parts(e.Items)
		return func(frame int) value.Value { return value.NewList(all(items, frame)...) }
	case *syntax.Record:
		return k.record(e)
	case *syntax.Block:
		return k.block(e, tail)
	case *syntax.Match:
		return k.match(e, tail)
	default:
		return k.lambda(e.(*syntax.Lambda))
	}
}

func constant(v value.Value) node { return func(int) value.Value { return v } }

func literal(l *syntax.Literal) value.Value {
	switch l.Kind {
	case syntax.Int:
		return value.Int(l.Int)
	case syntax.Float:
		return value.Float(l.Float)
	case syntax.Bool:
		return value.Bool(l.Bool)
	case syntax.Str:
		return value.Str(l.Text)
	case syntax.Bytes:
		return value.Bytes(l.Text)
	default:
		return value.Unit{}
	}
}

func (k *compiler) exprs(items []syntax.Expr) []node {
	nodes := make([]node, len(items))
	for i, item := range items {
		nodes[i] = k.expr(item, false)
	}
	return nodes
}

func (k *compiler) parts(items []syntax.Expr) []node {
	k.allocates(len(items))
	return k.exprs(items)
}

func all(nodes []node, frame int) []value.Value {
	values := make([]value.Value, len(nodes))
	for i, n := range nodes {
		values[i] = n(frame)
	}
	return values
}

func (k *compiler) name(n *syntax.Name) node {
	switch {
	case n.Local != nil:
		return k.variable(n.Local)
	case n.Func != nil:
		return constant(k.m.function(n.Func))
	}
	k.m.Spend(0, 3*value.Overhead)
	return constant(&value.Func{Code: libraryCode(n.Std, builtin{}, k.m.program.Shapes[n])})
}

func (k *compiler) variable(b *syntax.Binding) node {
	m, self := k.m, k.code.arity
	if slot, own := k.slots[b]; own {
		return func(frame int) value.Value { return m.stack[frame+slot] }
	}
	i, known := k.captured[b]
	if !known {
		m.Spend(8, 2*value.Overhead)
		i = len(k.captures)
		k.captured[b], k.captures = i, append(k.captures, k.outer.variable(b))
	}
	return func(frame int) value.Value { return m.stack[frame+self].(*value.Func).Captured[i] }
}

func (k *compiler) lambda(l *syntax.Lambda) node {
	c := k.m.newCode("", l)
	captures := k.m.compile(c, k)
	if len(captures) == 0 {
		return constant(&value.Func{Code: c})
	}
	k.allocates(len(captures))
	k.cost.steps += len(captures)
	return func(frame int) value.Value { return &value.Func{Code: c, Captured: all(captures, frame)} }
}

// field remembers where it last found the name. A decoded record can have more fields than its type.
func (k *compiler) field(at *syntax.Pos, name string) func(value.Value) value.Value {
	m, last := k.m, 0
	k.cost.steps += len(name) / value.BytesPerStep
	return func(v value.Value) value.Value {
		if r, ok := v.(*value.Record); ok && last < len(r.Names) && r.Names[last] == name {
			return r.Values[last]
		}
		m.at = at
		r := value.As[*value.Record](v)
		m.Spend(bits.Len(uint(len(r.Names)))*(1+len(name)/value.BytesPerStep), 0)
		last, _ = slices.BinarySearch(r.Names, name)
		return r.Field(name)
	}
}

func (k *compiler) record(r *syntax.Record) node {
	names, values := make([]string, len(r.Fields)), make([]syntax.Expr, len(r.Fields))
	for i, field := range r.Fields {
		names[i], values[i] = field.Name, field.Value
	}
	fields := k.parts(values)
	return func(frame int) value.Value { return &value.Record{Names: names, Values: all(fields, frame)} }
}

func (k *compiler) construct(c *syntax.Construct) node {
	if len(c.Args) == 0 {
		return constant(&value.Variant{Name: c.Name})
	}
	name, args := c.Name, k.parts(c.Args)
	if only := args[0]; len(args) == 1 {
		return func(frame int) value.Value { return value.Wrap(name, only(frame)) }
	}
	return func(frame int) value.Value { return &value.Variant{Name: name, Args: all(args, frame)} }
}
