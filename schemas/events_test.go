package schemas_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"path"
	"reflect"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/route"
)

var key = event.Key{Tenant: "local", Run: "r1"}

func examples() []event.Data {
	sum, box := digest.Of([]byte("x")), event.Box{Attempt: 1, Holder: runtest.Holder}
	step, files, offer := event.Step{Box: box, Number: 1}, event.Files{Workspace: sum}, runtest.Offer(1)
	stored := event.Stored{Subject: key.RequestSubject(), Sequence: 1, Bytes: 2, SHA256: sum}
	return []event.Data{
		event.RunRequested{
			Manifest: manifest.Sample(), Program: event.Program{Argv: []string{"a", "<b>"}, Env: []string{"K=V"}},
			Workspace: event.Workspace{Files: files, Origin: "/src", From: "r0", Bases: []digest.Digest{{}}}, Stdin: event.StdinStream,
		},
		event.RunStop{Force: true},
		event.ToolRevoke{Tool: "pdf"},
		event.RunAdmitted{Attempt: 1, Request: sum, ManifestID: sum, Effective: manifest.Inherit(manifest.Default(), manifest.Unrestricted()), Check: event.CheckNone},
		event.RunRefused{Attempt: 1, Request: sum, Problem: runtest.Why},
		event.RunQueued{Attempt: 1, Why: "busy"},
		event.RunPlaced{Attempt: 1, Request: sum, Holder: runtest.Holder, Rung: manifest.RungNamespace},
		event.BoxStarting{Box: box, Request: sum, Rung: manifest.RungNamespace, Limits: offer.Limits(offer.Rungs[1], manifest.Resources{CPUs: 1500}), Files: files},
		event.EffectAllowed{Step: step, Effect: event.Effect{Kind: event.EffectCheckpoint}},
		event.EffectDenied{Step: step, Effect: event.Effect{Kind: event.EffectStart}, Problem: runtest.Why},
		event.BudgetCharged{Step: step, Cost: event.Usage{Commands: 1}},
		event.CheckpointSaved{Step: step, Files: files, Trigger: event.TriggerEnd},
		event.ChildRecalled{Step: step, Child: "r2", Problem: runtest.Why},
		event.BoxExited{Box: box, Cause: event.CauseExited, ExitCode: new(0)},
		event.BoxDied{Box: box, Problem: runtest.Why},
		event.BoxLost{Box: box, Problem: runtest.Why},
		event.RunReprovisioning{Attempt: 1, Files: files},
		event.RunEnded{Attempt: 1, Outcome: event.Failed, ExitCode: new(3)},
		event.Entry{Version: 1, Key: key, Time: runtest.Now, Message: stored, Verdict: event.Void, Event: json.RawMessage(`{}`), Hash: sum},
		event.Seal{Version: 1, Key: key, Entries: 1, Head: sum, Signature: "k s"},
		event.SealProved{Inclusion: event.Inclusion{Index: 1, Hashes: []digest.Digest{sum}, Checkpoint: "a\n"}},
		event.LogSigned{Inclusion: event.Inclusion{Hashes: []digest.Digest{}, Checkpoint: "a\n"}, Leaf: sum, Sequence: 1},
		event.MessageIgnored{Stream: event.RunsStream, Time: runtest.Now, Message: stored, Reason: "junk"},
		event.MarkReached{Sequence: 7, Time: runtest.Now, Open: []event.RunID{"r1"}},
		event.RosterChanged{Serial: 1, Tenant: &event.TenantTerms{Name: "acme", Ceiling: manifest.Unrestricted(), MaxRuns: 2}},
	}
}

// lexExamples are the other forms of some kinds.
func lexExamples() []event.Data {
	sum, place := digest.Of([]byte("x")), lexicon.Place{File: "Main.lex", Line: 1, Column: 2}
	program := lexicon.Invocation{
		Main: "Main.lex", Files: map[string]string{"Main.lex": "<a>", "../p/b.lex": ""}, Links: []lexicon.Link{{File: "Main.lex", Import: "p/b", Target: "../p/b.lex"}},
		Function: "f", Args: []json.RawMessage{[]byte(`null`), []byte(`6.0`), []byte(`{"$variant":"A","args":[]}`)}, Argv: []string{"-v"},
	}
	entry, _ := egress.Parse("a.test:8443")
	fix := lexicon.Fields{Grant: lexicon.Levels{Network: grant.NetworkAllowlist}, Egress: []egress.Entry{entry}, HTTP: []route.Scope{{Host: entry, Methods: []route.Method{"GET"}, Path: "/a"}}}
	return []event.Data{
		event.RunRequested{Manifest: manifest.Sample(), Program: event.Program{Lex: &program}},
		event.RunAdmitted{Attempt: 1, Effective: manifest.Default(), Check: event.CheckLex, Effects: []string{"net"}, Hosts: []string{"a.test"}},
		event.RunRefused{Attempt: 1, Request: sum, Problem: runtest.Why, FindingsOmitted: 1, Findings: []lexicon.Finding{
			{Rule: lexicon.RuleGrant, Place: place, Path: []lexicon.Frame{{Function: "f", Place: place}}, Fix: fix.Change()},
		}},
	}
}

func compile(t *testing.T, kind event.Type) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	names, _ := fs.Glob(schemas.JSON, "json/*")
	for _, name := range names {
		text, _ := schemas.JSON.ReadFile(name)
		doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err != nil || compiler.AddResource("file:///"+path.Base(name), doc) != nil {
			t.Fatalf("%s does not load: %v", name, err)
		}
	}
	schema, err := compiler.Compile("file:///" + string(kind) + ".schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestEveryEventFitsItsSchemaAndRoundTrips(t *testing.T) {
	if len(examples()) != len(event.Kinds()) {
		t.Fatalf("%d examples for %d kinds", len(examples()), len(event.Kinds()))
	}
	for _, data := range append(examples(), lexExamples()...) {
		t.Run(string(event.TypeOf(data)), func(t *testing.T) {
			body, err := event.Encode(key, runtest.Writer(data), runtest.Now, data)
			if err != nil {
				t.Fatal(err)
			}
			validate := func(body []byte) error {
				doc, _ := jsonschema.UnmarshalJSON(bytes.NewReader(body))
				return compile(t, event.TypeOf(data)).Validate(doc)
			}
			if err := validate(body); err != nil {
				t.Errorf("%v\n%s", err, body)
			}
			if validate(bytes.Replace(body, []byte(`"data":{`), []byte(`"data":7,"x":{`), 1)) == nil {
				t.Error("the schema takes a number for the data")
			}
			back, err := event.Decode(key, runtest.Writer(data), body)
			if err != nil || !reflect.DeepEqual(back.Data, data) {
				t.Errorf("decoded %+v, %v; want %+v", back.Data, err, data)
			}
		})
	}
}
