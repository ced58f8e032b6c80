package value

import (
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxNesting is how deep a value may be on its way to or from JSON.
const MaxNesting = 10_000

// ToJSON is json.stringify. It raises a Fault if v is deeper than MaxNesting;
// outside a builtin, use eval's Machine.JSON.
func ToJSON(m Meter, v Value) string {
	e := encoder{meter: m}
	e.value(v)
	return string(e.out)
}

type encoder struct {
	meter Meter
	out   []byte
	depth int
}

// reserve pays for n more bytes, for the room to grow, and for their copy in the result.
func (e *encoder) reserve(n int) {
	if e.meter.Spend(2+n/8, n); len(e.out)+n > cap(e.out) {
		size := 2*len(e.out) + n
		e.meter.Spend(0, size)
		e.out = append(make([]byte, 0, size), e.out...)
	}
}

func (e *encoder) write(text string) {
	e.reserve(len(text))
	e.out = append(e.out, text...)
}

func (e *encoder) value(v Value) {
	if e.depth++; e.depth > MaxNesting {
		panic(&Fault{Message: fmt.Sprintf("a value that is nested over %d deep cannot be written as JSON", MaxNesting), Limit: true})
	}
	switch v := v.(type) {
	case Unit:
		e.write("null")
	case Bool:
		e.write(strconv.FormatBool(bool(v)))
	case Int:
		e.write(strconv.FormatInt(int64(v), 10))
	case Float:
		e.float(float64(v))
	case Str:
		e.text(string(v))
	case Bytes:
		e.write(`{"$bytes":"`)
		e.reserve(2 * len(v))
		e.out = hex.AppendEncode(e.out, []byte(v))
		e.write(`"}`)
	case Tuple:
		e.array(slices.Values(v))
	case *List:
		e.array(v.all())
	case Set:
		e.array(v.All(e.meter))
	case Map:
		e.table(v)
	case *Record:
		e.write("{")
		for i, name := range v.Names {
			e.field(i, name, v.Values[i])
		}
		e.write("}")
	case *Variant:
		e.write(`{"$variant":`)
		e.text(v.Name)
		e.write(`,"args":`)
		e.array(slices.Values(v.Args))
		e.write("}")
	case *Func:
		e.write(fmt.Sprintf(`"<closure %08x>"`, crc32.ChecksumIEEE([]byte(v.Code.Identity()))))
	case *Opaque:
		if v.View != nil {
			e.value(v.View)
		} else {
			e.text("<" + v.Type + ">")
		}
	}
	e.depth--
}

func (e *encoder) array(items iter.Seq[Value]) {
	e.write("[")
	first := true
	for v := range items {
		if !first {
			e.write(",")
		}
		e.value(v)
		first = false
	}
	e.write("]")
}

func (e *encoder) field(i int, name string, v Value) {
	if i > 0 {
		e.write(",")
	}
	e.text(name)
	e.write(":")
	e.value(v)
}

func (e *encoder) table(t Map) {
	// Keys that are Int sort last.
	if t.Len() > 0 {
		if last, _ := t.tree.Max(); last.key.Kind() != Str("").Kind() {
			e.array(t.pairs(e.meter))
			return
		}
	}
	e.write("{")
	i := 0
	for key, v := range t.All(e.meter) {
		e.field(i, string(key.(Str)), v)
		i++
	}
	e.write("}")
}

// text escapes only what JSON demands, which encoding/json cannot be made to do.
func (e *encoder) text(s string) {
	if !utf8.ValidString(s) {
		e.meter.Spend(len(s), 3*len(s))
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	e.write(`"`)
	done := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		e.write(s[done:i])
		if short := strings.IndexByte("\"\\\b\f\n\r\t", c); short >= 0 {
			e.write(`\"\\\b\f\n\r\t`[2*short:][:2])
		} else {
			e.write(`\u00` + hex.EncodeToString([]byte{c}))
		}
		done = i + 1
	}
	e.write(s[done:])
	e.write(`"`)
}

func (e *encoder) float(f float64) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		e.write("null")
		return
	}
	e.meter.Spend(8, 0)
	e.write(string(appendFloat(nil, f)))
}

// appendFloat writes the shortest digits that read back as f, and never as an Int.
func appendFloat(out []byte, f float64) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-5 || size >= 1e16) {
		return append(out, strings.Replace(strconv.FormatFloat(f, 'e', -1, 64), "e-0", "e-", 1)...)
	}
	if out = strconv.AppendFloat(out, f, 'f', -1, 64); f == math.Trunc(f) {
		out = append(out, ".0"...)
	}
	return out
}
