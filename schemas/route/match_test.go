package route_test

import (
	"testing"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/route"
)

func TestPlainPaths(t *testing.T) {
	for _, path := range []string{"/", "/a/b", "/@scope%2fname", "/a..b/.git/...", "//a", "/100%25", "/a;v=1"} {
		if !route.Plain(path) {
			t.Errorf("%q is refused", path)
		}
	}
	for _, path := range []string{
		"", "*", "a", "/a/..", "/a/./b", "/a/%2e%2E/b", "/a/.%2e%2fb", "/a%2f..%2fb", "/a/%252e%252e/b", "/a/%25%32%65%25%32%65/b",
		`/a\..\b`, "/a/%5c../b", "/a/..;/b", "/a/..%20/b", "/a/..%3fb", "/a%00", "/a%0d%0a", "/a%zz", "/a#b", "/%2525252525252e",
	} {
		if route.Plain(path) {
			t.Errorf("%q passes", path)
		}
	}
}

func TestWhatRulesSayOfARequest(t *testing.T) {
	scope := func(path route.Pattern, methods ...route.Method) route.Scope {
		return route.Scope{Host: egress.MustParse("a.test"), Path: path, Methods: methods}
	}
	rules := route.Rules{
		{Scope: scope("/pub/**", "GET")},
		{Scope: scope("/@scope/*", "GET")},
		{Scope: scope("/repos/**", "POST")},
		{Scope: scope("/repos/*/delete"), Class: route.IrreversibleConsequential},
		{Scope: scope("/wipe", "HEAD")},
		{Scope: scope("/wipe", "GET"), Class: route.IrreversibleConsequential},
		{Scope: scope("/repos/*/mail", "POST"), Class: route.IrreversibleBounded, Price: new(money.Cent)},
		{Scope: scope("/repos/*/count", "POST"), Price: new(money.Amount(0))},
	}
	const refused, consequential = "refused", "irreversible-consequential"
	for _, c := range []struct {
		method     route.Method
		path, want string
	}{
		{"GET", "/pub", "reversible-cheap"},
		{"GET", "/pub/a/b", "reversible-cheap"},
		{"PUT", "/pub/a", refused},
		{"GET", "/public", refused},
		{"GET", "/PUB/a", refused},
		{"GET", "/@scope%2fname", "reversible-cheap"},
		{"GET", "/@scope/", refused},
		{"GET", "/@scope/a%2fb", refused},
		{"HEAD", "/wipe", consequential},
		{"POST", "/repos/a/delete", consequential},
		{"POST", "/repos/a/DELETE/", consequential},
		{"POST", "/repos/a//%64elete;x", consequential},
		{"POST", "/repos/a/%2564elete", consequential},
		{"POST", "/repos/a%2fb/delete", consequential},
		{"POST", "/repos/a%2fdelete", consequential},
		{"POST", "/repos/a/mail", "irreversible-bounded $0.01"},
		{"POST", "/repos/a/Mail", refused},
		{"POST", "/repos/a/count", "reversible-cheap $0.00"},
		{"POST", "/repos/a/count;x", "reversible-cheap"},
	} {
		verdict := rules.Judge(route.Request{To: egress.Destination{Name: "a.test", Port: 443}, Method: c.method, Path: c.path})
		got := verdict.Class.String()
		if verdict.Price != nil {
			got += " " + verdict.Price.String()
		}
		if !verdict.Allowed {
			got = refused
		}
		if got != c.want {
			t.Errorf("%s %s is %s, not %s", c.method, c.path, got, c.want)
		}
	}
	if !rules.Judge(route.Request{To: egress.Destination{Name: "b.test", Port: 443}, Method: "PUT", Path: "/"}).Allowed {
		t.Error("rules bind a host that they do not name")
	}
}
