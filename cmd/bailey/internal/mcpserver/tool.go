package mcpserver

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const reasonBadArguments problem.Reason = "bad_arguments"

// tool is one of the server's tools. Its call never fails: the result says what went wrong.
type tool struct {
	*mcp.Tool
	call func(ctx context.Context, arguments json.RawMessage) result
}

// result is any struct that embeds a verdict.
type result interface{ base() *verdict }

// verdict is the part that all results share.
type verdict struct {
	Error  *refusal `json:"error,omitempty" jsonschema:"Why the call was refused or failed"`
	Notice string   `json:"notice,omitempty" jsonschema:"What has happened to the box since the last result"`
}

func (v *verdict) base() *verdict { return v }

// define makes a tool whose schemas are those of its types. A function that
// fails may also return as much of a result as it has.
func define[In, Out any, R interface {
	*Out
	result
}](name, description string, hints mcp.ToolAnnotations, do func(context.Context, In) (R, error)) tool {
	input, output := schemaOf[In](), schemaOf[Out]()
	// Some clients hold a refusal to the output schema too.
	output.Required = nil
	return tool{
		Tool: &mcp.Tool{Name: name, Title: hints.Title, Description: description, Annotations: &hints, InputSchema: input, OutputSchema: output},
		call: func(ctx context.Context, arguments json.RawMessage) result {
			in, err := decode[In](arguments, input.Required)
			if err != nil {
				return &verdict{Error: refusalOf(err)}
			}
			out, err := do(ctx, in)
			switch {
			case out == nil:
				return &verdict{Error: refusalOf(err)}
			case err != nil:
				out.base().Error = refusalOf(err)
			}
			return out
		},
	}
}

func schemaOf[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[encoding](): {Type: "string", Enum: []any{asText, asBase64}},
	}})
	if err != nil {
		panic(err) // The types are fixed, and every test of the server builds them all.
	}
	withoutNull(schema)
	return schema
}

// withoutNull gives each field one type, which is all that some models' APIs take. What is absent is left out.
func withoutNull(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if len(schema.Types) == 2 && schema.Types[0] == "null" {
		schema.Type, schema.Types = schema.Types[1], nil
	}
	withoutNull(schema.Items)
	for _, field := range schema.Properties {
		withoutNull(field)
	}
}

func decode[In any](arguments json.RawMessage, required []string) (in In, err error) {
	var given map[string]json.RawMessage
	if len(arguments) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(arguments))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil {
			return in, badArguments("%s", printable.Clip(err.Error(), 300))
		}
		_ = json.Unmarshal(arguments, &given) // It has just been read as an object.
	}
	for _, name := range required {
		if value := given[name]; value == nil || string(value) == "null" {
			return in, badArguments("%s is missing", name)
		}
	}
	return in, nil
}

func badArguments(format string, args ...any) *problem.Problem {
	return problem.Invalid(reasonBadArguments, format, args...).Fix("follow the tool's input schema")
}

// render gives a result both as structure and as text, since clients show a model one or the other.
func (s *server) render(r result) (*mcp.CallToolResult, error) {
	if attempt := s.attempt.Load(); attempt > 1 && s.told.Swap(attempt) != attempt {
		r.base().Notice = "the box was rebuilt from its last checkpoint: its processes, /tmp and any later changes to files are gone"
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return nil, err
	}
	body := bytes.TrimSpace(text.Bytes())
	return &mcp.CallToolResult{
		IsError: r.base().Error != nil, StructuredContent: json.RawMessage(body), Content: []mcp.Content{&mcp.TextContent{Text: string(body)}},
	}, nil
}

// encoding says how bytes are written in a string.
type encoding string

const (
	asText   encoding = "utf-8"
	asBase64 encoding = "base64"
)

func (e encoding) check() error {
	if e != "" && e != asText && e != asBase64 {
		return badArguments("the encoding %.40q is neither %s nor %s", e, asText, asBase64)
	}
	return nil
}

func (e encoding) decode(text string) ([]byte, error) {
	if e != asBase64 {
		return []byte(text), e.check()
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, badArguments("%v", err).Fix("use standard base64, with padding")
	}
	return data, nil
}
