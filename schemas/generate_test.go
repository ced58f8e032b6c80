package schemas_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/bailey-runtime/bailey/schemas"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

var update = flag.Bool("update", false, "write the events' schemas from their Go types")

func schemaPath(kind event.Kind) string { return "json/" + string(kind.Type) + ".schema.json" }

func TestSchemasMatchTheGoTypes(t *testing.T) {
	reflector := &jsonschema.Reflector{Anonymous: true, DoNotReference: true, Mapper: special}
	if err := reflector.AddGoComments("github.com/bailey-runtime/bailey/schemas", ".", jsonschema.WithFullComment()); err != nil {
		t.Fatal(err)
	}
	for _, kind := range event.Kinds() {
		// A service may add a field in a later release. A request may not hold an unknown one.
		reflector.AllowAdditionalProperties = !event.IsRequest(kind.Zero)
		data := reflector.Reflect(kind.Zero)
		if program, found := data.Properties.Get("program"); found {
			program.OneOf = either("argv", "lex", "capsule")
			program.Properties.Value("lex").OneOf = either("files", "packed")
		}
		want, err := json.MarshalIndent(cloudEvent(kind, data), "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		want = append(want, '\n')
		if *update {
			if err := os.WriteFile(schemaPath(kind), want, 0o644); err != nil {
				t.Fatal(err)
			}
		} else if got, _ := schemas.JSON.ReadFile(schemaPath(kind)); !bytes.Equal(got, want) {
			t.Errorf("%s is out of date; run: go test ./schemas -run GoTypes -update", schemaPath(kind))
		}
	}
}

func cloudEvent(kind event.Kind, data *jsonschema.Schema) *jsonschema.Schema {
	schema := &jsonschema.Schema{
		Version: data.Version, ID: jsonschema.ID(string(kind.Type) + ".schema.json"), Title: string(kind.Type), Description: data.Description,
		Type: "object", Properties: jsonschema.NewProperties(), Required: []string{"specversion", "id", "source", "type"},
	}
	if len(data.Required) > 0 {
		schema.Required = append(schema.Required, "data")
	}
	data.Version, data.Description = "", ""
	filled := &jsonschema.Schema{Type: "string", MinLength: new(uint64(1))}
	schema.Properties.Set("specversion", &jsonschema.Schema{Const: "1.0"})
	schema.Properties.Set("id", filled)
	schema.Properties.Set("source", filled)
	schema.Properties.Set("type", &jsonschema.Schema{Const: kind.Type})
	schema.Properties.Set("time", &jsonschema.Schema{Type: "string", Format: "date-time"})
	schema.Properties.Set("traceparent", &jsonschema.Schema{Type: "string", Description: "W3C Trace Context. A run's events share its request's trace id."})
	schema.Properties.Set("data", data)
	return schema
}

func either(names ...string) (choices []*jsonschema.Schema) {
	for _, name := range names {
		choices = append(choices, &jsonschema.Schema{Required: []string{name}})
	}
	return choices
}

func oneOf[T ~string](values ...T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, value)
	}
	return schema
}

// special describes the types whose JSON is not what their Go shape suggests.
// Causes, kinds and the like are left open, because later releases add to them.
func special(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[digest.Digest](), reflect.TypeFor[trust.PublicKey]():
		return &jsonschema.Schema{Type: "string", Pattern: "^[0-9a-f]{64}$"}
	case reflect.TypeFor[manifest.Manifest]():
		return &jsonschema.Schema{Ref: "manifest.schema.json"}
	case reflect.TypeFor[manifest.Resources]():
		return &jsonschema.Schema{Ref: "manifest.schema.json#/properties/resources"}
	case reflect.TypeFor[lexicon.Fields]():
		return &jsonschema.Schema{Type: "object", Description: "Members of a manifest: levels to set, and entries to add to its lists."}
	case reflect.TypeFor[[]json.RawMessage]():
		return &jsonschema.Schema{Type: "array"}
	case reflect.TypeFor[json.RawMessage]():
		return &jsonschema.Schema{Type: "object"}
	case reflect.TypeFor[event.Attempt]():
		return &jsonschema.Schema{Type: "integer", Minimum: "1"}
	case reflect.TypeFor[event.Outcome]():
		return oneOf(event.GoalMet, event.Failed, event.BudgetExhausted, event.Stopped, event.MaxReprovisionsExceeded)
	case reflect.TypeFor[event.Verdict]():
		return oneOf(event.Accepted, event.Void, event.Rejected)
	case reflect.TypeFor[route.Class]():
		return oneOf(route.ReversibleCheap.String(), route.IrreversibleBounded.String(), route.IrreversibleConsequential.String())
	case reflect.TypeFor[event.Stdin]():
		return oneOf(event.StdinStream, event.StdinAttached)
	case reflect.TypeFor[problem.Code]():
		return oneOf(problem.InvalidArgs, problem.NotFound, problem.PreconditionFailed, problem.General)
	}
	return nil
}
