package position

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func TestOnlyAWholePositionOfTheSameScopeIsTaken(t *testing.T) {
	fixture, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	scope := Scope{Log: trust.PublicKey(bytes.Repeat([]byte{0xab}, 32)), Reader: "reader siem, for tenant *", Filter: "denied"}
	edited := func(from, to string) string { return strings.Replace(string(fixture), from, to, 1) }
	for text, want := range map[string]problem.Reason{
		string(fixture):                      "",
		"":                                   Unusable,
		"{}":                                 Unusable,
		string(fixture[:len(fixture)-20]):    Unusable,
		edited(`"version":1`, `"version":2`): Unusable,
		edited("sha256", "other"):            Unusable,
		edited("abab", "cdcd"):               Foreign,
		edited("siem", "other"):              Foreign,
		edited("denied", ""):                 Foreign,
	} {
		path := t.TempDir() + "/position"
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		file, place, err := Open(path, scope)
		switch {
		case want == "" && err == nil && place == Place{42, digest.Of(nil)}:
			err = file.Save(place)
			file.Close()
		case problem.Is(err, want):
			err = nil
		default:
			t.Errorf("%q gave %v, %v", text, place, err)
		}
		if now, _ := os.ReadFile(path); err != nil || string(now) != text {
			t.Errorf("%q became %q: %v", text, now, err)
		}
	}
}
