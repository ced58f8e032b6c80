package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

const imports = `import "std.net" as net; import "std.io" as io; import "std.list" as list; import "std.str" as str
import "std.iter" as iter; import "std.conc" as conc; import "std.json" as json; import "std.redis" as redis; import "std.option" as option
`

// checked takes files that each import, as lib, the one before.
func checked(t testing.TB, texts ...string) (*check.Program, []*syntax.Error) {
	t.Helper()
	var files []*syntax.File
	for i, text := range texts {
		file, err := syntax.Parse(&syntax.Source{Name: fmt.Sprint(i, ".lex"), Text: text})
		if err != nil {
			t.Fatalf("%v in %.300s", err, text)
		}
		if at := slices.IndexFunc(file.Imports, func(i *syntax.Import) bool { return i.Alias == "lib" }); at >= 0 {
			file.Imports[at].File = files[i-1]
		}
		files = append(files, file)
	}
	return check.Check(files)
}

func describe(errs []*syntax.Error) string {
	var all []string
	for _, err := range errs {
		all = append(all, fmt.Sprintf("%s: %v; %s", err.Rule, err, err.Hint))
	}
	return strings.Join(all, "\n")
}

var accepted = []string{
	`type Job = Idle | Busy(Str, Int)
	 fn load(j :: Job) -> Int examples { load(Idle) => 0, load(Busy("a", 3)) => 3 } { match j { Idle => 0, Busy(_, n) => n } }
	 fn whole(j :: Job) -> (Str, Int) { match j { Idle => ("", 0), Busy(both) => both } }
	 fn loads(js :: List[Job]) -> List[Int] { js |> list.map(load) }`,
	`fn twice[E](step :: () -> [io | E] Int) -> [io | E] Int { step() + step() }
	 fn f() -> [io, net] Int { twice(fn () -> [io, net] Int { 1 }) }`,
	`fn each[T, E](xs :: List[T], g :: (T) -> [| E] T) -> [| E] List[T] { list.map(xs, fn (x :: T) -> [| E] T { let y :: T := g(x); y }) }`,
	`fn id[T](x :: T) -> T examples { id(1) => 1, id("a") => "a" } { x }  fn f() -> (Int, Str) { (id(1), id("a")) }`,
	`type Id = Int  fn f(a :: Id) -> Int { a + a }  fn g() -> Id { f(1) }`,
	`type P = { x :: Int }  type Q = { ...P, y :: Str }  fn f(q :: Q) -> List[P] { match q { { x: 1 } => [], { x } => [{ x }] } }`,
	`type Tree = { kids :: List[Tree] }  fn leaf() -> Tree { { kids: [{ kids: [] }] } }`,
	`type Pair[A, B] = (A, B)  fn f(p :: Pair[Int, Str]) -> Tuple[Int, Str] { p }`,
	`fn f(s :: Str) -> [io] Result[Int, Str] { let text := io.read(s)?; Ok(str.len(f"{text}!")) }`,
	`fn f(n :: Int{v | v > 0}) -> Int { n }  fn g() -> Int { f(1) }`,
	`fn f() -> [net, net("h")] Result[Str, Str] { net.get("u") }  fn g() -> [net] Result[Str, Str] { f() }`,
	`fn make() -> () -> [net] Result[Str, Str] { fn () -> [net] Result[Str, Str] { net.get("u") } }`,
	`fn stuck() -> Never { stuck() }  fn f(b :: Bool) -> Int { if b { stuck() } else { 1 } }`,
	`fn f(a :: Option[Bool], b :: Bool) -> Int { match (a, b) { (None, _) => 0, (Some(true), true) => 1, (Some(false), _) => 2, (_, false) => 3 } }`,
	`type Option[T] = None | Some(T)  fn f() -> Option[Int] { list.head([1]) }`,
	`type Request = { id :: Int }  fn f(r :: Request, h :: Handle) -> Handle { h }`,
	`fn f() -> Int { let l := list; l.len([1]) }`,
	`fn f(x :: Int) -> Int { let y := { let x := "inner"; x }; x }`,
	`fn f(a :: Actor[Int]) -> [concurrent] Option[Str] { conc.ask(a, Some(1)) }`,
}

func TestWhatIsAccepted(t *testing.T) {
	for _, text := range accepted {
		if _, errs := checked(t, imports+text); errs != nil {
			t.Errorf("%s\n%s", text, describe(errs))
		}
	}
}

func refuses(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if _, errs := checked(t, imports+text); len(errs) != 1 || !strings.Contains(describe(errs), want) {
			t.Errorf("%.300s\nwant one error with %q, got:\n%s", text, want, describe(errs))
		}
	}
}

const leak = `fn () -> [net] Int { let _ := net.get("u"); 1 }`

func TestNoEffectCanBeHidden(t *testing.T) {
	refuses(t, map[string]string{
		`fn go[E](g :: () -> [| E] Int) -> Int { g() }`:                                                               "the tail `E`",
		`fn go[E, F](g :: () -> [| E] Int) -> [| F] Int { g() }`:                                                      "the tail `E`",
		`fn go[E](g :: () -> [| E] Int) -> List[Int] { list.map([1], fn (_ :: Int) -> Int { g() }) }`:                 "the tail `E`",
		`fn go[E]() -> () -> [| E] Int { ` + leak + ` }`:                                                              "effect-row-mismatch",
		`fn go[E](g :: () -> [| E] Int) -> () -> Int { g }`:                                                           "effect-row-mismatch",
		`fn go(g :: () -> [| E] Int) -> Int { g() }  fn f() -> Int { go(` + leak + `) }`:                              "the tail `E` at 0.lex:3:18 is not among",
		`type T[E] = () -> [| E] Int  fn f() -> T[Int] { ` + leak + ` }`:                                              "effect-row-mismatch",
		`fn conv[A, B](a :: A) -> B { a }`:                                                                            "matches only itself",
		`fn conv(a :: Never) -> () -> Int { a }  fn f() -> () -> Int { conv(` + leak + `) }`:                          "where `Never` is expected",
		`fn f() -> List[Never] { [` + leak + `] }`:                                                                    "type-mismatch",
		`fn f() -> Iter[Int] { iter.unfold(0, fn (n :: Int) -> [net] Option[(Int, Int)] { None }) }`:                  "the effect `net`",
		`fn f() -> [concurrent] Actor[Int] { conc.spawn(0, fn (s :: Int, m :: Int) -> [net] (Int, Int) { (s, m) }) }`: "the effect `net`",
		`fn f(c :: ConnRedis) -> [net] Unit { redis.subscribe(c, "a", fn (a :: Str, b :: Str) -> [io] Unit { () }) }`: "the effect `io`",
		`fn f(a :: Actor[Int]) -> [concurrent] () -> Int { conc.ask(a, 1) }`:                                          "may hold a function",
		`type B = Box(() -> Int)  fn f(a :: Actor[Int]) -> [concurrent] B { conc.ask(a, 1) }`:                         "may hold a function",
		`fn f() -> Int { match 1 { 1 => 1, _ => (` + leak + `)() } }`:                                                 "the effect `net`",
		`fn f(n :: Int{v | net.get("u") == Ok("")}) -> [net] Int { n }`:                                               "a refinement must be pure",
		`fn f(n :: Int) -> Int examples { f((` + leak + `)()) => 1 } { n }`:                                           "an example must be pure",
		`fn f() -> [net("h")] Result[Str, Str] { net.get("u") }`:                                                      "declare it: -> [net, net(\"h\")] Result[Str, Str]",
		`fn f() -> [budget(5)] Int { 1 }  fn g() -> [budget(10)] Int { f() }`:                                         "budget(5)",
		// The row of g is known only after it has been called.
		`fn f() -> Int { let gs := []; let n := match list.head(gs) { Some(g) => g(), None => 0 }; let _ := list.cons(` + leak + `, gs); n }`: "the effect `net`",
		`fn f() -> Int { 1 }  fn f() -> [net] Int { 1 }`: "defined twice",
		`type T = () -> Int  type T = () -> [net] Int`:   "defined twice",
	})
}

func TestANameIsResolvedOnce(t *testing.T) {
	program, errs := checked(t, imports+`
		fn get(u :: Str) -> [net] Result[Str, Str] { net.get(u) }
		fn f() -> Int { let net := { get: fn (u :: Str) -> Int { 1 } }; let get := net.get; net.get("u") + get("u") }`)
	funcs := program.Main().Funcs
	if outer, inner := program.Uses[funcs[0]], program.Uses[funcs[1]]; errs != nil || outer.Std[0].Std != "net.get" || len(inner.Std)+len(inner.Funcs) != 0 {
		t.Errorf("the functions use %+v and %+v\n%s", outer, inner, describe(errs))
	}
}

func TestOrdinaryMistakes(t *testing.T) {
	refuses(t, map[string]string{
		`fn f() -> Str { 1 }`:                                                "3:17: the result of `f` has the type `Int`, where `Str` is expected; convert it with int.to_str",
		`fn f() -> Int { map.size(1) }`:                                      `add: import "std.map" as map`,
		`fn f(count :: Int) -> Int { cuont }`:                                "did you mean `count`",
		`fn f() -> Int { list.lenn([]) }`:                                    "did you mean `len`",
		`import "std.lsit" as l  fn f() -> Int { l.len([]) }`:                "no module `std.lsit`",
		`type Id = Int  fn f(a :: Id) -> Int { a + 1 }`:                      "type-mismatch",
		`type A = Int  type B = Int  fn f(a :: A) -> B { a }`:                "type-mismatch",
		`fn f() -> { a :: Int } { { a: 1, b: 2 } }`:                          "type-mismatch",
		`fn f() -> { a :: Int } { { a: 1, a: 2 } }`:                          "duplicate-field",
		`fn f(r :: { name :: Str }) -> Str { r.nmae }`:                       "unknown-field",
		`fn f() -> Int { match json.parse("") { Ok(r) => r.a, _ => 0 } }`:    "annotate it first",
		`fn f() -> Bool { true + false }`:                                    "takes Int, Float or Str",
		`fn f[T](a :: T) -> T { a - a }`:                                     "takes Int or Float",
		`fn f() -> String { "" }`:                                            "nothing declares `String`",
		`type Mode = None | Fast  fn f() -> Option[Int] { None }`:            "that of `Mode` hides",
		`import "words" as w  fn f() -> Int { w.count() }`:                   "begins with ./",
		`fn f() -> Int { f(1) }`:                                             "arity-mismatch",
		`fn f() -> Int { 1(2) }`:                                             "not a function",
		`fn f() -> Int { Nope }`:                                             "unknown-variant",
		`fn f() -> Option[(Int, Int)] { Some(1, 2) }`:                        "arity-mismatch",
		`fn f(o :: Option[Int]) -> Int { match o { Some => 1, None => 0 } }`: "arity-mismatch",
		`fn f(p :: (Int, Int)) -> Int { match p { (a, a) => a } }`:           "defined twice",
		`fn f() -> Int { let xs := []; list.len(list.cons(xs, xs)) }`:        "infinite-type",
		`fn f() -> [io] Int { str.len(io.read("p")?) }`:                      "what ? returns",
		`fn f() -> [io] Result[Str, Int] { Ok(io.read("p")?) }`:              "what ? returns",
		`fn f() -> [io] Int examples { f() => 1 } { 1 }`:                     "examples-on-effectful-fn",
		`fn f() -> Int examples { f(1) => 1 } { 1 }`:                         "example-arity-mismatch",
		`fn f() -> Int { (fn () -> [| E] Int { 1 })() }`:                     "not declared",
		`type Q = { ...Absent, y :: Int }`:                                   "not a record alias",
		`fn f(n :: Int{v | v + 1}) -> Int { n }`:                             "a refinement has the type `Int`",
		`fn f(o :: Option[Int]) -> Int { match o { Some(n) => n } }`:         "no arm for `None`",
		`fn f(n :: Int) -> Int { match n { 1 => 1 } }`:                       "no arm for `_`",
		`fn f(n :: Int) -> Int { match n { } }`:                              "non-exhaustive-match",
		`fn f(r :: { a :: Option[Bool], b :: Bool }) -> Int { match r { { a: None } => 0, { b: true } => 1, { a: Some(true) } => 2 } }`: "`{ a: Some(false), b: false }`",
	})
}

func TestEveryErrorIsReportedInOrder(t *testing.T) {
	_, errs := checked(t, imports+`fn f() -> Int { io.print("a"); let x := nope; let _ := net.get(1); x.y + 1 }  fn g() -> Int { "" }`)
	var rules []syntax.Rule
	for _, err := range errs {
		rules = append(rules, err.Rule)
	}
	want := []syntax.Rule{check.RuleEffectNotDeclared, check.RuleUnknownName, check.RuleEffectNotDeclared, check.RuleTypeMismatch, check.RuleTypeMismatch}
	if !slices.Equal(rules, want) {
		t.Error(describe(errs))
	}
}

func TestEachFileHasItsOwnTypesAndFunctions(t *testing.T) {
	const lib = `import "std.str" as str  type T = Made(Int) | Other  fn make() -> T { Made(1) }`
	if _, errs := checked(t, lib, `import "./0" as lib  type T = Str  fn make() -> T { "" }
		fn f(t :: lib.T) -> Int { match lib.make() { lib.Made(n) => n, Other => str.len(make()) } }  fn g() -> Int { f(lib.Made(1)) }`); errs != nil {
		t.Error(describe(errs))
	}
	if _, errs := checked(t, lib, `import "./0" as lib  type T = Mine(Int)  fn f() -> T { lib.make() }`); !strings.Contains(describe(errs), "two types with one name") {
		t.Error(describe(errs))
	}
}

func TestBlowUpsAreRefused(t *testing.T) {
	repeat := func(n int, format string) (text string) {
		for i := range n {
			text += fmt.Sprintf(format, i+1, i)
		}
		return text
	}
	var columns, arms []string
	for i := range 40 {
		columns = append(columns, "b")
		for _, value := range []string{"true", "false"} {
			row := slices.Repeat([]string{"_"}, 41)
			row[i], row[40] = value, "true"
			arms = append(arms, "("+strings.Join(row, ", ")+") => 0")
		}
	}
	arms = append(arms, "("+strings.Repeat("_, ", 40)+"false) => 0")
	refuses(t, map[string]string{
		`fn f[T](a0 :: T) -> Int {` + repeat(80, "let a%d := (a%d, a%[2]d);") + `list.len([a80]) }`:                                             "too large",
		`fn f() -> Bool { let a0 := 1; let b0 := 1;` + repeat(80, "let a%d := (a%d, a%[2]d); let b%[1]d := (b%[2]d, b%[2]d);") + `a80 == b80 }`: "too large",
		`fn f[T](a0 :: T) -> Int {` + repeat(2000, "let a%d := [a%d];") + `1 }`:                                                                 "too large",
		`fn f() -> Int {` + strings.Repeat(" net", 100_000) + ` 1 }`:                                                                            "too large",
		`fn e[T]() -> T { e() }  fn f() -> Result[Int, Str] {` + strings.Repeat(" e()"+strings.Repeat("?", 900), 200) + ` }`:                    "too large",
		`type A = B  type B = A  fn f() -> A { 1 }`:                                                                                             "too large",
		`type A = List[List[A]]  fn f(a :: A) -> List[A] { a }`:                                                                                 "too large",
		`type A[T] = A[(T, T)]  fn f(a :: A[Int]) -> Int { a.x }`:                                                                               "too large",
		`fn f(b :: Bool) -> Int { match (b, ` + strings.Join(columns, ", ") + `) { ` + strings.Join(arms, ", ") + ` } }`:                        "too large",
	})
	if _, errs := checked(t, "fn f() -> Int {"+strings.Repeat(" nope", 5000)+"}"); len(errs) != check.MaxErrors+1 {
		t.Errorf("%d errors", len(errs))
	}
}

func TestTheWholeLibraryIsTyped(t *testing.T) {
	all := check.Library()
	copying, _ := check.Describe("fs.copy")
	if _, found := check.Describe("fs.nope"); len(all) != 466 || found || copying.Arity != 2 || !slices.Equal(copying.Effects, []string{"fs_walk", "fs_write"}) {
		t.Errorf("%d functions, with %+v", len(all), copying)
	}
}

func FuzzCheck(f *testing.F) {
	for _, text := range accepted {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := syntax.Parse(&syntax.Source{Name: "f.lex", Text: imports + text})
		if err != nil {
			return
		}
		program, errs := check.Check([]*syntax.File{file})
		if describe(errs) == "" && len(program.Uses) != len(file.Funcs) {
			t.Fatal("a function was not checked")
		}
	})
}

func TestAnAliasThatHoldsItselfHasAShapeThatDoes(t *testing.T) {
	program, errs := checked(t, imports+`type N[T] = { a :: Option[N[T]], b :: List[N[T]], v :: T }  fn f() -> Result[N[Int], Str] { json.parse("") }`)
	if errs != nil || len(program.Shapes) != 1 {
		t.Fatal(describe(errs))
	}
	for _, s := range program.Shapes {
		if s.Parts[0].Parts[0] != s || s.Parts[1].Parts[0] != s || s.Parts[2].Kind != check.IntShape {
			t.Errorf("got %+v", s)
		}
	}
}

func TestAnInterpolationAsksForItsImportOnce(t *testing.T) {
	if _, errs := checked(t, `fn f(n :: Str) -> Str { f"a {n} b {n}" }`); len(errs) != 1 || !strings.Contains(describe(errs), "interpolated") {
		t.Error(describe(errs))
	}
}
