package std

import (
	"math"
	"regexp"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func allocated() int {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

// awkward has arguments at the edges, by how their type begins. The large ones are far over the limit, and are had for nothing.
func awkward() map[string][]value.Value {
	const large = 6 << 20
	free, long := value.Unmetered{}, strings.Repeat("a", large)
	many := value.NewList(slices.Repeat([]value.Value{value.Float(1)}, large/value.Size)...)
	lists := []value.Value{
		&value.List{}, many, value.NewList(many, many),
		value.NewList(value.Str(long), value.Str(long)), value.NewList(value.Bytes(long), value.Bytes(long)),
	}
	headers := value.Map{}.Set(free, value.Str(long), value.Str(long))
	record := func(rows, cols int, data *value.List, n value.Int) value.Value {
		fields := value.Fields{
			"rows": value.Int(rows), "cols": value.Int(cols), "data": data,
			"url": value.Str(long), "headers": headers, "body": value.Bytes(long), "timeout_ms": value.None,
		}
		for name := range strings.FieldsSeq("coefficient exponent year month day hour minute second nano") {
			fields[name], fields["tz_offset_minutes"] = n, value.Int(0)
		}
		return value.NewRecord(fields)
	}
	records := []value.Value{record(many.Len(), 1, many, math.MinInt64), record(1, many.Len(), many, math.MaxInt64), record(math.MaxInt32, 0, &value.List{}, 0)}
	ints := []value.Value{value.Int(0), value.Int(-1), value.Int(1 << 20), value.Int(math.MaxInt64), value.Int(math.MinInt64)}
	narrow, _ := compile(eval.New(nil, nil, eval.Limits{}), "(a)?", false)
	pair := value.Tuple{value.Unit{}, value.Unit{}}
	step := eval.Native("step", 1, func(machine, []value.Value) value.Value { return value.Some(pair) })
	return map[string][]value.Value{
		"Int": ints, "Instant": ints, "Duration": ints, "List": lists, "Deque": lists,
		"{": records, "Matrix": records, "HttpRequest": records, "HttpResponse": records,
		"Bool": {value.Bool(true)}, "Float": {value.Float(math.NaN()), value.Float(math.MaxFloat64)},
		"Bytes": {value.Bytes(""), value.Bytes(long[:12]), value.Bytes(long[:16]), value.Bytes(long[:32]), value.Bytes(long)},
		"Str":   {value.Str(""), value.Str("$0"), value.Str(long[:2000]), value.Str(long), value.Str(strings.Repeat("ΐ", large/2))},
		"Map":   {value.Map{}, headers}, "Set": {value.Set{}, value.Set{}.Add(free, value.Str(long))},
		"Option": {value.None, value.Some(many)}, "Result": {value.Ok(many), value.Err(many)}, "(": {pair, step},
		"Regex": {&value.Opaque{Type: "Regex", Data: &regex{pattern: "(a)?", narrow: narrow}}},
		"Rng":   {&value.Opaque{Type: "Rng", Data: splitMix(0)}},
		"Iter":  {&value.Opaque{Type: "Iter", Data: iterator{seed: pair, step: step}}, &value.Opaque{Type: "Iter", Data: iterator{list: many}}},
		"T":     {many, value.Str(long)}, "U": {many}, "V": {many},
	}
}

// parameters returns how the type of each parameter in a signature begins.
func parameters(signature string) (starts []string) {
	depth, next := 0, true
	for _, token := range regexp.MustCompile(`\w+|\S`).FindAllString(signature[1:], -1) {
		if depth == 0 && token == ")" {
			break
		}
		if next {
			starts = append(starts, token)
		}
		next = depth == 0 && token == ","
		depth += pick(strings.ContainsAny(token, "([{"), 1, 0) - pick(strings.ContainsAny(token, ")]}"), 1, 0)
	}
	return starts
}

func TestPureFunctionsPayFirst(t *testing.T) {
	const allowed = 1 << 20
	p, _ := checked(t, "0", "fn call(f :: () -> Int) -> Int { f() }")
	call, pools := p.Main().Funcs[len(p.Main().Funcs)-2], awkward()
	for line := range strings.Lines(testdata(t, "../../check/signatures.tsv")) {
		name, signature, _ := strings.Cut(line, "\t")
		f := Pure(name)
		if f == nil {
			continue
		}
		mixes := [][]value.Value{nil}
		for _, start := range parameters(signature) {
			var longer [][]value.Value
			for _, last := range pools[start] {
				for _, first := range mixes {
					longer = append(longer, append(slices.Clip(first), last))
				}
			}
			if mixes = longer; longer == nil {
				t.Errorf("%s takes a %s, and there is none to try", name, start)
			}
		}
		for _, args := range mixes {
			thunk := eval.Native("", 0, func(m machine, _ []value.Value) value.Value { return f(m, args) })
			before := allocated()
			_, err := eval.New(p, Pure, eval.Limits{Steps: 10_000_000, Bytes: allowed}).Call(call, []value.Value{thunk})
			if used := allocated() - before; used > 4*allowed || err != nil && err.Rule == eval.RuleInternal {
				t.Fatalf("%s%s allocates %d bytes, and ends with %v", name, value.Show(value.Tuple(args), 400), used, err)
			}
		}
	}
}

// Each of these needs little memory, and could take far longer than its limit allows if its time were not paid for.
func TestSlowWorkIsRefused(t *testing.T) {
	for _, expression := range []string{
		`crypto.pbkdf2_sha256(b("p"), b("s"), 4000000000, 32)`,
		`crypto.pbkdf2_sha256(b("p"), b(doubled("s", 20)), 1, 1000000)`,
		`crypto.base58_encode(b(doubled("a", 18)))`,
		`math.matmul(math.ones(400, 400), math.ones(400, 400))`,
		`str.contains(doubled("a", 20), str.concat(doubled("a", 19), "b"))`,
		`regex.is_match(re("(a{30}){30}b"), doubled("a", 20))`,
		`regex.find_all(re("a*b|a"), doubled("a", 15))`,
		`regex.compile(str.concat("(?i)", doubled("[B-\\x{1e942}]", 10)))`,
		`regex.compile(doubled(".", 13) + "a|" + doubled(".", 13) + "b")`,
		`iter.count(below(9223372036854775807))`,
		`flow.retry(halve, 9223372036854775807)(1)`,
	} {
		agree(t, expression, run(t, Pure, eval.Limits{Steps: 2_000_000}, expression), "fails: over 2000000 steps")
	}
}
