package eval_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

// FuzzRun calls each function of whatever checks, twice over. Nothing may be an internal error, or differ.
func FuzzRun(f *testing.F) {
	for _, p := range programs {
		f.Add(p.source, "1")
	}
	for _, p := range failures {
		f.Add(p.source, `{"$variant":"Ok","args":[1]}`)
	}
	for _, source := range loops {
		f.Add(source, "5")
	}
	f.Add(`type P[A] = { a :: (A, Float), m :: Map[Str, Option[A]] }
		fn f(p :: P[Int]) -> Float examples { f({ a: (1, 2.0), m: map.new() }) => 2.0 } { match p.a { (_, x) => x } }`, `{"a":[1,2],"m":{"k":null}}`)
	f.Fuzz(func(t *testing.T, source, arg string) {
		file, err := syntax.Parse(&syntax.Source{Name: "t.lex", Text: source + imports})
		if err != nil {
			return
		}
		p, errs := check.Check([]*syntax.File{file})
		if len(errs) > 0 {
			return
		}
		if first, second := exercise(t, p, arg), exercise(t, p, arg); first != second {
			t.Errorf("one run gave\n%s\nand another\n%s", first, second)
		}
	})
}

func exercise(t *testing.T, p *check.Program, arg string) string {
	var log strings.Builder
	note := func(err *syntax.Error) bool {
		if err != nil && err.Rule == eval.RuleInternal {
			t.Fatal(err, err.Hint)
		} else if err != nil {
			fmt.Fprintln(&log, err, err.Hint)
		}
		return err == nil
	}
	errs, _ := eval.Verify(p, library(&log))
	for _, err := range errs {
		note(err)
	}
	for _, fn := range p.Main().Funcs {
		args, err := eval.Arguments(p, fn, slices.Repeat(raw(arg), len(fn.Params)))
		if !note(err) {
			continue
		}
		m := eval.New(p, library(&log), eval.Limits{Steps: 50_000, Bytes: 4 << 20, Depth: 2000})
		if result, err := m.Call(fn, args); note(err) {
			text, err := m.JSON(fn, result)
			note(err)
			log.WriteString(text)
		}
	}
	return log.String()
}
