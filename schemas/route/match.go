package route

import (
	"net/url"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/money"
)

// Verdict is what a set of rules says of one request.
type Verdict struct {
	// Allowed is true if no rule names the host, or one matches the request.
	// The class may still refuse it.
	Allowed bool
	// Class and Price are the highest among the rules that the request may fall under.
	Class Class
	Price *money.Amount
}

// Names reports whether a rule is about this destination.
func (rules Rules) Names(to egress.Destination) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.Host.Matches(to) })
}

// Judge takes a request whose path is Plain. A rule allows it, or makes it
// free, only if it matches exactly. A rule's class and price also bind every
// request that a lenient server might take for one that matches.
func (rules Rules) Judge(request Request) Verdict {
	verdict := Verdict{Allowed: !rules.Names(request.To)}
	for _, rule := range rules {
		exact := rule.Matches(request)
		if !exact && !rule.resembles(request) {
			continue
		}
		verdict.Allowed = verdict.Allowed || exact
		verdict.Class = max(verdict.Class, rule.Class)
		if p := rule.Price; p != nil && (verdict.Price == nil || *p > *verdict.Price) {
			verdict.Price = p
		}
	}
	priced := func(r Rule) bool { return r.Price != nil && r.Matches(request) }
	if verdict.Price != nil && !slices.ContainsFunc(rules, priced) {
		verdict.Price, verdict.Allowed = nil, verdict.Allowed && *verdict.Price == 0
	}
	return verdict
}

// Matches compares the path with its escapes decoded, so %2f separates segments.
func (s Scope) Matches(request Request) bool {
	path, err := url.PathUnescape(request.Path)
	return err == nil && s.Host.Matches(request.To) && s.takes(request.Method) && matchSegments(s.Path.segments(), split(path))
}

func (s Scope) takes(method Method) bool {
	return len(s.Methods) == 0 || slices.Contains(s.Methods, method)
}

// resembles tries the path as sent and after each round of decoding.
func (s Scope) resembles(request Request) bool {
	method := Method(strings.ToUpper(string(request.Method)))
	// Many servers answer HEAD by running their GET.
	if taken := s.takes(method) || method == "HEAD" && s.takes("GET"); !taken || !s.Host.Matches(request.To) {
		return false
	}
	pattern := lenient(s.Path.String())
	asSent := split(request.Path)
	for i, segment := range asSent {
		asSent[i] = strings.ReplaceAll(decodeOnce(segment), "/", "%2f")
	}
	return matchSegments(pattern, lenient(strings.Join(asSent, "/"))) ||
		slices.ContainsFunc(decodings(request.Path), func(path string) bool { return matchSegments(pattern, lenient(path)) })
}

// Plain reports whether path stays where it seems to lead, however a server
// decodes it: it is absolute, and no segment is . or .. in any spelling.
func Plain(path string) bool {
	if _, err := url.PathUnescape(path); err != nil || !strings.HasPrefix(path, "/") || strings.Contains(path, "#") {
		return false
	}
	forms := decodings(path)
	last := forms[len(forms)-1]
	if len(forms) > maxDecodings || strings.ContainsFunc(last, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return false
	}
	return !slices.ContainsFunc(lenient(last), func(segment string) bool {
		return strings.Trim(segment, " ") == "." || strings.Trim(segment, " ") == ".."
	})
}

const maxDecodings = 4

// decodings lists path and what each further round of decoding makes of it.
func decodings(path string) []string {
	forms := []string{path}
	for next := decodeOnce(path); next != path && len(forms) <= maxDecodings; next = decodeOnce(path) {
		path, forms = next, append(forms, next)
	}
	return forms
}

// decodeOnce leaves a malformed escape as it is, as lenient servers do.
func decodeOnce(text string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+3 <= len(text) {
			if b, err := url.PathUnescape(text[i : i+3]); err == nil {
				out.WriteString(b)
				i += 2
				continue
			}
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// lenient splits a path as the least careful server would: in any case, at
// backslashes too, and without parameters or empty segments.
func lenient(path string) (segments []string) {
	for segment := range strings.FieldsFuncSeq(strings.ToLower(path), func(r rune) bool { return r == '/' || r == '\\' }) {
		if end := strings.IndexAny(segment, ";?#"); end >= 0 {
			segment = segment[:end]
		}
		if segment != "" {
			segments = append(segments, segment)
		}
	}
	return segments
}

func split(path string) []string { return strings.Split(strings.TrimPrefix(path, "/"), "/") }

// String spells out the empty pattern.
func (p Pattern) String() string {
	if p == "" {
		return "/**"
	}
	return string(p)
}

func (p Pattern) segments() []string { return split(p.String()) }

func matchSegments(pattern, path []string) bool {
	for i, want := range pattern {
		switch {
		case want == "**":
			return true
		case i == len(path), want == "*" && path[i] == "", want != "*" && want != path[i]:
			return false
		}
	}
	return len(pattern) == len(path)
}
