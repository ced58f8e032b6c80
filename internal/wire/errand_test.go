package wire

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The guest links neither package, so these are stated twice.
func TestErrandsAgreeWithTheSchemas(t *testing.T) {
	if MaxManifest != manifest.MaxSize || MaxProgram != event.MaxRequestSize || MaxHandles < manifest.MaxTools || MaxHandle < manifest.MaxToolNameSize {
		t.Error("an errand's limits are not those of a manifest and a request")
	}
	if name := "Read-pdf_2"; HandleVariable(name) != manifest.ToolName(name).Variable() {
		t.Errorf("the guest looks for %s", HandleVariable(name))
	}
}

func TestAChunkVector(t *testing.T) {
	var sent bytes.Buffer
	err := WriteJSONChunk(&sent, Ask, Errand{Tool: &ToolCall{Name: "t", Handle: "\xff"}})
	if want := "a\x00\x00\x00\x28" + `{"tool":{"name":"dA==","handle":"/w=="}}`; err != nil || sent.String() != want {
		t.Errorf("sent %q, %v", &sent, err)
	}
}

func TestTheLargestErrandFitsItsChunkAndALargerIsRefused(t *testing.T) {
	long := Raw(strings.Repeat("n", MaxHandle))
	// Words of one byte grow the most when they are encoded.
	largest := Spawn{
		Manifest: make([]byte, MaxManifest), Argv: slices.Repeat([]Raw{"x"}, MaxProgram/4), Workspace: true,
		Tools: slices.Repeat([]ToolCall{{long, long}}, MaxHandles),
	}
	var lane bytes.Buffer
	if err := WriteJSONChunk(&lane, Ask, Errand{Spawn: &largest}); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadErrand(&lane); err != nil || got.Check() != nil || !reflect.DeepEqual(*got.Spawn, largest) {
		t.Fatalf("the largest errand did not arrive: %v, %v", err, got.Check())
	}
	for name, grow := range map[string]func(*Spawn){
		"manifest":  func(s *Spawn) { s.Manifest = make([]byte, MaxManifest+1) },
		"variables": func(s *Spawn) { s.Env = []Raw{""} },
		"Lex":       func(s *Spawn) { s.Lex = &lexicon.Invocation{Args: []json.RawMessage{[]byte("1")}} },
		"tools":     func(s *Spawn) { s.Tools = make([]ToolCall, MaxHandles+1) },
		"handle":    func(s *Spawn) { s.Tools = []ToolCall{{Handle: long + "n"}} },
	} {
		larger := largest
		grow(&larger)
		if err := (Errand{Spawn: &larger}).Check(); !problem.Is(err, "errand_too_large") || problem.From(err).Hint == "" {
			t.Errorf("%s: %v", name, err)
		}
	}
}
