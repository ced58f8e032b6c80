package lines

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a flag on the command line overrides it
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

var anyText = rapid.Custom(func(t *rapid.T) []byte {
	words := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "\n", "c\n", "d\n", "@@ e\n", "-", "f\n", "g\n"}), 0, 30)
	return []byte(strings.Join(words.Draw(t, "words"), ""))
})

func TestOneSidedMergeGivesThatSide(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base, side := anyText.Draw(t, "base"), anyText.Draw(t, "side")
		for _, pair := range [][2][]byte{{base, side}, {side, base}, {side, side}} {
			if got, ok := Merge(base, pair[0], pair[1]); !ok || !bytes.Equal(got, side) {
				t.Fatalf("got %q, %v", got, ok)
			}
		}
	})
}

func TestEditsMergeOnlyWhenApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var base []string
		for i := range 20 {
			base = append(base, fmt.Sprintln(i))
		}
		i, j := rapid.IntRange(0, 19).Draw(t, "i"), rapid.IntRange(0, 19).Draw(t, "j")
		ours, theirs, both := slices.Clone(base), slices.Clone(base), slices.Clone(base)
		ours[i] = rapid.SampledFrom([]string{"", "x\n", "x\ny\n"}).Draw(t, "ours")
		theirs[j] = "z\n"
		both[i], both[j] = ours[i], theirs[j]
		text := func(lines []string) []byte { return []byte(strings.Join(lines, "")) }
		got, ok := Merge(text(base), text(ours), text(theirs))
		if apart := max(i-j, j-i) > 1; ok != apart || ok && !bytes.Equal(got, text(both)) {
			t.Fatalf("got %q, %v", got, ok)
		}
	})
}

// A diff that looks for the shortest script would not finish this.
func TestAdversarialTexts(t *testing.T) {
	var a, b []byte
	for i := range 100_000 {
		a = fmt.Appendf(a, "%d\n%d\n", i, i%2)
		b = fmt.Appendf(b, "%d\n%d\n", 100_000-i, i%3)
	}
	if got, ok := combine(a, edits(a, b), nil); !ok || !bytes.Equal(got, b) {
		t.Error("the edits do not lead from one text to the other")
	}
}
