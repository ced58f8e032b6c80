package lexaudit

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(name string) (text string, entries []string) {
	data := must(os.ReadFile("testdata/" + name))
	var all []json.RawMessage
	must(0, json.Unmarshal(data, &all))
	for _, raw := range all {
		entries = append(entries, string(raw))
	}
	return string(data), entries
}

// Both logs were written by lex-os's own code. The second has every kind of event, and every escape.
func TestALogVerifiesHoweverItWasSaved(t *testing.T) {
	for _, name := range []string{"capsule.json", "kinds.json"} {
		text, entries := load(name)
		var generic []map[string]any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		must(0, decoder.Decode(&generic))
		want := fmt.Sprint(len(entries), " ", generic[len(generic)-1]["hash"])
		for form, saved := range map[string]string{
			"as written":           text,
			"CRLF and a BOM":       "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
			"UTF-16":               must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
			"one after another":    "\n" + strings.Join(entries, "\n\n"),
			"sorted, more escapes": string(must(json.Marshal(generic))),
		} {
			log := bufio.NewReader(strings.NewReader(saved))
			known := Recognise(log)
			if got, err := Verify(log); !known || err != nil || fmt.Sprint(got.Entries, " ", got.Head) != want {
				t.Errorf("%s, %s: %v, %+v, %v", name, form, known, got, err)
			}
		}
	}
	if Recognise(bufio.NewReader(strings.NewReader(`{"v":1,"tenant":"local","seq":0}`))) {
		t.Error("an export of Bailey's was taken for lex-os's")
	}
}

func TestEveryChangeIsCaught(t *testing.T) {
	text, entries := load("capsule.json")
	_, other := load("kinds.json")
	changed := map[string]string{
		"reordered":       entries[1] + entries[0],
		"first dropped":   entries[1],
		"repeated":        entries[0] + entries[0],
		"spliced":         entries[0] + other[1],
		"middle dropped":  strings.Join(slices.Delete(other, 3, 4), ""),
		"cut in an entry": text[:len(text)/2],
		"never closed":    "[" + entries[0],
		"two logs":        text + text,
		"a stray bracket": entries[0] + "]" + entries[1],
		"an extra member": strings.Replace(text, `"seq": 0,`, `"seq": 0, "note": "approved",`, 1),
		"an extra field":  strings.Replace(text, `"signer":`, `"note": "approved", "signer":`, 1),
		"a field twice":   strings.Replace(text, `"signer":`, `"signer": "me", "signer":`, 1),
		"no number":       strings.Replace(text, `"seq": 0,`, ``, 1),
	}
	for i := range text {
		if text[i] > ' ' {
			changed[fmt.Sprint("byte ", i)] = text[:i] + string(text[i]^1) + text[i+1:]
		}
	}
	for how, log := range changed {
		if _, err := Verify(strings.NewReader(log)); !problem.Is(err, chain.Broken) {
			t.Errorf("%s: %v", how, err)
		}
	}
	if _, err := Verify(strings.NewReader("[]")); !problem.Is(err, chain.Incomplete) {
		t.Errorf("an empty log: %v", err)
	}
	// This is what such a log cannot show.
	if got, err := Verify(strings.NewReader("[" + entries[0] + "]")); err != nil || got.Entries != 1 {
		t.Errorf("a cut tail: %+v, %v", got, err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("a", len(p))), nil }

func TestAnEndlessEntryIsRefused(t *testing.T) {
	_, err := Verify(io.MultiReader(strings.NewReader(`[{"hash": "`), endless{}))
	if !problem.Is(err, chain.Broken) || !strings.Contains(err.Error(), "over the limit") {
		t.Error(err)
	}
}
