package manifest_test

import (
	"encoding/binary"
	"encoding/json"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func asUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesLoadAsPeopleSaveThem(t *testing.T) {
	for name := range hashedV1 {
		text := string(readFile(t, filepath.Join("testdata/v1", name)))
		for form, saved := range map[string]string{
			"BOM":              "\ufeff" + text,
			"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
			"CR":               strings.ReplaceAll(text, "\n", "\r"),
			"blank lines":      "\n\n" + text + "\n\n",
			"UTF-16LE":         asUTF16("\ufeff"+text, binary.LittleEndian),
			"UTF-16BE":         asUTF16("\ufeff"+text, binary.BigEndian),
			"UTF-16LE, no BOM": asUTF16(text, binary.LittleEndian),
			"UTF-16BE, no BOM": asUTF16(text, binary.BigEndian),
		} {
			if got := parse(t, saved); !reflect.DeepEqual(got, parse(t, text)) {
				t.Errorf("%s with %s: %+v", name, form, got)
			}
		}
	}
}

func TestSpellingsOfOneManifest(t *testing.T) {
	want := parse(t, `{"goal":{"description":"a/😀"},"grant":{"filesystem":"ReadOnly","network":"Allowlist"},"budget":{"max_api_calls":1000}}`)
	for _, text := range []string{
		"{\n\t\"goal\": \"a\\/\\ud83d\\ude00\",\n\t\"grant\": {\"filesystem\": \"read-only\", \"network\": \"ALLOWLIST\"}, \"budget\": {\"max_api_calls\": 1e3}}",
		"{Goal: a/😀, GRANT: {FileSystem: read_only, Network: allow-list}, budget: {maxApiCalls: '1000'}, egress: []}",
		"---\n_note: 1\n_note: [2]\n$schema: x\nversion: 1\ngoal: a/😀\ngrant:\n  filesystem: readonly\n  network: Allowlist\n  _why: x\n" +
			"budget:\n  max-api-calls: 1000\n  max_commands:\negress: null\n---\n",
		asUTF16("goal: a/😀\ngrant: {filesystem: ReadOnly, network: Allowlist}\nbudget: {max_api_calls: 1000}", binary.LittleEndian),
	} {
		if got := parse(t, text); !reflect.DeepEqual(got, want) || got.EgressPolicy().AllowsName("a.test", 443) {
			t.Errorf("%q gave %+v", text, got)
		}
	}
}

const online = "grant: {network: Full}\n"

// refusals maps a document to the start of its message, and part of its hint.
var refusals = map[string][2]string{
	"":              {"line 1, column 1: the manifest is empty", "manifest sample"},
	"[]":            {"line 1, column 1: the manifest must be a set of fields, but is a list", "grant"},
	"{}":            {"line 1, column 1: the manifest has no grant", "add grant"},
	"grant:":        {"line 1, column 1: the manifest has no grant", "add grant"},
	"goal: caf\xe9": {"line 1, column 10: byte 0xe9 is not UTF-8", "UTF-8"},
	"g\x00r\x00a":   {"line 1, column 3: the UTF-16 text is damaged", "UTF-8"},
	"goal: \x1b":    {"line 1, column 7: control character U+001B", "plain text"},

	"{\n  \"grant\": {},\n}":        {"line 3, column 1: not valid JSON: a comma follows", "remove the comma"},
	"{\n  // why\n}":                {"line 2, column 3: not valid JSON: JSON has no comments", "YAML"},
	`{"grant": {}`:                  {"line 1, column 13: not valid JSON: it ends too soon", "close"},
	`{"grant": {}} x`:               {"line 1, column 15: not valid JSON", "brackets"},
	`{"goal": “x”}`:                 {`line 1, column 10: not valid JSON: unexpected character '\u201c'`, "plain quotes"},
	`{"goal": "\\\ud83d"}`:          {`line 1, column 10: a \u escape is half`, "both halves"},
	`{"goal":"é", "grnat": {}}`:     {`line 1, column 14: unknown field "grnat" in the manifest; the nearest known name is "grant"`, "comment"},
	"{\"grant\":{},\n \"Grant\":1}": {"line 2, column 2: duplicate field grant, first given at line 1, column 2", "keep one"},
	`{"_":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + "}": {"line 1, column 21: values are nested", "flatten"},

	"grant:\n\texec: None":                {"line 2, column 1: not valid YAML", "spaces"},
	"grant: {}\negress:\n  - *.a.test":    {"line 3, column 5: not valid YAML", "quotes"},
	"grant: {}\ngoal: fix: it\nrung: x\n": {"line 2, column 10: not valid YAML", "quotes"},
	"```yaml\ngrant: {}\n```":             {"line 1, column 1: not valid YAML", "Markdown fence"},
	"rung:\u00a0qemu\ngrant: {}":          {"line 1, column 6: not valid YAML: a no-break space", "plain space"},
	"_a: &a {}\ngrant: *a":                {"line 2, column 8: YAML aliases", "in full"},
	"grant: {}\ngoal: !!binary eA==":      {"line 2, column 7: YAML tags", "remove"},
	"grant: {}\n---\ngrant: {}":           {"line 3, column 1: a second YAML document", "one manifest"},
	"grant: {}\ngrant: {}":                {"line 2, column 1: duplicate field grant", "keep one"},
	"grant: {}\nfloor: Gvisor":            {`line 2, column 1: unknown field "floor" in the manifest; the nearest known name is "isolation_floor"`, "rung"},

	"grant: {filesystem: Allowlist}":              {`line 1, column 21: grant.filesystem is invalid: "Allowlist" is not a level of filesystem`, "ReadWrite"},
	"grant: {}\negress: [a.test]":                 {"line 2, column 9: egress lists destinations, but network None", "Allowlist"},
	"grant: {}\negress: [https://a.test]":         {"line 2, column 10: egress[0] is invalid", "example.com"},
	"grant: {}\nmounts: /a":                       {"line 2, column 9: mounts must be a list", "brackets"},
	"grant: {}\nmounts: [/a, ~/b]":                {"line 2, column 14: mounts[1] is not an absolute path", "not expanded"},
	"grant: {}\ngoal: \"a\\0\"":                   {"line 2, column 7: goal.description holds a NUL", "remove"},
	"grant: {}\nbudget: {max_commands: 010}":      {"line 2, column 24: budget.max_commands is invalid", "leading zero"},
	"grant: {}\nresources: {memory: 0}":           {"line 2, column 21: resources.memory is invalid: a size of zero", "leave it out"},
	"grant: {}\nresources: {pids: 0}":             {"line 2, column 19: resources.pids is invalid: a number of processes of zero", "leave it out"},
	"grant: {}\nresources: {memory: 512}":         {"line 2, column 21: resources.memory is 512, too little", "16M"},
	"grant: {}\nallow_no_boundary: no":            {"line 2, column 20: allow_no_boundary is invalid", "false"},
	"grant: {exec: Full}\nrung: namespace":        {"line 2, column 7: rung namespace is below the floor that exec Full implies", "isolation_floor to Namespace"},
	"grant: {}\nactuation: {skills: [a]}":         {"line 2, column 12: actuation has no arm", "actuation.arm"},
	"grant: {}\nsecrets: [KEY]":                   {"line 2, column 10: secrets is for requests that leave the box", "Allowlist"},
	online + "secrets: [KEY=made-up]":             {"line 2, column 11: secrets[0] is invalid: a secret's name is", "stdin"},
	online + "hosts: ['a.test:10.0.0.1:80']":      {"line 2, column 9: hosts[0] is invalid", "no port"},
	online + "http: [{host: a, method: GET}]":     {`line 2, column 18: unknown field "method" in http[0]; the nearest known name is "methods"`, "path"},
	online + "http: [{host: a, methods: []}]":     {"line 2, column 27: http[0].methods is empty", "mean all"},
	online + "http: [{host: a, price: }]":         {"line 2, column 18: http[0].price is blank", "remove it"},
	online + "http: [{path: /a}]":                 {"line 2, column 8: http[0] has no host", "add http[0].host"},
	online + "http: [{host: a, path: /a*}]":       {"line 2, column 24: http[0].path is invalid", "final **"},
	online + "http: [GET,HEAD a.test]":            {"line 2, column 8: http[0] is invalid", "quotes"},
	online + "expected_denials: [a.test=1]":       {"line 2, column 20: expected_denials[0] is invalid: a denial has no price", "HOST"},
	online + "prices: [{model: m, input: 1}]":     {"line 2, column 10: prices[0] has no output", "add prices[0].output"},
	online + "prices: [{model: m, input: '1,5'}]": {"line 2, column 28: prices[0].input is invalid", "decimal point"},
	"novelty: 1\nversion: 2":                      {"line 2, column 10: the manifest has format version 2", "upgrade"},
	strings.Repeat(" ", manifest.MaxSize+1):       {"the manifest is larger than the limit of 64 KiB", "right file"},
}

func TestRefusalsGivePlaceCauseAndFix(t *testing.T) {
	for text, want := range refusals {
		_, err := manifest.Parse([]byte(text))
		if err == nil {
			t.Errorf("%.60q loaded", text)
		} else if p := problem.From(err); p.Code != problem.InvalidArgs || !strings.HasPrefix(p.Message, want[0]) || !strings.Contains(p.Hint, want[1]) {
			t.Errorf("%.60q:\ngot  %s (%s)\nwant %s (%s)", text, p.Message, p.Hint, want[0], want[1])
		}
	}
}

func TestUnmarshalJSONIsStrict(t *testing.T) {
	for _, text := range []string{`{"M":null}`, `{"M":"grant: {}"}`, `{"M":{"grant":{},"extra":1}}`} {
		var message struct{ M manifest.Manifest }
		if err := json.Unmarshal([]byte(text), &message); !problem.Is(err, manifest.ReasonInvalid) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for name := range hashedV1 {
		f.Add(readFile(f, filepath.Join("testdata/v1", name)))
	}
	for text := range refusals {
		f.Add([]byte(text[:min(len(text), 256)]))
	}
	placed := regexp.MustCompile(`^line [1-9]\d*, column [1-9]\d*: `)
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := manifest.Parse(data)
		if err != nil {
			p := problem.From(err)
			if p.Code != problem.InvalidArgs || p.Hint == "" || len(data) <= manifest.MaxSize && !placed.MatchString(p.Message) {
				t.Fatalf("%#v", p)
			}
			return
		}
		written, err := json.Marshal(m)
		if err != nil {
			t.Fatal(err)
		}
		if back := parse(t, string(written)); !reflect.DeepEqual(back, m) || back.ID() != m.ID() {
			t.Fatalf("%s came back as %+v", written, back)
		}
		if err := manifest.Narrow(manifest.Unrestricted(), m); err != nil {
			t.Fatal(err)
		}
	})
}
