package gateway

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"math/bits"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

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

// writer covers a stream. Close passes on what it held back, and is only for a stream that ended whole.
func (m mask) writer(to io.Writer) io.WriteCloser {
	w := &maskWriter{mask: m, to: to}
	for _, form := range m {
		// Rounded, so that it tells little of the secret.
		w.reach = max(w.reach, 1<<bits.Len(uint(len(form))))
	}
	return w
}

// maskWriter holds back any printable end of the stream, and not just one that
// begins a secret. A box sees where writes are cut, and could otherwise have a
// server echo its guesses and learn the secret a byte at a time.
type maskWriter struct {
	mask  mask
	to    io.Writer
	reach int
	// held has not gone out, and shown is the same bytes as far as they are covered.
	held, shown []byte
	scratch     []byte
}

func (w *maskWriter) Write(p []byte) (int, error) {
	if len(w.mask) == 0 {
		return w.to.Write(p)
	}
	data := append(append(w.scratch[:0], w.held...), p...)
	w.scratch = data
	end := len(data)
	for end > max(len(data)-w.reach, 0) && data[end-1] >= ' ' && data[end-1] <= '~' {
		end--
	}
	w.held = append(w.held[:0], data[end:]...)
	w.mask.cover(data)
	for i, b := range w.shown {
		if b == '*' {
			data[i] = b
		}
	}
	if w.shown = append(w.shown[:0], data[end:]...); end == 0 {
		return len(p), nil
	}
	_, err := w.to.Write(data[:end])
	return len(p), err
}

func (w *maskWriter) Close() (err error) {
	if len(w.shown) > 0 {
		_, err = w.to.Write(w.shown)
	}
	w.held, w.shown = w.held[:0], w.shown[:0]
	return err
}
