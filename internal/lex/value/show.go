package value

import (
	"iter"
	"slices"
	"strconv"

	"github.com/bailey-runtime/bailey/internal/printable"
)

// Show writes v much as Lex source would, in one printable line of at most
// limit bytes. Its cost follows limit, however large v is.
func Show(v Value, limit int) string {
	s := shower{limit: limit}
	s.value(v)
	return printable.Clip(printable.Line(string(s.out)), limit)
}

type shower struct {
	out   []byte
	limit int
}

func (s *shower) full() bool { return len(s.out) > s.limit }

func (s *shower) clip(text string) string { return text[:min(len(text), s.limit+4)] }

func (s *shower) write(text string) { s.out = append(s.out, s.clip(text)...) }

func (s *shower) value(v Value) {
	if s.full() {
		return
	}
	switch v := v.(type) {
	case Unit:
		s.write("()")
	case Bool:
		s.out = strconv.AppendBool(s.out, bool(v))
	case Int:
		s.out = strconv.AppendInt(s.out, int64(v), 10)
	case Float:
		s.out = appendFloat(s.out, float64(v))
	case Str:
		s.out = strconv.AppendQuote(s.out, s.clip(string(v)))
	case Bytes:
		s.out = strconv.AppendQuoteToASCII(append(s.out, 'b'), s.clip(string(v)))
	case Tuple:
		s.items("(", slices.Values(v), ")")
	case *List:
		s.items("[", v.all(), "]")
	case Set:
		s.items("Set[", v.All(Unmetered{}), "]")
	case Map:
		s.items("Map[", v.pairs(Unmetered{}), "]")
	case *Variant:
		if s.write(v.Name); len(v.Args) > 0 {
			s.items("(", slices.Values(v.Args), ")")
		}
	case *Record:
		s.record(v)
	case *Opaque:
		if s.write("<" + v.Type); v.View != nil {
			s.write(" ")
			s.value(v.View)
		}
		s.write(">")
	default:
		s.write("<function>")
	}
}

func (s *shower) items(open string, items iter.Seq[Value], end string) {
	s.write(open)
	separator := ""
	for v := range items {
		s.write(separator)
		if s.value(v); s.full() {
			return
		}
		separator = ", "
	}
	s.write(end)
}

func (s *shower) record(r *Record) {
	s.write("{")
	for i := 0; i < len(r.Names) && !s.full(); i++ {
		if i > 0 {
			s.write(",")
		}
		s.write(" " + s.clip(r.Names[i]) + ": ")
		s.value(r.Values[i])
	}
	s.write(" }")
}

func (t Map) pairs(m Meter) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		t.All(m)(func(key, v Value) bool { return yield(Tuple{key, v}) })
	}
}
