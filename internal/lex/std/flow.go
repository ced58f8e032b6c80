package std

import (
	"math"

	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func flowModule() table {
	return table{
		"branch":        f3(branch),
		"parallel":      f2(both),
		"parallel_list": f1(callEach),
		"retry": f2(func(m machine, f value.Value, attempts value.Int) value.Value {
			return retrying(m, f, attempts, 0, func(machine, value.Int) {})
		}),
		"sequential": f2(compose),
	}
}

// native makes a function value, which equals another that was made from equal parts.
func native(m machine, name string, f function, parts ...value.Value) value.Value {
	m.Spend(16, 8*value.Overhead)
	return eval.Native(name, f.arity, f.run, parts...)
}

func compose(m machine, first, second value.Value) value.Value {
	run := func(m machine, v value.Value) value.Value { return m.Apply(second, m.Apply(first, v)) }
	return native(m, "flow.sequential", f1(run), first, second)
}

func branch(m machine, test, yes, no value.Value) value.Value {
	run := func(m machine, v value.Value) value.Value {
		return m.Apply(pick(bool(value.As[value.Bool](m.Apply(test, v))), yes, no), v)
	}
	return native(m, "flow.branch", f1(run), test, yes, no)
}

func both(m machine, first, second value.Value) value.Value {
	run := func(m machine) value.Tuple { return value.Tuple{m.Apply(first), m.Apply(second)} }
	return native(m, "flow.parallel", f0(run), first, second)
}

func callEach(m machine, actions *value.List) *value.List {
	results := room(m, actions.Len(), 0)
	for _, action := range actions.Items(m) {
		results = append(results, m.Apply(action))
	}
	return value.NewList(results...)
}

// retryWithBackoff is not among the pure functions, since what it returns sleeps.
func retryWithBackoff(m machine, f value.Value, attempts, delay value.Int) value.Value {
	return retrying(m, f, attempts, delay, func(m machine, ms value.Int) { sleepMillis(m, ms) })
}

func retrying(m machine, f value.Value, attempts, firstDelay value.Int, pause func(machine, value.Int)) value.Value {
	run := func(m machine, v value.Value) value.Value {
		if attempts < 1 {
			m.Fail("a retry needs at least one attempt, and has %d", attempts)
		}
		for left, delay := attempts, firstDelay; ; left, delay = left-1, 2*min(max(delay, 0), math.MaxInt32) {
			result := m.Apply(f, v)
			if _, ok := value.AsResult(result); ok || left == 1 {
				return result
			}
			pause(m, delay)
		}
	}
	return native(m, "flow.retry", f1(run), f, attempts, firstDelay)
}
