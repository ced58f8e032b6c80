package trust_test

import (
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func TestASignatureHoldsOnlyForItsServiceContextAndBody(t *testing.T) {
	ring, body := runtest.Keyring(), []byte("body")
	sig := runtest.Signer(trust.Checker).Sign("here", body)
	if err := ring.Verify(trust.Checker, sig, "here", body); err != nil {
		t.Fatal(err)
	}
	for name, err := range map[string]error{
		"another service": ring.Verify(trust.Resolver, sig, "here", body),
		"another context": ring.Verify(trust.Checker, sig, "there", body),
		"another body":    ring.Verify(trust.Checker, sig, "here", []byte("bodY")),
		"a foreign key":   ring.Verify(trust.Checker, trust.NewSigner(trust.Checker, [32]byte{1}).Sign("here", body), "here", body),
		"no signature":    ring.Verify(trust.Checker, "", "here", body),
		"respelled":       ring.Verify(trust.Checker, trust.Signature(strings.ToUpper(string(sig))), "here", body),
		"cut short":       ring.Verify(trust.Checker, sig[:len(sig)-2], "here", body),
	} {
		if err == nil {
			t.Errorf("%s verifies", name)
		}
	}
}
