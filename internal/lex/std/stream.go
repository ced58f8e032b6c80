package std

import (
	"bufio"
	"io"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// stream reads a response's lines as they come. Only opening one is governed.
type stream struct {
	body io.Closer
	// lines is nil after the end.
	lines *bufio.Reader
}

func streamModule() table {
	return table{
		"collect": f1(collectStream),
		"next": f1(func(m machine, s value.Value) value.Value {
			return option(value.AsHandle[*stream](s, "Stream").next(m))
		}),
	}
}

// streamLines posts body, and pays no heed to the status.
func streamLines(m machine, url value.Str, headers value.Value, body value.Str) value.Value {
	r := request{method: http.MethodPost, url: string(url), body: string(body), header: asHeader(m, headers)}
	response, err := r.open() //nolint:bodyclose // The stream closes it at its end.
	if err != nil {
		return failure("http.stream_lines: %v", err)
	}
	return value.Ok(&value.Opaque{Type: "Stream", Data: &stream{response.Body, bufio.NewReader(response.Body)}})
}

func (s *stream) next(m machine) (value.Str, bool) {
	if s.lines == nil {
		return "", false
	}
	line, found := readLine(m, s.lines)
	if !found {
		s.lines = nil
		s.body.Close()
	}
	return unescape(string(line)), found
}

// unescape decodes each \uXXXX that is a whole character, as upstream does in a stream's lines.
func unescape(line string) value.Str {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(line, `\u`)
		if out.WriteString(before); !found {
			return value.Str(out.String())
		}
		line = after
		if n, err := strconv.ParseUint(after[:min(4, len(after))], 16, 16); err == nil && len(after) >= 4 && utf8.ValidRune(rune(n)) {
			out.WriteRune(rune(n))
			line = after[4:]
		} else {
			out.WriteString(`\u`)
		}
	}
}

func collectStream(m machine, handle value.Value) *value.List {
	s := value.AsHandle[*stream](handle, "Stream")
	return collect(m, func(yield func(value.Value) bool) {
		for total := 0; total <= maxText; {
			line, found := s.next(m)
			if !found || !yield(line) {
				return
			}
			total += len(line) + 2*value.Size
		}
		m.Fail("stream.collect: %v; read it with stream.next", tooLarge(maxText))
	})
}
