package suggest

import (
	"net/url"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/route"
)

func (q request) at(to egress.Destination) route.Request {
	return route.Request{To: to, Method: q.method, Path: q.path}
}

// segments are those of the path that are known, decoded as a rule sees them.
func (q request) segments() []string {
	path, err := url.PathUnescape(q.path)
	if err != nil {
		path = q.path
	}
	all := split(path)
	if q.cut {
		return all[:len(all)-1]
	}
	return all
}

func split(path string) []string { return strings.Split(strings.TrimPrefix(path, "/"), "/") }

// plainModelPath reports whether the gateway would take a model call's path under a cap.
func plainModelPath(path string) bool { return !strings.ContainsAny(path, `%;\`) }

// mayMatch reports whether the scope matches the request, or could if all of that were known.
func (q request) mayMatch(scope route.Scope) bool {
	if q.method != "" && len(scope.Methods) > 0 && !slices.Contains(scope.Methods, q.method) {
		return false
	}
	pattern, known := split(scope.Path.String()), q.segments()
	for i, want := range pattern {
		switch {
		case want == "**":
			return true
		case i == len(known):
			return q.cut
		case want == "*" && known[i] == "", want != "*" && want != known[i]:
			return false
		}
	}
	return !q.cut && len(pattern) == len(known)
}

// within is the least scope inside outer that matches the request and spells out at most depth of its segments.
func (q request) within(outer route.Scope, depth int) route.Scope {
	if method, err := route.ParseMethod(string(q.method)); err == nil && method == q.method {
		outer.Methods = []route.Method{method}
	}
	wide, known := split(outer.Path.String()), q.segments()
	var spelled []string
	for i, size := 0, 0; i < min(depth, len(known)); i++ {
		segment := literal(known[i])
		// No pattern has an empty segment before its last.
		if size += 1 + len(segment); size > route.MaxPatternSize || segment == "" && (q.cut || i < len(known)-1) {
			break
		}
		spelled = append(spelled, segment)
	}
	for depth = len(spelled); depth > 0; depth-- {
		own := slices.Clip(spelled[:depth])
		switch {
		case depth == len(known) && !q.cut:
		case depth < len(wide):
			own = append(own, wide[depth:]...)
		default:
			own = append(own, "**")
		}
		// It fails if the ending makes it too long.
		if pattern, err := route.ParsePattern("/" + strings.Join(own, "/")); err == nil {
			outer.Path = pattern
			break
		}
	}
	return outer
}

// literal is the segment, or else the least wildcard for it. A box's own ** must never become a rule's.
func literal(segment string) string {
	if _, err := route.ParsePattern("/" + segment); err != nil || strings.Contains(segment, "*") {
		return "*"
	}
	return segment
}
