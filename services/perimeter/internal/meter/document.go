package meter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Limits on the parts of a request that the meter reads.
const (
	maxMembers = 1024
	maxDepth   = 24
	// maxCount is above any real number of tokens, and keeps products of counts from overflowing.
	maxCount = 1_000_000_000
)

// document is a valid JSON text that is read in place, so that an edit leaves
// every other byte alone. It keeps the first fault that reading finds.
type document struct {
	text  []byte
	fault *problem.Problem
}

func (d *document) refuse(format string, args ...any) {
	if d.fault == nil {
		d.fault = badRequest(format, args...)
	}
}

func badRequest(format string, args ...any) *problem.Problem {
	return problem.Invalid(ReasonBadRequest, "the request cannot be priced: "+format, args...).
		Fix("send one JSON object, as the provider's own SDK writes it")
}

// value is a part of a document. One that is absent is empty.
type value struct {
	doc        *document
	key        string
	start, end int
}

func (v value) raw() []byte { return v.doc.text[v.start:v.end] }

// kind is the first byte of the value, or zero if it is absent or null.
func (v value) kind() byte {
	if v.start == v.end || v.doc.text[v.start] == 'n' {
		return 0
	}
	return v.doc.text[v.start]
}

func (v value) given() bool { return v.kind() != 0 }

// is reports whether v is given, and refuses any kind but those named.
func (v value) is(kinds, what string) bool {
	if v.given() && strings.IndexByte(kinds, v.kind()) < 0 {
		v.doc.refuse("%.40q is not %s", v.key, what)
		return false
	}
	return v.given()
}

func (v value) text() (text string) {
	if !v.is(`"`, "a string") {
		return ""
	}
	if raw := v.raw(); bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1])
	}
	_ = json.Unmarshal(v.raw(), &text) // The document is valid.
	return text
}

func (v value) flag() bool { return v.is("tf", "true or false") && v.kind() == 't' }

func (v value) count() uint64 {
	if !v.given() {
		return 0
	}
	n, err := strconv.ParseUint(strings.TrimSuffix(string(v.raw()), ".0"), 10, 64)
	if err != nil {
		v.doc.refuse("%.40q is not a whole number", v.key)
	}
	return min(n, maxCount)
}

// parts yields the elements of an array, or the keys and values of an object in turn.
func (v value) parts() iter.Seq[value] {
	return func(yield func(value) bool) {
		for at := v.start + 1; at < v.end-1 && v.doc.fault == nil; {
			if strings.IndexByte(" \t\r\n,:", v.doc.text[at]) >= 0 {
				at++
				continue
			}
			part := value{v.doc, v.key, at, valueEnd(v.doc.text, at)}
			if !yield(part) {
				return
			}
			at = part.end
		}
	}
}

func (v value) elements() iter.Seq[value] {
	if !v.is("[", "a list") {
		v.end = v.start
	}
	return v.parts()
}

func valueEnd(text []byte, at int) int {
	if strings.IndexByte(`"{[`, text[at]) < 0 {
		return at + bytes.IndexAny(text[at:], " \t\r\n,]}")
	}
	for depth := 0; ; {
		switch text[at] {
		case '"':
			for at++; text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if at++; depth == 0 {
			return at
		}
	}
}

type object struct {
	value
	members []value
}

// object refuses a key that appears twice, since parsers differ on which one counts.
func (v value) object() object {
	o := object{value: v}
	if !v.is("{", "an object") {
		return o
	}
	var key value
	seen := map[string]bool{}
	for part := range v.parts() {
		if key.doc == nil {
			key = part
			continue
		}
		part.key, key = key.text(), value{}
		if seen[part.key] {
			v.doc.refuse("the key %.40q appears twice", part.key)
		} else if len(seen) == maxMembers {
			v.doc.refuse("an object has more than %d keys", maxMembers)
		}
		seen[part.key], o.members = true, append(o.members, part)
	}
	return o
}

// get refuses a key that a lenient parser would take for this one.
func (o object) get(key string) value {
	found := value{doc: o.doc, key: key}
	for _, member := range o.members {
		if member.key == key {
			found = member
		} else if resembles(member.key, key) {
			o.doc.refuse("the key %.40q must be spelt %q", member.key, key)
		}
	}
	return found
}

// resembles compares with a key in lower case, ignoring case and separators.
func resembles(given, key string) bool {
	for _, r := range given {
		if r == '_' || r == '-' {
			continue
		}
		key = strings.TrimPrefix(key, "_")
		if key == "" || unicode.ToLower(unicode.ToUpper(r)) != rune(key[0]) {
			return false
		}
		key = key[1:]
	}
	return key == ""
}

// edit replaces a range of a document.
type edit struct {
	start, end int
	text       string
}

// set gives a key a value. Only one key may be added to an empty object.
func (o object) set(key, text string) edit {
	if at := slices.IndexFunc(o.members, func(v value) bool { return v.key == key }); at >= 0 {
		return edit{o.members[at].start, o.members[at].end, text}
	}
	text = `"` + key + `":` + text
	if len(o.members) > 0 {
		text = "," + text
	}
	return edit{o.end - 1, o.end - 1, text}
}

func (d *document) edited(edits []edit) []byte {
	if len(edits) == 0 {
		return d.text
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	out, at := make([]byte, 0, len(d.text)+256), 0
	for _, e := range edits {
		out, at = append(append(out, d.text[at:e.start]...), e.text...), e.end
	}
	return append(out, d.text[at:]...)
}
