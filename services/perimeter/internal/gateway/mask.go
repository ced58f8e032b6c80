package gateway

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// letThrough is how much of what might be a secret's start is passed on without
// waiting for more. Any text can end in a few such bytes, and holding those back
// would stall a conversation.
const letThrough = 3

// mask lists what must not reach a box. Each is covered by as many asterisks,
// so that lengths, ranges and frames stay right.
type mask [][]byte

// spellings lists the forms in which a server is likely to echo a value.
func spellings(value string) (m mask) {
	quoted, _ := json.Marshal(value) // A string always can be.
	inJSON := string(quoted[1 : len(quoted)-1])
	forms := []string{
		value, strings.ToLower(value), strings.ToUpper(value), url.QueryEscape(value), url.PathEscape(value),
		inJSON, strings.ReplaceAll(inJSON, "/", `\/`), strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value),
	}
	// Base64 spells a value in three ways, by where it starts. Only whole digits of it count.
	for shift := range 3 {
		shifted := append(make([]byte, shift), value...)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			forms = append(forms, encoding.EncodeToString(shifted)[(shift*8+5)/6:len(shifted)*8/6])
		}
	}
	slices.Sort(forms)
	for _, form := range slices.Compact(forms) {
		m = append(m, []byte(form))
	}
	return m
}

// cover changes data in place.
func (m mask) cover(data []byte) {
	type span struct{ at, size int }
	var found []span
	// All are found before any is covered, since one secret may hold or overlap another.
	for _, form := range m {
		for from := 0; ; {
			i := bytes.Index(data[from:], form)
			if i < 0 {
				break
			}
			found, from = append(found, span{from + i, len(form)}), from+i+len(form)
		}
	}
	for _, s := range found {
		for i := range s.size {
			data[s.at+i] = '*'
		}
	}
}

func (m mask) text(text string) string {
	data := []byte(text)
	m.cover(data)
	return string(data)
}

// name covers a header's name, which has lost its case.
func (m mask) name(name string) string { return http.CanonicalHeaderKey(m.text(strings.ToLower(name))) }

func (m mask) header(to, from http.Header, prefix string) {
	for name, values := range from {
		name = prefix + m.name(name)
		for _, value := range values {
			to[name] = append(to[name], m.text(value))
		}
	}
}

// unfinished is the length of the longest end of data that begins a form.
func (m mask) unfinished(data []byte) (longest int) {
	for _, form := range m {
		for n := min(len(form)-1, len(data)); n > longest; n-- {
			if data[len(data)-n] == form[0] && bytes.HasSuffix(data, form[:n]) {
				longest = n
			}
		}
	}
	return longest
}

// writer covers a stream. Close passes on what it held back, and is only for a stream that ended whole.
func (m mask) writer(to io.Writer) io.WriteCloser { return &maskWriter{mask: m, to: to} }

type maskWriter struct {
	mask mask
	to   io.Writer
	// open is the end of the stream that may begin a form, and shown is the
	// same bytes as far as they are covered. The first passed of them have gone out.
	open, shown []byte
	passed      int
	scratch     []byte
}

func (w *maskWriter) Write(p []byte) (int, error) {
	if len(w.mask) == 0 {
		return w.to.Write(p)
	}
	data := append(append(w.scratch[:0], w.open...), p...)
	w.scratch = data
	start := len(data) - w.mask.unfinished(data)
	w.open = append(w.open[:0], data[start:]...)
	w.mask.cover(data)
	for i, b := range w.shown {
		if b == '*' {
			data[i] = b
		}
	}
	w.shown = append(w.shown[:0], data[start:]...)
	from, end := w.passed, max(w.passed, min(start+letThrough, len(data)))
	w.passed = end - start
	if from == end {
		return len(p), nil
	}
	_, err := w.to.Write(data[from:end])
	return len(p), err
}

func (w *maskWriter) Close() (err error) {
	if rest := w.shown[w.passed:]; len(rest) > 0 {
		_, err = w.to.Write(rest)
	}
	return err
}
