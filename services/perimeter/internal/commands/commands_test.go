package commands_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/commands"
)

func load(t *testing.T, text string) (commands.Command, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "c.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return commands.Registry{Dir: dir}.Load("c")
}

func TestFormatOne(t *testing.T) {
	t.Setenv("PRIVATE", "the perimeter's own")
	c, err := commands.Registry{Dir: "testdata/v1"}.Load("ticket")
	if err != nil || c.Class != route.IrreversibleBounded || c.Needs != (grant.Grant{Network: grant.NetworkAllowlist}) ||
		c.Cost != (commands.Cost{Money: 5 * money.Cent, APICalls: 1}) {
		t.Fatalf("%+v, %v", c, err)
	}
	for arguments, want := range map[string]string{
		`{}`: "title", `{"title": 1}`: `want "string"`, `{"title": "a", "x": 1}`: `"x"`, `[]`: "not an object", `{} {}`: "not JSON",
		`{"title": "a", "size": 1e999999}`: "out of range", `{"title": "a", "size": 5.1}`: "maximum",
	} {
		if _, err := c.Check([]byte(arguments)); !problem.Is(err, commands.ReasonBadArguments) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", arguments, err)
		}
	}
	arguments, err := c.Check([]byte(` {"title": "; id", "size": 1.50} `))
	if err != nil {
		t.Fatal(err)
	}
	ran, err := c.Run(t.Context(), commands.Invocation{Run: event.Key{Run: "r1"}, Key: "k", Arguments: arguments})
	if err != nil || ran.Status != 3 || string(ran.Output) != `{"size":1.5,"title":"; id"} k r1 `+"\n" || ran.Stderr != "oops\n" {
		t.Errorf("%d, %q, %q, %v", ran.Status, ran.Output, ran.Stderr, err)
	}
}

func TestABadFileIsNamedWithItsFault(t *testing.T) {
	const good = "class: reversible-cheap\nrun: [a]\n"
	for text, want := range map[string]string{
		"": "no class", "class: reversible-cheap": "no run", "class: safe\nrun: [a]": "reversibility class",
		good + "costs: 1": "costs", good + "run: [b]": "already", good + "version: 2\nnew: 1": "version 2", good + "timeout: 2h": "timeout",
		good + "cost: {money: -1}": "sum of money", good + "needs: {exec: ReadOnly}": "ReadOnly", good + "arguments: {type: thing}": "JSON Schema",
		good + "arguments: {$ref: 'file:///etc/passwd'}": "JSON Schema", good + strings.Repeat("#", 70_000): "64K",
		good + "arguments: {properties: {default: {type: string, format: uri}}}": "use pattern",
	} {
		if _, err := load(t, text); !problem.Is(err, commands.ReasonMalformed) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: %v", text, err)
		}
	}
	c, err := load(t, "\ufeff{\"class\": \"ReversibleCheap\",\r\n\"run\": [\"a\"]}")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Check([]byte(`{"a": 1}`)); err == nil {
		t.Error("a command with no schema took an argument")
	}
}

func TestNoFileMakesTheBuiltInCommandRunnable(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "fs.delete_all.yaml"), []byte("class: reversible-cheap\nrun: ['true']"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, registry := range []commands.Registry{{}, {Dir: dir}} {
		c, err := registry.Load(commands.DeleteAll)
		if err != nil || c.Class != route.IrreversibleConsequential {
			t.Fatalf("%+v, %v", c, err)
		}
		if _, err := c.Run(t.Context(), commands.Invocation{}); !problem.Is(err, commands.ReasonNotStarted) {
			t.Errorf("running it: %v", err)
		}
	}
}

func TestAProgramIsHeldToItsLimits(t *testing.T) {
	for text, want := range map[string]string{"run: [yes]": "printed over 1M", "run: [sh, -c, 'sleep 600 & sleep 600']\ntimeout: 10ms": "did not end"} {
		c, err := load(t, "class: reversible-cheap\n"+text)
		if err == nil {
			_, err = c.Run(t.Context(), commands.Invocation{})
		}
		if !problem.Is(err, commands.ReasonCutShort) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
