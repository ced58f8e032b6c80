package lexicon_test

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

var sample = lexicon.Bundle{
	Main:  "main.lex",
	Files: map[string]string{"main.lex": `import "p/a" as a`, "../p/a.lex": "# not UTF-8: \xff\x00", "/empty.lex": ""},
	Links: map[lexicon.Import]string{{File: "main.lex", Path: "p/a"}: "../p/a.lex"},
}

func TestABundleSurvivesPacking(t *testing.T) {
	stored, err := os.ReadFile("testdata/bundle.v1")
	if err != nil {
		t.Fatal(err)
	}
	for _, packed := range []string{sample.Pack(), string(stored)} {
		if got, err := lexicon.Unpack(packed); err != nil || !reflect.DeepEqual(got, sample) {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func packed(plain string) string {
	var out bytes.Buffer
	w, _ := flate.NewWriter(&out, flate.BestSpeed)
	_, _ = w.Write([]byte(plain))
	_ = w.Close()
	return "lex1:" + base64.StdEncoding.EncodeToString(out.Bytes())
}

func TestBadBundlesAreRefused(t *testing.T) {
	one := func(name, text string) string {
		return lexicon.Bundle{Main: name, Files: map[string]string{name: text}}.Pack()
	}
	many := lexicon.Bundle{Main: "0", Files: map[string]string{}}
	for i := range lexicon.MaxFiles + 1 {
		many.Files[fmt.Sprint(i)] = ""
	}
	const file = "\x04file\x01m\x00"
	for _, good := range []string{packed("\x01m" + file), one("m", strings.Repeat(" ", lexicon.MaxBytes))} {
		if _, err := lexicon.Unpack(good); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct{ packed, says string }{
		"empty":          {"", "this version"},
		"later version":  {"lex2:AAAA", "this version"},
		"not base64":     {"lex1:!", "damaged"},
		"cut short":      {sample.Pack()[:45], "damaged"},
		"length too big": {packed("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), "damaged"},
		"repeated file":  {packed("\x01m" + file + file), "damaged"},
		"unknown entry":  {packed("\x01m" + file + "\x01x"), "damaged"},
		"no main":        {packed("\x01x" + file), "main file"},
		"loose link":     {packed("\x01m" + file + "\x04link\x01m\x01p\x01x"), "outside"},
		"unclean name":   {one("a/../b", ""), "cannot name"},
		"too much text":  {one("m", strings.Repeat(" ", lexicon.MaxBytes+1)), "8 MiB"},
		"bomb":           {packed(strings.Repeat("\x00", 2*lexicon.MaxBytes)), "8 MiB"},
		"too many files": {many.Pack(), "1001 files"},
	} {
		if _, err := lexicon.Unpack(c.packed); !problem.Is(err, lexicon.ReasonBadBundle) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v, want %q", name, err, c.says)
		}
	}
}

func TestTheCaretIsUnderItsColumn(t *testing.T) {
	long := strings.Repeat("a", 5000)
	for _, c := range []struct {
		before, shown string
		cells         int
	}{
		{"", "", 0},
		{"\t\tx", "        x", 9},
		{"日本e\u0301", "日本e\u0301", 5},
		{"\x1b[2J\u202e", `\x1b[2J\u202e`, 13},
		{"\xff", "\ufffd", 1},
		{long, "..." + long[:79], 82},
	} {
		f := lexicon.Finding{Message: "m\x1b", Place: lexicon.Place{File: "f\n", Line: 7, Column: len([]rune(c.before)) + 1}}
		f.Source, f.SourceOffset = lexicon.Excerpt(c.before+"@"+long, f.Column)
		lines := strings.Split(lexicon.Text([]lexicon.Finding{f}), "\n")
		if !strings.HasPrefix(lines[0], `f\n:7:`) || !strings.Contains(lines[0], `m\x1b`) || len(lines[1]) > 2*lexicon.MaxExcerpt ||
			!strings.HasPrefix(lines[1], "  7 | "+c.shown+"@") || lines[2] != "    | "+strings.Repeat(" ", c.cells)+"^" {
			t.Errorf("after %.20q:\n%s", c.before, strings.Join(lines, "\n"))
		}
	}
}

func TestFitKeepsWhatFits(t *testing.T) {
	findings := []lexicon.Finding{{Message: "one"}, {Message: "two"}}
	whole, err := json.Marshal(findings)
	if err != nil || len(lexicon.Fit(findings, len(whole))) != 2 || len(lexicon.Fit(findings, len(whole)-1)) != 1 {
		t.Errorf("%s, %v", whole, err)
	}
}
