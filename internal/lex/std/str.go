package std

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func strModule() table {
	return table{
		"char_at":      f2(charAt),
		"cmp":          f2(func(m machine, a, b value.Value) value.Int { return value.Int(value.Compare(m, a, b)) }),
		"concat":       f2(concat[value.Str]),
		"contains":     f2(contains),
		"ends_with":    hasAffix(strings.HasSuffix),
		"is_empty":     f1(func(_ machine, s value.Str) value.Bool { return s == "" }),
		"join":         f2(join[value.Str]),
		"len":          f1(func(_ machine, s value.Str) value.Int { return value.Int(len(s)) }),
		"replace":      f3(replace),
		"slice":        f3(sliceRunes),
		"split":        f2(split),
		"starts_with":  hasAffix(strings.HasPrefix),
		"strip_prefix": stripAffix(strings.CutPrefix),
		"strip_suffix": stripAffix(strings.CutSuffix),
		"to_float":     f1(parseFloat),
		"to_int":       f1(parseInt),
		"to_lower":     recase(strings.ToLower, cases.Lower),
		"to_upper":     recase(strings.ToUpper, cases.Upper),
		"trim":         f1(trim),
	}
}

type textual interface {
	value.Str | value.Bytes
	value.Value
}

func concat[T textual](m machine, a, b T) T {
	payCopy(m, len(a)+len(b))
	return a + b
}

func join[T textual](m machine, parts *value.List, between T) T {
	items, size := parts.Items(m), 0
	for _, item := range items {
		size += len(value.As[T](item)) + len(between)
	}
	payCopy(m, size)
	var joined strings.Builder
	joined.Grow(size)
	for i, item := range items {
		if i > 0 {
			joined.WriteString(string(between))
		}
		joined.WriteString(string(value.As[T](item)))
	}
	return T(joined.String())
}

func charAt(_ machine, s value.Str, i value.Int) value.Str {
	if i < 0 || i >= value.Int(len(s)) || s[i] >= utf8.RuneSelf {
		return ""
	}
	return s[i : i+1]
}

// paySearch allows for text that is made to match almost all of the needle at every place.
func paySearch(m machine, s, needle value.Str) {
	payScan(m, len(s))
	m.SpendEach(int64(max(len(s)-len(needle), 0)), len(needle)/(4*value.BytesPerStep), 0)
}

func contains(m machine, s, needle value.Str) value.Bool {
	paySearch(m, s, needle)
	return value.Bool(strings.Contains(string(s), string(needle)))
}

// occurrences also pays for the second search that its caller will make.
func occurrences(m machine, s, needle value.Str) int {
	paySearch(m, s, needle)
	paySearch(m, s, needle)
	return strings.Count(string(s), string(needle))
}

func replace(m machine, s, from, to value.Str) value.Str {
	payEach(m, int64(occurrences(m, s, from)), 2+len(to)/value.BytesPerStep, len(to))
	payCopy(m, len(s))
	return value.Str(strings.ReplaceAll(string(s), string(from), string(to)))
}

func split(m machine, s, at value.Str) *value.List {
	parts := room(m, occurrences(m, s, at)+1, value.Size)
	for part := range strings.SplitSeq(string(s), string(at)) {
		parts = append(parts, value.Str(part))
	}
	return value.NewList(parts...)
}

func hasAffix(has func(s, affix string) bool) function {
	return f2(func(m machine, s, affix value.Str) value.Bool {
		m.Spend(len(affix)/value.BytesPerStep, 0)
		return value.Bool(has(string(s), string(affix)))
	})
}

func stripAffix(cut func(s, affix string) (string, bool)) function {
	return f2(func(m machine, s, affix value.Str) value.Value {
		m.Spend(len(affix)/value.BytesPerStep, value.Size)
		rest, found := cut(string(s), string(affix))
		return option(value.Str(rest), found)
	})
}

func sliceRunes(m machine, s value.Str, from, to value.Int) value.Str {
	if from, to = max(from, 0), max(to, 0); from > to {
		m.Fail("str.slice: reversed range [%d..%d]", from, to)
	}
	payScan(m, int(min(to, value.Int(len(s)))))
	s = s[runeOffset(s, from):]
	return s[:runeOffset(s, to-from)]
}

func runeOffset(s value.Str, n value.Int) int {
	for offset := range s {
		if n--; n < 0 {
			return offset
		}
	}
	return len(s)
}

func trim(m machine, s value.Str) value.Str {
	payScan(m, len(s))
	return value.Str(strings.TrimSpace(string(s)))
}

// recase follows Unicode in full, where one letter can become three.
func recase(ascii func(string) string, full func(language.Tag, ...cases.Option) cases.Caser) function {
	return f1(func(m machine, s value.Str) value.Str {
		if m.Spend(len(s)/4, len(s)); isASCII(m, s) {
			return value.Str(ascii(string(s)))
		}
		m.Spend(50+2*len(s), 1024+12*len(s))
		return value.Str(full(language.Und).String(string(s)))
	})
}

func parseInt(m machine, s value.Str) value.Value {
	m.Spend(4+len(s)/4, value.Overhead+len(s))
	n, err := strconv.ParseInt(string(s), 10, 64)
	return option(value.Int(n), err == nil)
}

func parseFloat(m machine, s value.Str) value.Value {
	if m.Spend(8+len(s), value.Overhead+len(s)); len(s) > 19 || strings.ContainsAny(string(s), "eE") {
		// Such a number can need arithmetic on hundreds of digits.
		m.Spend(4000, 0)
	}
	if strings.EqualFold(string(s), "+nan") || strings.EqualFold(string(s), "-nan") {
		s = s[1:]
	}
	f, err := strconv.ParseFloat(string(s), 64)
	return option(value.Float(f), !errors.Is(err, strconv.ErrSyntax) && !strings.ContainsAny(string(s), "xX_"))
}
