package chain_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// fixture is the export of a real run in format version 1. It must verify for ever.
func fixture(t *testing.T) (lines []string) {
	t.Helper()
	log, err := os.ReadFile("testdata/v1.ndjson")
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(strings.Lines(string(log)))
}

func refuses(t *testing.T, what string, lines ...string) {
	t.Helper()
	_, err := chain.Verify(strings.NewReader(strings.Join(lines, "")))
	if err == nil || problem.From(err).Code != problem.PreconditionFailed {
		t.Fatalf("%s: got %v", what, err)
	}
}

func TestVersion1VerifiesHoweverItWasSaved(t *testing.T) {
	lines := fixture(t)
	text := strings.Join(lines, "")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, saved := range map[string]string{
		"as exported": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\ufeff" + text,
		"UTF-16": utf16, "no last newline": strings.TrimSpace(text), "blank lines": text + "\n\n",
	} {
		if head, err := chain.Verify(strings.NewReader(saved)); err != nil || head.Entries != uint64(len(lines)-1) {
			t.Errorf("%s: %d entries, %v", name, head.Entries, err)
		}
	}
}

func TestEveryByteIsCovered(t *testing.T) {
	var head chain.Head
	for n, text := range fixture(t) {
		line := []byte(strings.TrimSpace(text))
		for i := range line {
			edited := bytes.Clone(line)
			edited[i] ^= 1
			if _, _, err := head.Next(edited); err == nil {
				t.Fatalf("line %d verifies with byte %d changed", n+1, i)
			}
		}
		var err error
		if head, _, err = head.Next(line); err != nil {
			t.Fatal(err)
		}
	}
}

func TestEveryRearrangementIsRefused(t *testing.T) {
	lines := fixture(t)
	for i := range lines {
		refuses(t, "cut off", lines[:i]...)
		refuses(t, "dropped", slices.Concat(lines[:i], lines[i+1:])...)
		refuses(t, "repeated", slices.Concat(lines[:i+1], lines[i:])...)
		refuses(t, "a member added", slices.Concat(lines[:i], []string{`{"x":1,` + lines[i][1:]}, lines[i+1:])...)
		for j := range i {
			swapped := slices.Clone(lines)
			swapped[i], swapped[j] = swapped[j], swapped[i]
			refuses(t, "swapped", swapped...)
		}
	}
	refuses(t, "an empty array", "[]")
	refuses(t, "an endless line", strings.Repeat("x", 2<<20))
}

func TestRehashingAnEditDoesNotSaveTheSeal(t *testing.T) {
	lines := fixture(t)
	var original, forged chain.Head
	for i, text := range lines[:len(lines)-1] {
		var data event.Data
		original, data, _ = original.Next([]byte(strings.TrimSpace(text)))
		entry := data.(event.Entry)
		entry.Reason, forged.Key = "edited", entry.Key
		entry, _ = forged.Link(entry)
		line, _ := event.Marshal(entry)
		forged, _, _ = forged.Next(line)
		lines[i] = string(line) + "\n"
	}
	refuses(t, "the old seal", lines...)
	seal := len(lines) - 1
	lines[seal] = strings.Replace(lines[seal], original.Hash.String(), forged.Hash.String(), 1)
	refuses(t, "the old signature on the new head", lines...)
}

func TestARunWithNoOutcomeCannotBeSealed(t *testing.T) {
	first := fixture(t)[0]
	head, _, _ := chain.Head{}.Next([]byte(strings.TrimSpace(first)))
	seal, _ := event.Marshal(head.Seal(runtest.Signer(trust.Auditor)))
	refuses(t, "an early seal", first, string(seal))
}
