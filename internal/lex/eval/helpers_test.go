package eval_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/std"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// imports follows a test's source, so that its positions are as they are written.
const imports = `
import "std.io" as io
import "std.int" as int
import "std.json" as json
import "std.list" as list
import "std.map" as map
import "std.option" as option
import "std.set" as set
import "std.str" as str
`

func parsed(t testing.TB, name, text string) *syntax.File {
	t.Helper()
	file, err := syntax.Parse(&syntax.Source{Name: name, Text: text})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func checkedFiles(t testing.TB, files ...*syntax.File) *check.Program {
	t.Helper()
	p, errs := check.Check(files)
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	return p
}

func checked(t testing.TB, source string) *check.Program {
	t.Helper()
	return checkedFiles(t, parsed(t, "t.lex", source+imports))
}

func mainOf(p *check.Program) *syntax.Func {
	for _, fn := range p.Main().Funcs {
		if fn.Name == "main" {
			return fn
		}
	}
	return nil
}

// library is the pure one, and an io.print that adds to printed.
func library(printed *strings.Builder) eval.Library {
	return func(name string) eval.Builtin {
		if name != "io.print" {
			return std.Pure(name)
		}
		return func(_ *eval.Machine, args []value.Value) value.Value {
			printed.WriteString(string(value.As[value.Str](args[0])))
			return value.Unit{}
		}
	}
}

// run returns what main printed, and then its result as Lex would write it.
func run(t testing.TB, source string, limits eval.Limits) (string, *syntax.Error) {
	t.Helper()
	var printed strings.Builder
	p := checked(t, source)
	result, err := eval.New(p, library(&printed), limits).Call(mainOf(p), nil)
	if err != nil {
		return printed.String(), err
	}
	return printed.String() + value.Show(result, 1000), nil
}

func raw(args ...string) (all []json.RawMessage) {
	for _, arg := range args {
		all = append(all, json.RawMessage(arg))
	}
	return all
}

func wantError(t *testing.T, err *syntax.Error, rule syntax.Rule, text string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %s: %s", rule, text)
	}
	if whole := err.Error() + "; " + err.Hint; err.Rule != rule || !strings.Contains(whole, text) {
		t.Errorf("got  %s: %s\nwant %s: %s", err.Rule, whole, rule, text)
	}
}
