package std

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// decimal is coefficient times ten to the exponent. Nothing wraps: an overflow is a runtime error.
type decimal struct{ coefficient, exponent value.Int }

func decimalModule() table {
	unary := func(f func(decimal) decimal) function {
		return f1(func(m machine, r *value.Record) *value.Record { return f(asDecimal(r)).record(m) })
	}
	binary := func(f func(a, b decimal) decimal) function {
		return f2(func(m machine, a, b *value.Record) *value.Record { return f(asDecimal(a), asDecimal(b)).record(m) })
	}
	signed := func(sign int) function {
		return f1(func(_ machine, r *value.Record) value.Bool { return cmp.Compare(asDecimal(r).coefficient, 0) == sign })
	}
	return table{
		"abs":     unary(func(d decimal) decimal { return decimal{times(d.coefficient, d.sign()), d.exponent} }),
		"add":     binary(aligned(plus)),
		"compare": f2(compareDecimals),
		"decimal": f2(func(m machine, coefficient, exponent value.Int) *value.Record {
			return decimal{coefficient, exponent}.record(m)
		}),
		"from_int":    f1(func(m machine, n value.Int) *value.Record { return decimal{n, 0}.record(m) }),
		"is_negative": signed(-1),
		"is_positive": signed(1),
		"is_zero":     signed(0),
		"mul": binary(func(a, b decimal) decimal {
			return decimal{times(a.coefficient, b.coefficient), plus(a.exponent, b.exponent)}
		}),
		"negate":    unary(func(d decimal) decimal { return decimal{minus(0, d.coefficient), d.exponent} }),
		"normalize": unary(decimal.normal),
		"one":       f0(decimal{1, 0}.record),
		"pow10":     f1(func(_ machine, n value.Int) value.Int { return pow10(n) }),
		"round_to":  f3(roundTo),
		"sub":       binary(aligned(minus)),
		"to_str":    f1(func(m machine, r *value.Record) value.Str { return asDecimal(r).text(m) }),
		"zero":      f0(decimal{}.record),
	}
}

func asDecimal(r *value.Record) decimal {
	return decimal{intField(r, "coefficient"), intField(r, "exponent")}
}

func (d decimal) record(m machine) *value.Record {
	m.Spend(8, 2*value.Overhead)
	return &value.Record{Names: []string{"coefficient", "exponent"}, Values: []value.Value{d.coefficient, d.exponent}}
}

func (d decimal) sign() value.Int { return value.Int(cmp.Compare(d.coefficient, 0)) }

func fitting(n value.Int, fits bool) value.Int {
	if !fits {
		value.Fail("decimal: overflow")
	}
	return n
}

func plus(a, b value.Int) value.Int { return fitting(a+b, (a+b > a) == (b > 0)) }

func minus(a, b value.Int) value.Int { return fitting(a-b, (a-b < a) == (b > 0)) }

func times(a, b value.Int) value.Int {
	return fitting(a*b, b == 0 || a*b/b == a && (a != math.MinInt64 || b != -1))
}

func pow10(n value.Int) value.Int {
	if n < 0 || n > 18 {
		value.Fail("decimal: a power of ten must be from 0 to 18, and is %d", n)
	}
	return value.Int(math.Pow10(int(n)))
}

// at is d's coefficient at an exponent that is no greater than its own.
func (d decimal) at(exponent value.Int) value.Int {
	return times(d.coefficient, pow10(minus(d.exponent, exponent)))
}

func aligned(f func(a, b value.Int) value.Int) func(a, b decimal) decimal {
	return func(a, b decimal) decimal {
		exponent := min(a.exponent, b.exponent)
		return decimal{f(a.at(exponent), b.at(exponent)), exponent}
	}
}

func compareDecimals(_ machine, a, b *value.Record) value.Int {
	order := func(a, b value.Int) value.Int { return value.Int(cmp.Compare(a, b)) }
	return aligned(order)(asDecimal(a), asDecimal(b)).coefficient
}

func (d decimal) normal() decimal {
	if d.coefficient == 0 {
		return decimal{}
	}
	for d.coefficient%10 == 0 {
		d = decimal{d.coefficient / 10, plus(d.exponent, 1)}
	}
	return d
}

func roundTo(m machine, r *value.Record, exponent value.Int, mode value.Str) *value.Record {
	d := asDecimal(r)
	if d.exponent >= exponent {
		return decimal{d.at(exponent), exponent}.record(m)
	}
	unit := pow10(minus(exponent, d.exponent))
	whole, dropped := d.coefficient/unit, d.coefficient%unit*d.sign()
	if dropped != 0 && roundsAway(mode, cmp.Compare(2*dropped, unit), d.coefficient > 0, whole%2 != 0) {
		whole += d.sign()
	}
	return decimal{whole, exponent}.record(m)
}

// roundsAway decides for a number that is not exact. half compares what is dropped with one half.
func roundsAway(mode value.Str, half int, positive, odd bool) bool {
	switch mode {
	case "Down", "Up":
		return mode == "Up"
	case "Floor", "Ceiling":
		return positive == (mode == "Ceiling")
	case "HalfUp", "HalfDown", "HalfEven":
		return half > 0 || half == 0 && (mode == "HalfUp" || mode == "HalfEven" && odd)
	}
	value.Fail("decimal.round_to: the mode %.40q is not HalfUp, HalfDown, HalfEven, Down, Up, Ceiling or Floor", mode)
	return false
}

func (d decimal) text(m machine) value.Str {
	if m.Spend(16, value.Overhead); d.exponent >= 0 {
		return value.Str(strconv.FormatInt(int64(d.at(0)), 10))
	}
	unit := pow10(-d.exponent)
	whole, fraction := d.coefficient/unit*d.sign(), d.coefficient%unit*d.sign()
	return value.Str(fmt.Sprintf("%s%d.%0*d", pick(d.coefficient < 0, "-", ""), whole, int(-d.exponent), fraction))
}
