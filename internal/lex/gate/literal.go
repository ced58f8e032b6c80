package gate

import (
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

const (
	// maxKnown is how much of a string is worked out.
	maxKnown = 4096
	// maxSteps bounds the work on one argument, which may be defined by itself.
	maxSteps = 4 * syntax.MaxChain
)

// known is how a string begins, whenever the program runs.
type known struct {
	text  string
	whole bool
}

// constants works out strings and requests from the source. It follows lets,
// and calls of functions with no parameters, which are Lex's constants.
type constants struct {
	lets    map[*syntax.Binding]syntax.Expr
	scanned map[*syntax.Func]bool
	// steps are those left for this argument.
	steps int
}

// value is the expression that e stands for.
func (c *constants) value(e syntax.Expr) syntax.Expr {
	for ; c.steps > 0; c.steps-- {
		switch x := e.(type) {
		case *syntax.Block:
			e = x.Result
		case *syntax.Name:
			if e = c.lets[x.Local]; e == nil {
				return x
			}
		case *syntax.Call:
			callee, named := x.Callee.(*syntax.Name)
			if !named || callee.Func == nil || len(x.Args) > 0 {
				return x
			}
			c.scan(callee.Func)
			e = callee.Func.Body
		default:
			return e
		}
	}
	return nil
}

func (c *constants) text(e syntax.Expr) known {
	c.steps--
	switch x := c.value(e).(type) {
	case *syntax.Literal:
		return known{x.Text[:min(len(x.Text), maxKnown)], x.Kind == syntax.Str && len(x.Text) <= maxKnown}
	case *syntax.Binary:
		if x.Op == syntax.Plus {
			return c.concat(x.Left, x.Right)
		}
	case *syntax.Call:
		if stdOf(x) == "str.concat" && len(x.Args) == 2 {
			return c.concat(x.Args[0], x.Args[1])
		}
	}
	return known{}
}

func (c *constants) concat(left, right syntax.Expr) known {
	first := c.text(left)
	if !first.whole {
		return first
	}
	second := c.text(right)
	c.steps -= len(first.text) / 256
	if len(first.text)+len(second.text) > maxKnown {
		return known{text: first.text + second.text[:maxKnown-len(first.text)]}
	}
	return known{first.text + second.text, second.whole}
}

// request is the record literal that e is, or was built from. No builder changes its method, host or path.
func (c *constants) request(e syntax.Expr) *syntax.Record {
	c.steps--
	switch x := c.value(e).(type) {
	case *syntax.Record:
		return x
	case *syntax.Call:
		if isBuilder(stdOf(x)) && len(x.Args) > 0 {
			return c.request(x.Args[0])
		}
	}
	return nil
}

func (c *constants) field(record *syntax.Record, name string) known {
	// A request has five fields. Looking no further keeps a huge record from costing its size at each use.
	for _, field := range record.Fields[:min(len(record.Fields), 5)] {
		if field.Name == name {
			return c.text(field.Value)
		}
	}
	return known{}
}

func isBuilder(std string) bool {
	return slices.Contains([]string{"http.with_auth", "http.with_header", "http.with_query", "http.with_timeout_ms"}, std)
}

func stdOf(call *syntax.Call) string {
	if name, ok := call.Callee.(*syntax.Name); ok {
		return name.Std
	}
	return ""
}

// scan notes the lets of fn.
func (c *constants) scan(fn *syntax.Func) {
	if !c.scanned[fn] {
		c.scanned[fn] = true
		c.walk(fn.Body)
	}
}

func (c *constants) walk(exprs ...syntax.Expr) {
	for _, e := range exprs {
		switch x := e.(type) {
		case *syntax.Block:
			for _, step := range x.Steps {
				if c.walk(step.Value); step.Binding != nil {
					c.lets[step.Binding] = step.Value
				}
			}
			c.walk(x.Result)
		case *syntax.Match:
			c.walk(x.Subject)
			for _, arm := range x.Arms {
				c.walk(arm.Body)
			}
		case *syntax.Record:
			for _, field := range x.Fields {
				c.walk(field.Value)
			}
		case *syntax.Call:
			c.walk(x.Callee)
			c.walk(x.Args...)
		case *syntax.Lambda:
			c.walk(x.Body)
		case *syntax.Field:
			c.walk(x.Of)
		case *syntax.Construct:
			c.walk(x.Args...)
		case *syntax.Unary:
			c.walk(x.Operand)
		case *syntax.Binary:
			c.walk(x.Left, x.Right)
		case *syntax.Try:
			c.walk(x.Operand)
		case *syntax.Tuple:
			c.walk(x.Items...)
		case *syntax.List:
			c.walk(x.Items...)
		}
	}
}
