package route_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/route"
)

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func anyRule(r *rand.Rand) route.Rule {
	return route.Rule{
		Scope: route.Scope{
			Host:    egress.MustParse(oneOf(r, "a.test", "a.test", "a.test:443", "*.test")),
			Methods: oneOf(r, nil, nil, []route.Method{"GET"}, []route.Method{"GET", "POST"}, []route.Method{"HEAD"}),
			Path:    oneOf[route.Pattern](r, "", "", "/", "/a", "/A", "/a/", "/*", "/a/*", "/a/**", "/a/b", "/*/b", "/b/**"),
		},
		Class: oneOf[route.Class](r, 0, 0, 1, 2),
		Price: oneOf(r, nil, nil, new(money.Amount(0)), new(money.Amount(1)), new(money.Amount(2))),
	}
}

// gain says what a request gets under inner that it does not under outer.
func gain(inner, outer route.Verdict, fixedPrices bool) string {
	passes := func(v route.Verdict) bool { return v.Allowed && v.Class != route.IrreversibleConsequential }
	switch {
	case !passes(inner):
		return ""
	case !passes(outer):
		return "passage"
	case inner.Class < outer.Class:
		return "a lower class"
	case outer.Price != nil && *outer.Price > 0 && (inner.Price == nil || *inner.Price < *outer.Price):
		return "a lower price"
	case fixedPrices && inner.Price != nil && outer.Price == nil:
		return "a price of its own"
	}
	return ""
}

func TestWhatDoesNotExceedGainsNoRequestInAnySpelling(t *testing.T) {
	var requests []route.Request
	for _, to := range []egress.Destination{{Name: "a.test", Port: 80}, {Name: "a.test", Port: 443}, {Name: "b.test", Port: 443}} {
		for _, path := range []string{"/", "/a", "/A", "/a/", "/b", "/a/b", "/a/c", "/c/b", "/a/b/c", "/a%2fb", "/a%5cb", "/a;%2fb", "/;/b", "/a/;", "/%61", "/a%252fb", "//a"} {
			for _, method := range []route.Method{"GET", "HEAD", "PUT"} {
				requests = append(requests, route.Request{To: to, Method: method, Path: path})
			}
		}
	}
	r, accepted := rand.New(rand.NewPCG(1, 1)), 0
	for range 4000 {
		outer := route.Rules{anyRule(r), anyRule(r), anyRule(r)}
		inner := append(slices.Clone(outer[r.IntN(4):]), anyRule(r), anyRule(r))
		inner = inner[:len(inner)-r.IntN(3)]
		reach := egress.Policy{Public: r.IntN(4) == 0, Entries: []egress.Entry{anyRule(r).Host}}
		fixedPrices := r.IntN(2) == 0
		if excess := outer.Exceeds(outer, reach, fixedPrices); excess != nil {
			t.Fatalf("%v exceeds itself: %+v", outer, excess)
		}
		if inner.Exceeds(outer, reach, fixedPrices) != nil {
			continue
		}
		accepted++
		for _, request := range requests {
			// A sample keeps this quick: Judge is most of its time.
			if r.IntN(8) > 0 || !reach.Allows(request.To) {
				continue
			}
			if what := gain(inner.Judge(request), outer.Judge(request), fixedPrices); what != "" {
				t.Fatalf("%q passes as within %q, but %v gains %s", inner, outer, request, what)
			}
		}
	}
	if accepted < 1000 {
		t.Errorf("only %d pairs were within each other", accepted)
	}
}
