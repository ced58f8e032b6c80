// Package interpret is the entry program of a box that runs Lex.
package interpret

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/helper"
	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/load"
	"github.com/bailey-runtime/bailey/internal/lex/std"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Main runs the order in args. The status is 1 after a runtime error, and also
// if the function returns an Err, so that a failure cannot pass for a goal met.
func Main(args []string) (status int, err error) {
	order, err := wire.ParseLexOrder(args)
	if err != nil {
		return 0, fmt.Errorf("%s is for Bailey's own use: %w", wire.LexCommand, err)
	}
	fitRuntime(order.Memory)
	program, fn, err := prepare(order.Program)
	if err != nil {
		return 0, err
	}
	world := &std.World{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Argv: order.Program.Argv, Mediate: helper.Mediate}
	machine := eval.New(program, world.Library, eval.Limits{})
	arguments, failure := eval.Arguments(program, fn, order.Program.Args)
	if failure != nil {
		return fail(failure), nil
	}
	result, failure := machine.Call(fn, arguments)
	if failure != nil {
		return fail(failure), nil
	}
	line, failure := machine.JSON(fn, result)
	if failure != nil {
		return fail(failure), nil
	}
	if variant, ok := result.(*value.Variant); ok && variant.Name == "Err" {
		status = 1
	}
	_, err = fmt.Println(line)
	return status, err
}

// fitRuntime keeps Go within the box's limits. Every thread counts as one of
// its processes, and garbage must be collected before the memory runs out.
func fitRuntime(memory uint64) {
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 2))
	if memory != 0 {
		debug.SetMemoryLimit(int64(memory / 4 * 3))
	}
}

// prepare checks the types again, since that is what resolves the names. The grant is not the box's to check.
func prepare(in lexicon.Invocation) (*check.Program, *syntax.Func, error) {
	bundle, err := in.Bundle()
	if err != nil {
		return nil, nil, err
	}
	var program *check.Program
	files, errs := load.Files(bundle)
	if len(errs) == 0 {
		program, errs = check.Check(files)
	}
	if len(errs) > 0 {
		return nil, nil, mismatch("%v", errs[0])
	}
	funcs := program.Main().Funcs
	i := slices.IndexFunc(funcs, func(fn *syntax.Func) bool { return fn.Name == in.Entry() })
	if i < 0 {
		return nil, nil, mismatch("%q has no function %q", in.Main, in.Entry())
	}
	return program, funcs[i], nil
}

func mismatch(format string, args ...any) error {
	return problem.Invalid(lexicon.ReasonInvalid, "the program was admitted, but "+format, args...).
		Fix("Give the checker and the perimeters the same version.")
}

func fail(failure *syntax.Error) (status int) {
	fmt.Fprint(os.Stderr, lexicon.Text([]lexicon.Finding{load.Finding(failure)}))
	return 1
}
