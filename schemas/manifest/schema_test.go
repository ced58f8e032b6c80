package manifest_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../json/manifest.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func meets(schema *jsonschema.Schema, data []byte) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return schema.Validate(document)
}

func TestPresetsMeetTheSchemaAndLoad(t *testing.T) {
	schema := compileSchema(t)
	for _, m := range []manifest.Manifest{manifest.Default(), manifest.Sample(), manifest.Unrestricted()} {
		data, err := json.Marshal(m)
		if err != nil {
			t.Fatal(err)
		}
		if err := meets(schema, data); err != nil || parse(t, string(data)).ID() != m.ID() {
			t.Errorf("%s: %v", data, err)
		}
	}
}

func TestSchemaAndParserAgreeAtEachLimit(t *testing.T) {
	schema := compileSchema(t)
	filler := func(n int) string { return strings.Repeat("a", n) }
	items := func(n int, item string) string { return strings.Repeat(item+",", n-1) + item }
	tools := func(n int) string {
		all := make([]string, n)
		for i := range all {
			all[i] = fmt.Sprintf(`"t%d":{"command":["a"]}`, i)
		}
		return strings.Join(all, ",")
	}
	labels := func(n int) string { return strings.ReplaceAll(tools(n), `{"command":["a"]}`, `"a"`) }
	for _, c := range []struct{ format, within, beyond string }{
		{`"version":%s`, fmt.Sprint(manifest.Version), fmt.Sprint(manifest.Version + 1)},
		{`"goal":{"description":"%s"}`, filler(manifest.MaxDescriptionSize), filler(manifest.MaxDescriptionSize + 1)},
		{`"goal":{"description":"%s"}`, `\u0001`, `\u0000`},
		{`"goal":{"description":"","done_signal":"%s"}`, filler(manifest.MaxDoneSignalSize), filler(manifest.MaxDoneSignalSize + 1)},
		{`"budget":{"max_commands":%s}`, "18446744073709551615", "18446744073709551616"},
		{`"budget":{"max_commands":%s}`, "0", "-1"},
		{`"budget":{"max_commands":%s}`, "1.0", "1.5"},
		{`"budget":{"%s":1}`, "max_api_calls", "max_calls"},
		{`"resources":{"memory":%s}`, "16777216", "16777215"},
		{`"resources":{"memory":%s}`, "1125899906842624", "1125899906842625"},
		{`"resources":{"disk":%s}`, "4194304", "4194303"},
		{`"resources":{"cpus":%s}`, "0.01", "0.009"},
		{`"resources":{"cpus":%s}`, "4096", "4096.001"},
		{`"resources":{"pids":%s}`, "8", "7"},
		{`"resources":{"pids":%s}`, "4194304", "4194305"},
		{`"recovery":{"max_reprovisions":%s}`, "100", "101"},
		{`"egress":[%s]`, items(manifest.MaxEgressEntries, `"a"`), items(manifest.MaxEgressEntries+1, `"a"`)},
		{`"hosts":[%s]`, items(manifest.MaxHostMappings, `"a:::1"`), items(manifest.MaxHostMappings+1, `"a:::1"`)},
		{`"secrets":[%s]`, items(manifest.MaxSecrets, `"A"`), items(manifest.MaxSecrets+1, `"A"`)},
		{`"secrets":["%s"]`, filler(64), filler(65)},
		{`"secrets":["%s"]`, "BAILEY", "BAILEY_KEY"},
		{`"commands":[%s]`, items(manifest.MaxCommandNames, `"a"`), items(manifest.MaxCommandNames+1, `"a"`)},
		{`"commands":["%s"]`, "a.b-c", "../a"},
		{`"http":[%s]`, items(manifest.MaxRules, `{"host":"a"}`), items(manifest.MaxRules+1, `{"host":"a"}`)},
		{`"http":[{"host":"a","methods":[%s]}]`, items(16, `"GET"`), items(17, `"GET"`)},
		{`"http":[{"host":"a","methods":[%s]}]`, `"M-SEARCH"`, ""},
		{`"http":[{"host":"a","path":"/%s"}]`, filler(255), filler(256)},
		{`"http":[{"host":"a","path":"%s"}]`, "/*/a/**", "/**/a"},
		{`"http":[{"host":"a","path":"%s"}]`, "/a/", "/a//"},
		{`"http":[{"host":"a","price":%s}]`, "1000000000", "1000000000.01"},
		{`"expected_denials":[%s]`, items(manifest.MaxRules, `{"host":"a"}`), items(manifest.MaxRules+1, `{"host":"a"}`)},
		{`"metered":[%s]`, items(manifest.MaxEgressEntries, `"a"`), items(manifest.MaxEgressEntries+1, `"a"`)},
		{`"prices":[{"model":"%s","input":0,"output":0}]`, filler(128), filler(129)},
		{`"prices":[{"model":"m","input":0,"output":0,"context_tokens":%s}]`, "1000000000", "1000000001"},
		{`"labels":{%s}`, labels(manifest.MaxLabels), labels(manifest.MaxLabels + 1)},
		{`"labels":{"%s":"a"}`, filler(manifest.MaxLabelSize), filler(manifest.MaxLabelSize + 1)},
		{`"labels":{"a":"%s"}`, filler(manifest.MaxLabelSize), filler(manifest.MaxLabelSize + 1)},
		{`"labels":{"%s":"a"}`, "example.org/a_b-c", "A"},
		{`"labels":{"a":"%s"}`, "A.b_c-1", "a,b=c"},
		{`"labels":{"a":"%s"}`, "0", ""},
		{`"signers":[%s]`, items(manifest.MaxSigners, `"*"`), items(manifest.MaxSigners+1, `"*"`)},
		{`"signers":["%s"]`, filler(64), filler(63)},
		{`"tools":{%s}`, tools(manifest.MaxTools), tools(manifest.MaxTools + 1)},
		{`"tools":{"%s":{"command":["a"]}}`, filler(manifest.MaxToolNameSize), filler(manifest.MaxToolNameSize + 1)},
		{`"tools":{"%s":{"command":["a"]}}`, "a-B_1", "a.b"},
		{`"tools":{"t":{"command":[%s]}}`, items(manifest.MaxToolArgs, `"a"`), items(manifest.MaxToolArgs+1, `"a"`)},
		{`"tools":{"t":{"command":["%s"]}}`, filler(manifest.MaxToolArgSize), filler(manifest.MaxToolArgSize + 1)},
		{`"tools":{"t":{"command":["a"],"description":"%s"}}`, filler(manifest.MaxToolDescriptionSize), filler(manifest.MaxToolDescriptionSize + 1)},
		{`"tools":{"t":{"command":["a"],"image":"%s"}}`, "a", "*"},
		{`"tools":{"t":{"capsule":"c"%s}}`, `,"archive":"a"`, ""},
		{`"mounts":[%s]`, items(manifest.MaxMounts, `"/a"`), items(manifest.MaxMounts+1, `"/a"`)},
		{`"mounts":["/%s"]`, filler(manifest.MaxMountSize - 1), filler(manifest.MaxMountSize)},
		{`"mounts":["%s"]`, "/a/..b", "/a/../b"},
		{`"mounts":["%s"]`, "/", "/a/"},
		{`"mounts":["%s"]`, "/a b", `/a\nb`},
	} {
		for value, valid := range map[string]bool{c.within: true, c.beyond: false} {
			data := fmt.Appendf(nil, `{"grant":{"filesystem":"None","network":"Full","exec":"None"},`+c.format+"}", value)
			_, parseErr := manifest.Parse(data)
			if schemaErr := meets(schema, data); (parseErr == nil) != valid || (schemaErr == nil) != valid {
				t.Errorf("%s with %.40s: parser says %.200v, schema says %.200v", c.format, value, parseErr, schemaErr)
			}
		}
	}
}
