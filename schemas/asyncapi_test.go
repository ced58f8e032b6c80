package schemas_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

type ref struct {
	Ref string `yaml:"$ref"`
}

type asyncAPI struct {
	Channels map[string]struct {
		Address  string
		Stream   string `yaml:"x-stream"`
		Writer   string `yaml:"x-writer"`
		Messages map[string]ref
	}
	Operations map[string]struct{ Channel ref }
	Components struct {
		Messages map[string]struct {
			Name             event.Type
			Headers, Payload ref
		}
	}
}

func parseAsyncAPI[T any](t *testing.T) (doc T) {
	if err := yaml.Unmarshal([]byte(schemas.AsyncAPI), &doc); err != nil {
		t.Fatal(err)
	}
	return doc
}

var fill = strings.NewReplacer("{place}", "porch", "{tenant}", string(key.Tenant), "{run}", string(key.Run))

func sameSet(t *testing.T, what string, documented, coded []string) {
	t.Helper()
	for _, name := range documented {
		if !slices.Contains(coded, name) {
			t.Errorf("asyncapi.yaml has the %s %q, and the code does not", what, name)
		}
	}
	for _, name := range coded {
		if !slices.Contains(documented, name) {
			t.Errorf("the code has the %s %q, and asyncapi.yaml does not", what, name)
		}
	}
}

// declared lists what a pattern captures in the contract's source, so that a new name cannot go unnoticed.
func declared(t *testing.T, pattern string) (names []string) {
	files, _ := filepath.Glob("*/*.go")
	for _, file := range slices.DeleteFunc(files, func(f string) bool { return strings.HasSuffix(f, "_test.go") }) {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			names = append(names, string(match[1]))
		}
	}
	return names
}

func TestAsyncAPIHasEveryEventWithItsWritersAndSchema(t *testing.T) {
	doc := parseAsyncAPI[asyncAPI](t)
	var documented, coded []string
	for name, channel := range doc.Channels {
		for _, message := range channel.Messages {
			if m := doc.Components.Messages[path.Base(message.Ref)]; m.Name != "" {
				documented = append(documented, channel.Writer+" "+string(m.Name)+" "+m.Payload.Ref)
			}
		}
		if _, writer, err := event.ParseSubject(fill.Replace(channel.Address)); err == nil && writerName(writer) != channel.Writer {
			t.Errorf("%s is written by %q, not by %s", channel.Address, writer, channel.Writer)
		}
		if channel.Address != "" && doc.Operations[name].Channel.Ref != "#/channels/"+name {
			t.Errorf("the channel %s has no operation", name)
		}
	}
	for _, kind := range event.Kinds() {
		writers := kind.Writers
		if writers == nil {
			writers = []trust.Service{""}
		}
		for _, writer := range writers {
			coded = append(coded, writerName(writer)+" "+string(kind.Type)+" json/"+string(kind.Type)+".schema.json")
		}
	}
	sameSet(t, "writer and event", documented, coded)
}

func writerName(writer trust.Service) string {
	if writer == "" {
		return "client"
	}
	return string(writer)
}

func TestAsyncAPIHasEverySubjectInItsStream(t *testing.T) {
	subjects := map[string][]string{
		"RequestSubject": {key.RequestSubject(), key.Tenant.Mark().RequestSubject()},
		"AuditSubject":   {key.AuditSubject(), key.Tenant.Mark().AuditSubject()},
		"ReaderSubject":  {key.ReaderSubject()}, "InputSubject": {key.InputSubject()}, "OutputSubject": {key.OutputSubject()},
		"RosterSubject": {event.RosterSubject}, "KeysSubject": {event.KeysSubject}, "ProbeSubject": {host.ProbeSubject},
		"AsideSubject": {event.AsideSubject(trust.Auditor), event.AsideSubject(trust.Perimeter)},
		"HeadSubject":  {event.HeadSubject}, "DoorSubject": {key.DoorSubject("porch")}, "ParseSubject": nil,
	}
	for _, service := range trust.Services() {
		if _, _, err := event.ParseSubject(key.EventSubject(service)); err == nil {
			subjects["EventSubject"] = append(subjects["EventSubject"], key.EventSubject(service))
		}
	}
	sameSet(t, "kind of subject", slices.Collect(maps.Keys(subjects)), declared(t, `(?m)^(?:func (?:\([^)]*\) )?|const |\t)([A-Z]\w*Subject)(?:\(| += )`))

	b := bustest.Start(t)
	var documented []string
	for _, channel := range parseAsyncAPI[asyncAPI](t).Channels {
		if subject := fill.Replace(channel.Address); subject != "" {
			documented = append(documented, subject)
			stream, err := b.JS.StreamNameBySubject(t.Context(), subject)
			if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) || stream != channel.Stream {
				t.Errorf("%s is stored in %q (%v), not in %q", subject, stream, err, channel.Stream)
			}
		}
	}
	sameSet(t, "subject", documented, slices.Concat(slices.Collect(maps.Values(subjects))...))
}

func TestAsyncAPIHasEveryHeaderAndRealMessagesFit(t *testing.T) {
	var documented []string
	for _, match := range regexp.MustCompile(`(?m)^ +(Bailey-\w+):`).FindAllStringSubmatch(schemas.AsyncAPI, -1) {
		documented = append(documented, match[1])
	}
	sameSet(t, "header", documented, declared(t, `Header += "([\w-]+)"`))

	output := bus.ChunkMessage("", event.Chunk{Attempt: 2, Stream: event.StreamStderr, Offset: 7})
	output.Header.Set(trust.Header, string(runtest.Signer(trust.Perimeter).Sign("", nil)))
	messages := map[string]*nats.Msg{"output": output, "input": bus.ChunkMessage("", event.Chunk{Attempt: 1, Stream: event.StreamStdin})}
	for _, data := range examples() {
		msg, err := bus.ClientEvent(event.About{Key: key}, data)
		if writer := runtest.Writer(data); writer != "" {
			msg, err = bus.SignedEvent(runtest.Signer(writer), "", event.About{Key: key}, data)
		}
		if err != nil {
			t.Fatal(err)
		}
		messages[strings.TrimSuffix(strings.TrimPrefix(string(event.TypeOf(data)), "bailey."), ".v1")] = msg
	}
	doc, compiler := parseAsyncAPI[asyncAPI](t), asyncAPICompiler(t)
	for name, msg := range messages {
		headers := map[string]any{}
		for header := range msg.Header {
			headers[header] = msg.Header.Get(header)
		}
		schema := compiler.MustCompile("file:///asyncapi" + doc.Components.Messages[name].Headers.Ref)
		if err := schema.Validate(headers); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if _, signed := headers[trust.Header]; signed {
			if delete(headers, trust.Header); schema.Validate(headers) == nil {
				t.Errorf("%s is documented as needing no signature", name)
			}
		}
	}
}

func asyncAPICompiler(t *testing.T) *jsonschema.Compiler {
	text, err := json.Marshal(parseAsyncAPI[map[string]any](t))
	if err != nil {
		t.Fatal(err)
	}
	doc, _ := jsonschema.UnmarshalJSON(strings.NewReader(string(text)))
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("file:///asyncapi", doc); err != nil {
		t.Fatal(err)
	}
	return compiler
}

func TestAsyncAPIReferencesResolve(t *testing.T) {
	refs := regexp.MustCompile(`\$ref: "?([^"}]+)`).FindAllStringSubmatch(schemas.AsyncAPI, -1)
	if len(refs) != strings.Count(schemas.AsyncAPI, "$ref") {
		t.Fatal("a reference is written in a form that this test does not read")
	}
	root := parseAsyncAPI[map[string]any](t)
	for _, match := range refs {
		pointer, inside := strings.CutPrefix(match[1], "#/")
		if !inside {
			if _, err := fs.Stat(schemas.JSON, match[1]); err != nil {
				t.Error(err)
			}
			continue
		}
		node := root
		for step := range strings.SplitSeq(pointer, "/") {
			node, _ = node[step].(map[string]any)
		}
		if node == nil {
			t.Errorf("%s leads nowhere", match[1])
		}
	}
}
