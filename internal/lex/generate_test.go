package lex_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A row is a set of these, as bits. The last stands for the tail E.
var effectNames = []string{"io", "net", "env", "time", "proc", "fs_walk"}

type row uint8

const (
	concrete row = 1<<6 - 1
	tail     row = 1 << 6
)

// leaves are calls that have each effect.
var leaves = [][]string{
	{`io.print("a")`, `io.read("a")`, `io.write("a", "b")`},
	{`net.get("http://a.test/")`, `net.post("http://b.test/", "")`},
	{`env.get("A")`},
	{`time.now()`},
	{`process.run("true", [])`},
	{`fs.exists("a")`},
}

const preamble = `import "std.io" as io; import "std.net" as net; import "std.env" as env; import "std.time" as time
import "std.process" as process; import "std.fs" as fs; import "std.list" as list; import "std.option" as option
import "std.iter" as iter; import "std.tuple" as tuple
type Box[T] = Full(T) | Empty
fn same[T](x :: T) -> T { x }
fn apply[E](g :: () -> [| E] Int) -> [| E] Int { g() }
fn delay[E](g :: () -> [| E] Int) -> () -> [| E] Int { fn () -> [| E] Int { g() } }
`

// generator writes programs whose every expression is an Int or a thunk, () -> [row] Int.
type generator struct {
	random *rand.Rand
	// sloppy now and then declares less than a body does, which the checker must refuse.
	sloppy bool
	names  int
	// thunks are in scope, and takers are functions that take one with any row and add their own.
	thunks, takers []named
}

type named struct {
	name string
	row  row
}

func (r row) String() string {
	var names []string
	for i, name := range effectNames {
		if r&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	text := strings.Join(names, ", ")
	if r&tail != 0 {
		text += " | E"
	}
	return "[" + text + "]"
}

func (g *generator) fresh() string {
	g.names++
	return fmt.Sprint("v", g.names)
}

func (g *generator) part(of row) row { return of & row(g.random.Uint32()|g.random.Uint32()) }

// within is what a body may do that declares r.
func (g *generator) within(r row) row {
	if g.sloppy && g.random.IntN(6) == 0 {
		return r | 1<<g.random.IntN(7)
	}
	return r
}

func (g *generator) pick(from []named, fits func(row) bool) (named, bool) {
	from = slices.DeleteFunc(slices.Clone(from), func(n named) bool { return !fits(n.row) })
	if len(from) == 0 {
		return named{}, false
	}
	return from[g.random.IntN(len(from))], true
}

func (g *generator) program() (text string, declared row) {
	text = preamble
	for range 1 + g.random.IntN(4) {
		fn := named{g.fresh(), g.part(concrete)}
		if g.random.IntN(2) == 0 {
			text += fmt.Sprintf("fn %s() -> %s Int { %s }\n", fn.name, fn.row, g.number(g.within(fn.row)&concrete, 3))
			g.thunks = append(g.thunks, fn)
			continue
		}
		g.thunks = append(g.thunks, named{"step", tail})
		text += fmt.Sprintf("fn %s[E](step :: () -> [| E] Int) -> %s Int { %s }\n", fn.name, fn.row|tail, g.number(g.within(fn.row|tail), 3))
		g.thunks, g.takers = g.thunks[:len(g.thunks)-1], append(g.takers, fn)
	}
	declared = g.part(concrete)
	return text + fmt.Sprintf("fn main() -> %s Int { %s }\n", declared, g.number(g.within(declared)&concrete, 4)), declared
}

// number writes an Int that has at most the effects may.
func (g *generator) number(may row, depth int) string {
	next := func() string { return g.number(may, depth-1) }
	some := g.part(may)
	if depth <= 0 {
		if i := g.random.IntN(len(leaves)); may&(1<<i) != 0 {
			return fmt.Sprintf("(match %s { _ => 1 })", leaves[i][g.random.IntN(len(leaves[i]))])
		}
		if thunk, found := g.pick(g.thunks, func(r row) bool { return r&^may == 0 }); found {
			return thunk.name + "()"
		}
		return fmt.Sprint(g.random.IntN(3))
	}
	switch g.random.IntN(11) {
	case 0:
		return "(" + next() + " + " + next() + ")"
	case 1:
		return fmt.Sprintf("(if %s > 1 { %s } else { %s })", next(), next(), next())
	case 2:
		// Any thunk may be built, whether or not it could be called here.
		held := named{g.fresh(), g.part(concrete)}
		value := g.thunk(held.row, depth-1)
		g.thunks = append(g.thunks, held)
		defer func() { g.thunks = g.thunks[:len(g.thunks)-1] }()
		return fmt.Sprintf("(if true { let %s := %s\n %s } else { 0 })", held.name, value, next())
	case 3:
		return "apply(" + g.thunk(some, depth-1) + ")"
	case 4:
		if taker, found := g.pick(g.takers, func(r row) bool { return r&^may == 0 }); found {
			return taker.name + "(" + g.thunk(some, depth-1) + ")"
		}
	case 5:
		return fmt.Sprintf("list.fold([1, 2], 0, fn (_ :: Int, _ :: Int) -> %s Int { %s })", some, g.number(g.within(some), depth-1))
	case 6:
		return fmt.Sprintf("list.len(list.map([%s, %s], apply))", g.thunk(some, depth-1), g.thunk(some, depth-1))
	case 7:
		return "option.unwrap_or_else(None, " + g.thunk(some, depth-1) + ")"
	case 8:
		return fmt.Sprintf("list.len(iter.to_list(iter.unfold(0, fn (n :: Int) -> %s Option[(Int, Int)] { if n < 2 { Some((%s, n + 1)) } else { None } })))",
			some, g.number(g.within(some), depth-1))
	case 9:
		// These locals hide the module and the function, and have no effect.
		return `(if true { let net := { get: fn (_ :: Str) -> Int { 1 } }; let apply := net.get; net.get("u") + apply("u") } else { 0 })`
	}
	return "(" + g.thunk(some, depth-1) + ")()"
}

// thunk writes a pure expression whose type has exactly the row r.
func (g *generator) thunk(r row, depth int) string {
	if depth > 0 {
		inner := func() string { return g.thunk(r, depth-1) }
		switch g.random.IntN(8) {
		case 0:
			return "same(" + inner() + ")"
		case 1:
			return "delay(" + inner() + ")"
		case 2:
			return "({ run: " + inner() + " }).run"
		case 3:
			return fmt.Sprintf("tuple.snd((%s, %s))", g.thunk(g.part(concrete), depth-1), inner())
		case 4:
			return fmt.Sprintf("(match Full(%s) { Full(held) => held, Empty => %s })", inner(), inner())
		}
	}
	if known, found := g.pick(g.thunks, func(has row) bool { return has == r }); found && g.random.IntN(2) == 0 {
		return known.name
	}
	return fmt.Sprintf("fn () -> %s Int { %s }", r, g.number(g.within(r), depth))
}
