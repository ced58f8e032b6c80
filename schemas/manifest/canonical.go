package manifest

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// canonical is JSON as lex-os hashes it: compact, with sorted keys and the
// fewest escapes. encoding/json cannot write it, because it always escapes
// U+2028 and U+2029 and drops the ".0" of a whole float.
type canonical string

const canonicalNull canonical = "null"

type members map[string]canonical

func (m members) addIf(stated bool, name string, value canonical) {
	if stated {
		m[name] = value
	}
}

func (m members) object() canonical {
	return "{" + commaSeparated(slices.Sorted(maps.Keys(m)), func(name string) canonical {
		return canonicalText(name) + ":" + m[name]
	}) + "}"
}

func canonicalList[T any](items []T, write func(T) canonical) canonical {
	return "[" + commaSeparated(items, write) + "]"
}

// canonicalSet is canonicalList in the order of the items' own text.
func canonicalSet[T any](items []T, write func(T) canonical) canonical {
	written := make([]canonical, len(items))
	for i, item := range items {
		written[i] = write(item)
	}
	slices.Sort(written)
	return canonicalList(written, func(c canonical) canonical { return c })
}

func canonicalString[T fmt.Stringer](value T) canonical { return canonicalText(value.String()) }

func commaSeparated[T any](items []T, write func(T) canonical) canonical {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = string(write(item))
	}
	return canonical(strings.Join(parts, ","))
}

func orNull[T any](value *T, write func(T) canonical) canonical {
	if value == nil {
		return canonicalNull
	}
	return write(*value)
}

func canonicalCount[T ~uint8 | ~uint32 | ~uint64](n T) canonical {
	return canonical(strconv.FormatUint(uint64(n), 10))
}

func canonicalText[T ~string](text T) canonical {
	const escaped, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	out := []byte{'"'}
	for _, b := range []byte(text) {
		switch i := strings.IndexByte(escaped, b); {
		case i >= 0:
			out = append(out, '\\', letters[i])
		case b < ' ':
			out = fmt.Appendf(out, `\u%04x`, b)
		default:
			out = append(out, b)
		}
	}
	return canonical(append(out, '"'))
}

// canonicalFloat writes the shortest digits that read back as f. MaxActuation
// keeps f below the size at which a positive exponent would be used.
func canonicalFloat(f float64) canonical {
	if f != 0 && math.Abs(f) < 1e-5 {
		return canonical(strings.Replace(strconv.FormatFloat(f, 'e', -1, 64), "e-0", "e-", 1))
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return canonical(text)
}
