package meter

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func TestAmbiguousRequestsAreRefused(t *testing.T) {
	var many strings.Builder
	for i := range maxMembers {
		fmt.Fprintf(&many, `,"k%d":0`, i)
	}
	for _, body := range []string{
		``, ` `, `[]`, `null`, `{}`, `{"model":1}`, `{"model":"m"`, `{"model":"m"}{}`, "\ufeff" + `{"model":"m"}`, `{"model":"m","x":"` + "\xff" + `"}`,
		`{"model":"m","model":"plain"}`, `{"model":"m","mod\u0065l":"plain"}`, `{"model":"m","Model":"plain"}`,
		`{"model":"m","max_tokens":1,"MAX_TOKENS":9}`, `{"model":"m","maxTokens":9}`, `{"model":"m","max_to\u212aens":9}`,
		`{"model":"m","max_tokens":-1}`, `{"model":"m","max_tokens":0}`, `{"model":"m","max_tokens":1.5}`, `{"model":"m","max_tokens":1e5}`, `{"model":"m","max_tokens":"9"}`,
		`{"model":"m","n":129}`, `{"model":"m","stream":"true"}`, `{"model":"m","stream":true,"stream_options":{"include_usage":true,"include_usage":false}}`,
		`{"model":"m","tools":[{"type":"function","type":"mcp"}]}`, `{"model":"m","messages":[{"content":[{"type":"text","Type":"file"}]}]}`,
		`{"model":"m","messages":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}`,
		`{"model":"m"` + many.String() + `}`,
		`{"model":"` + strings.Repeat("m", 201) + `"}`,
		`{"model":"m"}` + strings.Repeat(" ", MaxRequestSize),
	} {
		if _, err := Open(OpenAIChat, nil, []byte(body), testTable); !problem.Is(err, ReasonBadRequest) || problem.From(err).Hint == "" {
			t.Errorf("%.80q: %v", body, err)
		}
	}
}

func TestEncodings(t *testing.T) {
	const body = `{"model":"m"}`
	zipped := func(text string) []byte {
		var out bytes.Buffer
		w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
		_, _ = w.Write([]byte(text))
		_ = w.Close()
		return out.Bytes()
	}
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	bomb := body + strings.Repeat(" ", MaxRequestSize)
	for _, c := range []struct {
		key, value string
		body       []byte
		ok         bool
	}{
		{"Content-Encoding", "GZIP", zipped(body), true},
		{"Content-Encoding", "zstd", encoder.EncodeAll([]byte(body), nil), true},
		{"Content-Encoding", "gzip", zipped(bomb), false},
		{"Content-Encoding", "zstd", encoder.EncodeAll([]byte(bomb), nil), false},
		{"Content-Encoding", "gzip", []byte(body), false},
		{"Content-Encoding", "br", []byte(body), false},
		{"Content-Type", "application/json; charset=UTF-8", []byte(body), true},
		{"Content-Type", "application/json; charset=utf-7", []byte(body), false},
		{"Content-Type", "multipart/form-data; boundary=m", []byte(body), false},
	} {
		call, err := Open(OpenAIChat, http.Header{c.key: {c.value}}, c.body, testTable)
		if c.ok != (err == nil) || (c.ok && string(call.Uncapped().Body) != body) {
			t.Errorf("%s: %v", c.value, err)
		}
	}
}

func TestWhatHasNoBound(t *testing.T) {
	for f, cases := range map[Format]map[string]bool{
		AnthropicMessages: {
			`"tools":[{"name":"f","input_schema":{"type":["a"],"tools":[{"type":"x"}]}},{"type":"bash_20250124"}]`:                           true,
			`"tools":[{"type":"web_search_20250305"}]`:                                                                                       true,
			`"tools":[{"type":"web_search_20260318","allowed_callers":["direct"]}]`:                                                          true,
			`"mcp_servers":[],"context_management":{"edits":[{"type":"clear_all"}]}`:                                                         true,
			`"tools":[{"type":"web_search_20260318"}]`:                                                                                       false,
			`"tools":[{"type":"web_fetch_20250910","max_uses":1}]`:                                                                           false,
			`"tools":[{"type":"code_execution_20250825"}]`:                                                                                   false,
			`"tools":[{"type":"not_yet_invented"}]`:                                                                                          false,
			`"messages":[{"content":[{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"type":"advisor_20260301"}}}]}]`: false,
			`"mcp_servers":[{}]`: false, `"container":"c"`: false, `"fallbacks":"default"`: false, `"speed":"fast"`: false,
		},
		OpenAIChat: {
			`"service_tier":"flex","tools":[{"type":"function"}]`: true,
			`"web_search_options":{}`:                             true,
			`"service_tier":"priority"`:                           false,
			`"modalities":["text","audio"]`:                       false,
		},
		OpenAIResponses: {
			`"tools":[{"type":"web_search"},{"type":"tool_search","execution":"client"},{"type":"shell","environment":{"type":"local"}}]`: true,
			`"background":true,"stream":true,"reasoning":{"mode":"standard"}`:                                                             true,
			`"store":false,"input":[{"type":"additional_tools","tools":[{"type":"web_search"}]}]`:                                         true,
			`"input":[{"type":"additional_tools","tools":[{"type":"web_search"}]}]`:                                                       false,
			`"input":[{"type":"configuration_update","tools":{"add":[{"definition":{"type":"function"}},{"reference":{}}]}}]`:             true,
			`"input":[{"type":"configuration_update","tools":{"replace":[{"definition":{"type":"mcp"}}]}}]`:                               false,
			`"tools":[{"type":"web_search"}],"context_management":[{"type":"compaction"}]`:                                                false,
			`"tools":[{"type":"shell"}]`: false, `"tools":[{"type":"image_generation"}]`: false, `"background":true`: false,
			`"reasoning":{"mode":"pro"}`: false, `"prompt":{"id":"p"}`: false, `"multi_agent":{"enabled":true}`: false,
		},
	} {
		for fields, bounded := range cases {
			body := `{"model":"m",` + fields + `}`
			call := open(t, f, body)
			err := call.Unbounded()
			if _, fits := call.Plan(money.Max); (err == nil) != bounded || fits != bounded || (!bounded && problem.From(err).Hint == "") {
				t.Errorf("%s: %v, fits: %v", fields, err, fits)
			}
			if got := call.Uncapped().Body; string(got) != body {
				t.Errorf("with no cap, %s became %s", body, got)
			}
		}
	}
}

func TestInputByReferenceTakesTheWholeWindow(t *testing.T) {
	block := func(text string) string { return `"messages":[{"role":"user","content":[` + text + `]}]` }
	for f, cases := range map[Format]map[string]bool{
		AnthropicMessages: {
			block(`{"type":"document","source":{"type":"text","data":"x"}}`):                     false,
			block(`{"type":"tool_use","input":{"type":"file","file_id":"f"}}`):                   false,
			block(`{"type":"document","source":{"type":"base64","data":"JVBERi0="}}`):            true,
			block(`{"type":"tool_result","content":[{"type":"image","source":{"type":"url"}}]}`): true,
			`"thread":{"type":"continue"}`:                                                       true, `"resumption":{"type":"enabled","token":"token"}`: true,
		},
		OpenAIChat: {
			block(`{"type":"text","text":"file_id"}`):                                 false,
			block(`{"type":"image_url","image_url":{"url":"https://example.com/a"}}`): true,
			block(`{"type":"file","file":{"file_data":"x"}}`):                         true,
		},
		OpenAIResponses: {
			`"previous_response_id":null,"input":[{"type":"reasoning","id":"r","encrypted_content":"x"},{"role":"user","content":"x"}]`: false,
			`"previous_response_id":"r"`: true, `"conversation":{"id":"c"}`: true, `"input":[{"id":"i"}]`: true,
			`"input":[{"type":"item_reference","id":"i"}]`: true, `"input":[{"type":"reasoning","id":"r"}]`: true,
			`"input":[{"content":[{"type":"input_file","file_url":"u"}]}]`: true,
		},
	} {
		for fields, whole := range cases {
			if call := open(t, f, `{"model":"m",`+fields+`}`); (call.input == 400_000) != whole {
				t.Errorf("%s: %d tokens", fields, call.input)
			}
		}
	}
	if call := open(t, OpenAIResponses, `{"model":"plain","conversation":"c"}`); call.input != defaultContextTokens {
		t.Errorf("with no stated window: %d tokens", call.input)
	}
}

func TestInlineImagesAreBoundedByTheirPixels(t *testing.T) {
	var file bytes.Buffer
	if err := (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&file, image.NewGray(image.Rect(0, 0, 550, 270))); err != nil {
		t.Fatal(err)
	}
	data := base64.StdEncoding.EncodeToString(file.Bytes())
	const pixels = 2000 + 3*20*10 + framingTokens
	block := `[{"content":[{"type":"image","source":{"type":"base64","data":"` + data + `"}}]}]}`
	body := `{"model":"m","messages":` + block
	if got := open(t, AnthropicMessages, body).input; got != uint64(len(body)-len(data)+pixels) {
		t.Errorf("in a message: %d tokens", got)
	}
	body = `{"model":"m","annotations":` + block
	if got := open(t, AnthropicMessages, body).input; got != uint64(len(body)+pixels) {
		t.Errorf("where it may be read as text: %d tokens", got)
	}
}

func TestTextThatGrowsWhenNormalised(t *testing.T) {
	for text, want := range map[string]uint64{`abc`: 3, "日本": 6, "\ufdfa": 33, `\ufdfa`: 33, `\n\u`: 4} {
		if got := textTokens([]byte(text)); got != want {
			t.Errorf("%q: %d, want %d", text, got, want)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(`{"model":"tiered","stream":true,"stream_options":{ },"max_tokens":99999,"thinking":{"budget_tokens":90000},"tools":[{"type":"web_search_20250305"}]}`, uint32(3_000_000))
	f.Add(` {"model":"m","input":[{"id":"a\"\\"}],"max_output_tokens":null,"n":2.0} `, uint32(4_000_000_000))
	f.Fuzz(func(t *testing.T, body string, left uint32) {
		for _, format := range []Format{AnthropicMessages, OpenAIChat, OpenAIResponses} {
			call, err := Open(format, nil, []byte(body), testTable)
			if err != nil {
				continue
			}
			plan, fits := call.Plan(money.Amount(left))
			if fits != (plan.Reserve <= money.Amount(left)) || (fits && !json.Valid(plan.Body)) {
				t.Fatalf("%s with %d left: %v, %v", plan.Body, left, plan.Reserve, fits)
			}
			if _, err := Open(format, nil, plan.Body, testTable); fits && err != nil && len(call.body.members) < maxMembers-4 {
				t.Fatalf("%s: %v", plan.Body, err)
			}
		}
	})
}

func BenchmarkOpenAndPlan(b *testing.B) {
	message := `{"role":"user","content":[{"type":"text","text":"` + strings.Repeat(`some text\n`, 90) + `"}]},`
	body := `{"model":"plain","max_tokens":128000,"messages":[` + strings.Repeat(message, 200) + `{}]}`
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		open(b, AnthropicMessages, body).Plan(5 * dollar)
	}
}
