package std

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

//go:embed testdata/helpers.lex
var helpers string

// checked joins the helpers, more declarations, and a main that gives an expression as JSON.
func checked(t testing.TB, expression string, more ...string) (*check.Program, *syntax.Func) {
	t.Helper()
	var source strings.Builder
	for module := range strings.FieldsSeq(modules + " crypto datetime net") {
		fmt.Fprintf(&source, "import \"std.%s\" as %[1]s\n", module)
	}
	source.WriteString(helpers + strings.Join(more, "\n"))
	fmt.Fprintf(&source, "\nfn main() -> [%s] Str { json.stringify({\n%s\n}) }", effects, expression)
	file, err := syntax.Parse(&syntax.Source{Name: "case.lex", Text: source.String()})
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	p, errs := check.Check([]*syntax.File{file})
	if errs != nil {
		t.Fatalf("%s: %v", expression, errs)
	}
	return p, file.Funcs[len(file.Funcs)-1]
}

const (
	// modules are those that are whole.
	modules = "bytes decimal deque duration env float flow fs http int io iter json list log map math option process " +
		"rand random regex result set str stream test time tuple"
	effects = "env, fs_walk, fs_write, io, log, net, proc, random, stream, time"
)

func testdata(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// run gives an expression's JSON, or else "fails: " and its runtime error.
func run(t testing.TB, library eval.Library, limits eval.Limits, expression string, more ...string) string {
	t.Helper()
	p, main := checked(t, expression, more...)
	got, err := eval.New(p, library, limits).Call(main, nil)
	if err == nil {
		return string(got.(value.Str))
	}
	if err.Rule == eval.RuleInternal {
		t.Errorf("%s: %v", expression, err)
	}
	return "fails: " + err.Message
}

func agree(t *testing.T, expression, got, want string) {
	t.Helper()
	part, fails := strings.CutPrefix(want, "fails: ")
	if got != want && (!fails || !strings.HasPrefix(got, "fails: ") || !strings.Contains(got, part)) {
		t.Errorf("%s\n got: %.2000s\nwant: %s", expression, got, want)
	}
}

func TestCases(t *testing.T) {
	used := map[string]bool{}
	library := func(std string) eval.Builtin {
		used[std] = true
		return Pure(std)
	}
	lines := strings.Split(testdata(t, "pure.txt")+testdata(t, "differences.txt"), "\n")
	for i, line := range lines {
		if want, found := strings.CutPrefix(line, "  => "); found {
			agree(t, lines[i-1], run(t, library, eval.Limits{}, lines[i-1]), want)
			// The limits of an example change no result.
			agree(t, lines[i-1], run(t, library, eval.Limits{Steps: 10_000_000}, lines[i-1]), pick(strings.Contains(want, "GiB"), "fails: steps", want))
		}
	}
	for _, s := range check.Library() {
		if Pure(s.Name) != nil && !used[s.Name] {
			t.Errorf("no case calls %s", s.Name)
		}
	}
}

func TestTheLibraryFitsItsSignatures(t *testing.T) {
	const lacking = "crypto.argon2id crypto.ed25519_is_valid_point crypto.p256_ crypto.secp256k1_ datetime.to_components net.de net.di net.serve"
	w, count := &World{}, 0
	for _, s := range check.Library() {
		module, _, _ := strings.Cut(s.Name, ".")
		want := slices.Contains(strings.Fields(modules+" crypto datetime net"), module) && s.Name != "datetime.format" && s.Name != "datetime.parse" &&
			!slices.ContainsFunc(strings.Fields(lacking), func(start string) bool { return strings.HasPrefix(s.Name, start) })
		if Has(s.Name) != want || (w.Library(s.Name) != nil) != want {
			t.Errorf("Has(%s) = %t, want %t from it and from Library", s.Name, Has(s.Name), want)
		}
		if !want {
			continue
		}
		if count++; w.find(s.Name).arity != s.Arity {
			t.Errorf("%s takes %d arguments, want %d", s.Name, w.find(s.Name).arity, s.Arity)
		}
		if pure := len(s.Effects) == 0 && s.Name != "flow.retry_with_backoff"; (Pure(s.Name) != nil) != pure {
			t.Errorf("%s is pure: %t, and Pure disagrees", s.Name, pure)
		}
	}
	page, err := os.ReadFile("../../../docs/lex-library.md")
	if claim := fmt.Sprintf("%d of the %d functions", count, len(check.Library())); err != nil || !strings.Contains(string(page), claim) {
		t.Errorf("the docs do not say %q (%v)", claim, err)
	}
	for _, name := range []string{"", "str", "str.", "str.len.x", "nothing.len"} {
		if Has(name) || Pure(name) != nil || w.Library(name) != nil {
			t.Errorf("there is a function %q", name)
		}
	}
}
