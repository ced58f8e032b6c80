package gate

import (
	"cmp"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// target is where one call goes, as far as the source says.
type target struct {
	// to has no port if the URL's host or port is malformed.
	to egress.Destination
	// web says that HTTP rules apply. An empty method is one that is not known.
	web    bool
	method route.Method
	path   known
	// size is that of the URL.
	size int
}

// findTargets notes, under the name of the function called, each call whose host is known.
func (j *judge) findTargets(all []*reached) {
	c := &constants{lets: map[*syntax.Binding]syntax.Expr{}, scanned: map[*syntax.Func]bool{}}
	sends, requests := false, map[*syntax.Record]bool{}
	each := func(wanted func(std string) bool) {
		for _, r := range all {
			for _, call := range r.uses.Calls {
				if !wanted(stdOf(call)) || len(call.Args) == 0 || !j.spend(call.Pos, 0) {
					continue
				}
				c.scan(r.fn)
				c.steps = maxSteps
				t, found := c.target(call, requests)
				if found {
					j.targets[call.Callee.(*syntax.Name)] = t
				}
				j.spend(call.Pos, (maxSteps-c.steps)*stepCost+t.size)
			}
		}
	}
	each(func(std string) bool { _, found := dialers[std]; return found })
	for _, r := range all {
		for _, name := range r.uses.Std {
			sends = sends || name.Std == "http.send"
		}
	}
	// A request that is built in one place may be sent from another.
	each(func(std string) bool { return sends && isBuilder(std) })
}

// dialers take a URL, or a request, first. Each has its method, if that is fixed.
var dialers = map[string]route.Method{
	"net.get": "GET", "http.get": "GET", "net.dial_ws": "GET", "net.dial_ws_actor": "GET",
	"net.post": "POST", "http.post": "POST", "http.stream_lines": "POST",
	"http.send": "", "redis.connect": "", "sql.open": "",
}

// target adds to requests the record that it reads. A builder's is read only if it is new.
func (c *constants) target(call *syntax.Call, requests map[*syntax.Record]bool) (target, bool) {
	std := stdOf(call)
	if std != "http.send" && !isBuilder(std) {
		return parseTarget(c.text(call.Args[0]), dialers[std])
	}
	record := c.request(call.Args[0])
	if record == nil || isBuilder(std) && requests[record] {
		return target{}, false
	}
	requests[record] = true
	var method route.Method
	if written := c.field(record, "method"); written.whole {
		method, _ = route.ParseMethod(written.text) // what is no method is sent nowhere
	}
	return parseTarget(c.field(record, "url"), method)
}

var defaultPorts = map[string]string{
	"http": "80", "ws": "80", "https": "443", "wss": "443", "redis": "6379", "rediss": "6379", "postgres": "5432", "postgresql": "5432",
}

// parseTarget is false unless link fixes a host and a port. "https://a.test" does not if more may follow.
func parseTarget(link known, method route.Method) (t target, fixed bool) {
	scheme, rest, _ := strings.Cut(link.text, "://")
	port := defaultPorts[strings.ToLower(scheme)]
	end := strings.IndexAny(rest, "/?#")
	if end < 0 && link.whole {
		end = len(rest)
	}
	if port == "" || end <= 0 {
		return t, false
	}
	t = target{web: port == "80" || port == "443", method: method, path: parsePath(known{rest[end:], link.whole}), size: len(link.text)}
	u, err := url.Parse("//" + rest[:end])
	if err != nil {
		return t, true
	}
	number, err := strconv.ParseUint(cmp.Or(u.Port(), port), 10, 16)
	if to, valid := parseHost(u.Hostname()); valid && err == nil {
		t.to = to
		t.to.Port = uint16(number)
	}
	return t, true
}

// parseHost takes an international name as a client would send it.
func parseHost(host string) (to egress.Destination, valid bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return egress.Destination{Addr: addr.Unmap()}, addr.Zone() == ""
	}
	if to.Name, valid = egress.CleanName(host); !valid {
		if ascii, err := idna.Lookup.ToASCII(host); err == nil {
			to.Name, valid = egress.CleanName(ascii)
		}
	}
	return to, valid
}

// parsePath gives a whole path as a client would send it, and the start of one up to its first escape.
func parsePath(rest known) known {
	if end := strings.IndexAny(rest.text, "?#"); end >= 0 {
		rest = known{rest.text[:end], true}
	}
	if u, err := url.Parse("//host" + rest.text); err == nil && rest.whole {
		return known{cmp.Or(u.EscapedPath(), "/"), true}
	}
	start, _, _ := strings.Cut(rest.text, "%")
	return known{text: start}
}

// ownLoopback reports whether to is in the box itself, so that no gateway sees a connection to it.
func ownLoopback(to egress.Destination) bool {
	return to.Name == "localhost" || to.Addr.IsLoopback() || to.Addr.IsUnspecified()
}
