package helper

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

func TestParseCall(t *testing.T) {
	for line, want := range map[string]string{
		"send":              "send  {}",
		"send -":            "send  stdin",
		"--key k send [1]":  "send k [1]",
		"send --key=a=b {}": "send a=b {}",

		"":                        "bad_usage",
		"send {} {}":              "bad_usage",
		"send --key":              "bad_usage",
		"--key= send":             "bad_usage",
		"--key a --key b send":    "bad_usage",
		"--kee a send":            "bad_usage",
		strings.Repeat("x", 1000): "call_too_large",
	} {
		call, err := parseCall(strings.Fields(line), strings.NewReader("stdin"))
		got := fmt.Sprintf("%s %s %s", call.Command, call.Key, call.Arguments)
		if err != nil {
			got = string(problem.From(err).Reason)
		}
		if got != want {
			t.Errorf("%.40q: got %.40q, want %q", line, got, want)
		}
	}
}
