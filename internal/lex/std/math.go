package std

import (
	"math"
	"strconv"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func intModule() table {
	return table{
		"abs":      f1(func(_ machine, n value.Int) value.Int { return max(n, -n) }),
		"max":      f2(func(_ machine, a, b value.Int) value.Int { return max(a, b) }),
		"min":      f2(func(_ machine, a, b value.Int) value.Int { return min(a, b) }),
		"to_float": f1(func(_ machine, n value.Int) value.Float { return value.Float(n) }),
		"to_str":   f1(func(_ machine, n value.Int) value.Str { return value.Str(strconv.FormatInt(int64(n), 10)) }),
	}
}

func floatModule() table {
	return table{
		"to_int": f1(func(_ machine, f value.Float) value.Int { return saturate(float64(f)) }),
		"to_str": f1(floatText),
	}
}

func saturate(f float64) value.Int {
	switch {
	case math.IsNaN(f):
		return 0
	case f >= math.MaxInt64:
		return math.MaxInt64
	}
	return value.Int(max(f, math.MinInt64))
}

func floatText(m machine, f value.Float) value.Str {
	if math.IsInf(float64(f), 0) {
		return pick[value.Str](f > 0, "inf", "-inf")
	}
	// With no exponent, each three bits of one make a digit.
	_, exponent := math.Frexp(float64(f))
	m.Spend(8+max(exponent, -exponent)/8, value.Overhead+max(exponent, -exponent))
	return value.Str(strconv.FormatFloat(float64(f), 'f', -1, 64))
}

func pick[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func mathModule() table {
	unary := func(f func(float64) float64) function {
		return f1(func(_ machine, x value.Float) value.Float { return value.Float(f(float64(x))) })
	}
	binary := func(f func(x, y float64) float64) function {
		return f2(func(_ machine, x, y value.Float) value.Float { return value.Float(f(float64(x), float64(y))) })
	}
	return table{
		"abs": unary(math.Abs), "ceil": unary(math.Ceil), "floor": unary(math.Floor), "round": unary(math.Round), "trunc": unary(math.Trunc),
		"acos": unary(math.Acos), "asin": unary(math.Asin), "atan": unary(math.Atan), "atan2": binary(math.Atan2),
		"cos": unary(math.Cos), "sin": unary(math.Sin), "tan": unary(math.Tan),
		"exp": unary(math.Exp), "log": unary(math.Log), "log10": unary(log10), "log2": unary(math.Log2),
		"pow": binary(math.Pow), "sqrt": unary(math.Sqrt), "max": binary(ignoringNaN(math.Max)), "min": binary(ignoringNaN(math.Min)),

		"add":        cellwise(func(a, b value.Float) value.Float { return a + b }),
		"cols":       f1(func(m machine, r *value.Record) value.Int { return asMatrix(m, r).cols }),
		"from_flat":  f3(fromFlat),
		"from_lists": f1(fromLists),
		"get":        f3(cell),
		"matmul":     f2(multiply),
		"ones":       filled(1),
		"rows":       f1(func(m machine, r *value.Record) value.Int { return asMatrix(m, r).rows }),
		"scale":      f2(scale),
		"sigmoid":    f1(sigmoid),
		"sub":        cellwise(func(a, b value.Float) value.Float { return a - b }),
		"to_flat":    f1(func(m machine, r *value.Record) *value.List { return asMatrix(m, r).data }),
		"transpose":  f1(transpose),
		"zeros":      filled(0),
	}
}

// log10 is exact at powers of ten, where programs count digits and Go's is a little short.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); math.Abs(whole) <= 308 && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

func ignoringNaN(choose func(x, y float64) float64) func(x, y float64) float64 {
	return func(x, y float64) float64 { return choose(pick(math.IsNaN(x), y, x), pick(math.IsNaN(y), x, y)) }
}
