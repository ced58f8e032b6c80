package member_test

import (
	"os"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func TestVersion1LoadsAndOthersAreRefused(t *testing.T) {
	c, err := member.Load("testdata/v1")
	if err != nil {
		t.Fatal(err)
	}
	if service, _ := c.Role.Service(); service != trust.Checker || c.Name != "1" || len(c.Servers) != 1 || len(c.Vault) != 32 || c.Operator == (trust.PublicKey{}) {
		t.Errorf("read %+v", c)
	}
	text, err := os.ReadFile("testdata/v1/member.json")
	if err != nil {
		t.Fatal(err)
	}
	for from, to := range map[string]string{`"version": 1`: `"version": 2`, "checker": "pilot", "{": "["} {
		dir := t.TempDir()
		if err := os.WriteFile(dir+"/member.json", []byte(strings.Replace(string(text), from, to, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := member.Load(dir); !problem.Is(err, "bad_credentials") {
			t.Errorf("with %s: %v", to, err)
		}
	}
}
