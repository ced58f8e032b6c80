package hostbox

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// A Lex program in a machine with no image has no other way to trust a public server.
func TestARootWithNoFilesTrustsWhatTheHostDoes(t *testing.T) {
	own, err := os.ReadFile(systemBundles[0])
	if err != nil {
		t.Skip(err)
	}
	const run = "the run's own"
	bundles, err := Bundles(box.Spec{Trust: []byte(run)}, "")
	if err != nil {
		t.Fatal(err)
	}
	if got := bundles[0]; !bytes.Contains(got.Text, own) || !bytes.HasSuffix(got.Text, []byte(run)) || !slices.Equal(got.Paths, []string{ownBundle, systemBundles[0]}) {
		t.Errorf("%d bytes go to %q", len(got.Text), got.Paths)
	}
}
