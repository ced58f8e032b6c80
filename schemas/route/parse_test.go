package route_test

import (
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

func TestParseRule(t *testing.T) {
	for text, want := range map[string][2]string{
		"a.test":                                   {"a.test", "a.test"},
		" get, Head  a.test:8443/v1/*/x/** ":       {"GET,HEAD a.test:8443/v1/*/x/**", "a.test:8443"},
		"POST a.test/send=$0.010":                  {"POST a.test/send=0.01", "a.test"},
		"a.test/k=v=0 IrreversibleBounded":         {"a.test/k=v=0 irreversible-bounded", "a.test"},
		"DELETE *.test irreversible-consequential": {"DELETE *.test irreversible-consequential", "*.test"},
		"10.0.0.0/8:80/x":                          {"10.0.0.0/8:80/x", "10.0.0.0/8:80"},
		"10.0.0.1/8/x":                             {"10.0.0.1/8/x", "10.0.0.1"},
		"[fd00::/8]:80/":                           {"[fd00::/8]:80/", "[fd00::/8]:80"},
	} {
		if rule, err := route.ParseRule(text); err != nil || rule.String() != want[0] || rule.Host.String() != want[1] {
			t.Errorf("%q gave %q on %q, %v", text, rule, rule.Host, err)
		}
	}
	for text, want := range map[string]string{
		"":                   "is not a rule",
		"https://a.test/x":   "is not a rule",
		"GET POST a.test":    "is not a rule",
		"GET":                "does not end in a host",
		"a.test GET":         "does not end in a host",
		"* a.test":           "is not an HTTP method",
		"GET a.test bounded": "is not a reversibility class",
		"GET /x":             "names no host",
		"a.test/x?y=1":       "no query",
		"a.test/x=free":      "is not a sum of money",
		"a.test/a%2fb":       "servers differ",
		"a.test/a/../b":      ". or ..",
		"a.test/*.git":       "whole segment",
		"a.test/**/b":        "last segment",
		"a.test/\u200b":      "cannot be seen",
	} {
		if _, err := route.ParseRule(text); err == nil || !strings.Contains(err.Error(), want) || problem.From(err).Hint == "" {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
