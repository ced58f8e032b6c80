package std

import (
	"fmt"
	"iter"
	"net/url"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// httpModule has the functions that build a request or read a response.
func httpModule() table {
	return table{
		"json_body": f1(jsonBody),
		"text_body": f1(textBody),
		"with_auth": f3(func(m machine, request *value.Record, scheme, token value.Str) *value.Record {
			return withHeader(m, request, "authorization", concat(m, concat(m, scheme, " "), token))
		}),
		"with_header": f3(withHeader),
		"with_query":  f2(withQuery),
		"with_timeout_ms": f2(func(m machine, request *value.Record, ms value.Int) *value.Record {
			return with(m, request, "timeout_ms", value.Some(ms))
		}),
	}
}

func with(m machine, r *value.Record, name string, v value.Value) *value.Record {
	m.Spend(len(r.Values), value.Overhead+len(r.Values)*value.Size)
	return r.With(name, v)
}

// strPairs reads a Map[Str, Str].
func strPairs(m machine, v value.Value) iter.Seq2[string, string] {
	return func(yield func(key, text string) bool) {
		for key, text := range value.As[value.Map](v).All(m) {
			if !yield(string(value.As[value.Str](key)), string(value.As[value.Str](text))) {
				return
			}
		}
	}
}

// withHeader replaces a header of that name in any case.
func withHeader(m machine, request *value.Record, name, text value.Str) *value.Record {
	headers := value.As[value.Map](request.Field("headers"))
	for key := range strPairs(m, headers) {
		if m.Spend(min(len(key), len(name)), 0); strings.EqualFold(key, string(name)) {
			headers = headers.Delete(m, value.Str(key))
		}
	}
	m.Spend(len(name), 2*len(name))
	return with(m, request, "headers", headers.Set(m, value.Str(strings.ToLower(string(name))), text))
}

func withQuery(m machine, request *value.Record, params value.Map) *value.Record {
	address := strField(request, "url")
	payCopy(m, 2*len(address))
	parts, mark := []string{address}, pick(strings.Contains(address, "?"), "&", "?")
	escape := func(s string) string {
		m.Spend(8+2*len(s), 4*value.Overhead+16*len(s))
		return strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
	}
	for key, text := range strPairs(m, params) {
		parts, mark = append(parts, mark, escape(key), "=", escape(text)), "&"
	}
	return with(m, request, "url", value.Str(strings.Join(parts, "")))
}

func httpError(kind, format string, args ...any) value.Value {
	return value.Err(value.Wrap(kind, lossy(fmt.Sprintf(format, args...))))
}

func textBody(m machine, response *value.Record) value.Value {
	body, err := asUTF8(m, value.As[value.Bytes](response.Field("body")))
	if err != nil {
		return httpError("DecodeError", "body not UTF-8: %v", err)
	}
	return value.Ok(body)
}

func jsonBody(m machine, response *value.Record) value.Value {
	v, err := value.FromJSON(m, string(value.As[value.Bytes](response.Field("body"))))
	if err != nil {
		return httpError("DecodeError", "json parse: %v", err)
	}
	if v, err = value.Conform(m, v, m.Shape()); err != nil {
		return httpError("DecodeError", "%v", err)
	}
	return value.Ok(v)
}
