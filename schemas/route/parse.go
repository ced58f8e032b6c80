package route

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The limits on one scope.
const (
	MaxMethods     = 16
	MaxPatternSize = 256
)

// These are compiled on first use, since every box starts programs that link this package.
var (
	methodName   = lazy.Regexp(`^[A-Za-z][A-Za-z-]{0,23}$`)
	commonMethod = lazy.Regexp(`(?i)^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)$`)
)

// ParseMethod reads a method in any case. Its errors are of type *problem.Problem.
func ParseMethod(text string) (Method, error) {
	if !methodName().MatchString(text) {
		return "", problem.Invalid(ReasonBadRule, "%.40q is not an HTTP method", text).
			Fix("name each method by itself, such as GET or POST; to mean all, name none")
	}
	return Method(strings.ToUpper(text)), nil
}

// ParsePattern reads a path pattern. It refuses whatever servers read in more
// than one way. Its errors are of type *problem.Problem.
func ParsePattern(text string) (Pattern, error) {
	bad := func(why, fix string) (Pattern, error) {
		return "", problem.Invalid(ReasonBadRule, "%.80q is not a path pattern: %s", text, why).Fix("%s", fix)
	}
	switch {
	case len(text) > MaxPatternSize:
		return bad("it is longer than 256 bytes", "end it sooner, in /**")
	case !strings.HasPrefix(text, "/"):
		return bad("it does not start with /", "write a path such as /v1/items/*")
	case strings.ContainsAny(text, "?#"):
		return bad("a rule sees no query or fragment", "leave out the ? or # and what follows")
	case strings.ContainsAny(text, `%;\`):
		return bad(`servers differ on %, ; and \`, "write an escaped character as itself, or use * for the segment")
	case !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }):
		return bad("it holds a space or a character that cannot be seen", "remove it, or use * for the segment")
	case strings.Contains(text, "//"):
		return bad("it has an empty segment", "write one / between segments")
	}
	segments := split(text)
	for i, segment := range segments {
		switch {
		case segment == "." || segment == "..":
			return bad("it has a . or .. segment", "write the path that it leads to")
		case segment == "**" && i < len(segments)-1:
			return bad("** is not its last segment", "use one * for each segment in between")
		case segment != "*" && segment != "**" && strings.Contains(segment, "*"):
			return bad("a wildcard is a whole segment", "use * for one segment, or a final ** for any number")
		}
	}
	return Pattern(text), nil
}

// ParseRule reads "[METHOD,... ]HOST[/PATH][=PRICE][ CLASS]", which is what
// Rule.String writes. Its errors are of type *problem.Problem.
func ParseRule(text string) (rule Rule, err error) {
	words := strings.Fields(strings.ReplaceAll(text, ", ", ","))
	if len(words) > 1 {
		if class, err := ParseClass(words[len(words)-1]); err == nil {
			rule.Class, words = class, words[:len(words)-1]
		} else if len(words) == 3 && !methodName().MatchString(words[1]) {
			return Rule{}, err
		}
	}
	if len(words) == 0 || len(words) > 2 || strings.Contains(text, "://") {
		return Rule{}, problem.Invalid(ReasonBadRule, "%.80q is not a rule", text).
			Fix("write [METHODS ]HOST[/PATH][=PRICE][ CLASS] with no scheme, such as 'GET,HEAD example.com/docs/**'")
	}
	// YAML cuts [GET,HEAD example.com] in two, and the first half would pass for a host.
	if commonMethod().MatchString(words[len(words)-1]) {
		return Rule{}, problem.Invalid(ReasonBadRule, "%.80q does not end in a host", text).
			Fix("write the methods first, with commas between, and put the whole rule in quotes")
	}
	if len(words) == 2 {
		for name := range strings.SplitSeq(words[0], ",") {
			method, err := ParseMethod(name)
			if err != nil {
				return Rule{}, err
			}
			rule.Methods = append(rule.Methods, method)
		}
	}
	if err := rule.setTarget(words[len(words)-1]); err != nil {
		return Rule{}, err
	}
	return rule, nil
}

func (r *Rule) setTarget(text string) (err error) {
	// A query is left for ParsePattern to explain.
	if i := strings.LastIndexByte(text, '='); i >= 0 && !strings.Contains(text, "?") {
		price, err := money.Parse(text[i+1:])
		if err != nil {
			return err
		}
		r.Price, text = &price, text[:i]
	}
	// A range of addresses has a slash of its own, so the longer host is tried first.
	host, path, hasPath := strings.Cut(text, "/")
	if bits, rest, more := strings.Cut(path, "/"); hasPath {
		if _, err := egress.Parse(host + "/" + bits); err == nil {
			host, path, hasPath = host+"/"+bits, rest, more
		}
	}
	if r.Host, err = egress.Parse(host); err == nil && hasPath {
		r.Path, err = ParsePattern("/" + path)
	}
	return err
}

// String is "[METHOD,... ]HOST[/PATH]".
func (s Scope) String() string {
	names := make([]string, len(s.Methods))
	for i, method := range s.Methods {
		names[i] = string(method)
	}
	return strings.TrimSpace(strings.Join(names, ",") + " " + s.Host.String() + string(s.Path))
}

// String is the rule as --http takes it.
func (r Rule) String() string {
	text := r.Scope.String()
	if r.Price != nil {
		text += "=" + r.Price.Number()
	}
	if r.Class != ReversibleCheap {
		text += " " + r.Class.String()
	}
	return text
}
