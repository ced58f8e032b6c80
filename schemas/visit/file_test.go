package visit

import (
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

func TestLocal(t *testing.T) {
	for name, want := range map[string]string{
		"": ".", ".": ".", "/workspace": ".", "/workspace/": ".", "a//b/": "a/b", "/workspace/a/../b": "b", "..a": "..a", `a\b`: `a\b`,
	} {
		if got, err := Local(name); got != want || err != nil {
			t.Errorf("%q is %q, %v", name, got, err)
		}
	}
	for name, want := range map[string]problem.Reason{
		"..": Outside, "a/../../b": Outside, "/": Outside, "/etc/passwd": Outside, "/workspace/..": Outside, "/workspace2/a": Outside,
		"a\x00": BadOrder, "\xff": BadOrder, strings.Repeat("a", MaxPath+1): BadOrder,
	} {
		if got, err := Local(name); !problem.Is(err, want) {
			t.Errorf("%.40q is %q, %v", name, got, err)
		}
	}
}
