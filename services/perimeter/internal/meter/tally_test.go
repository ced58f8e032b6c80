package meter

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
)

// The fixtures pass the models of anthropic 2.25.0 and openai 3.76.1.
var fixtures = []struct {
	name   string
	format Format
	cost   money.Amount
	tokens event.Tokens
}{
	{"messages", AnthropicMessages, 1000*4 + 300*20 + 20_000 + 500*5 + 200*8 + 2*money.Cent, event.Tokens{Input: 1000, Output: 300, CacheRead: 20_000, CacheWrite: 500, CacheWrite1h: 200, WebSearches: 2}},
	{"chat", OpenAIChat, 1000*4 + 300*20 + 20_000 + 500*5, event.Tokens{Input: 1000, Output: 300, CacheRead: 20_000, CacheWrite: 500}},
	{"responses", OpenAIResponses, 1000*4 + 300*20 + 20_000 + 500*5 + 200*8 + 2*money.Cent, event.Tokens{Input: 1000, Output: 300, CacheRead: 20_000, CacheWrite: 500, CacheWrite1h: 200, WebSearches: 2}},
}

func fixture(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func costOf(call *Call, response string) (money.Amount, event.Tokens, bool) {
	tally := call.Tally("")
	_, _ = tally.Write([]byte(response))
	return tally.Cost()
}

func TestFixturesInAnyChunks(t *testing.T) {
	for _, c := range fixtures {
		stream := fixture(t, c.name+".sse")
		for i, response := range []string{
			fixture(t, c.name+".json"), stream, strings.ReplaceAll(stream, "\n", "\r\n"), strings.ReplaceAll(stream, "\n", "\r"),
			": comment\n\ndata: no JSON\n\n" + strings.ReplaceAll(stream, `,"usage"`, ",\r\ndata:\"usage\""), strings.TrimSpace(stream),
		} {
			for _, size := range []int{1, 2, 3, 7, 64, len(response)} {
				tally := open(t, c.format, `{"model":"m"}`).Tally("")
				for chunk := range slices.Chunk([]byte(response), size) {
					if n, err := tally.Write(chunk); n != len(chunk) || err != nil {
						t.Fatal(n, err)
					}
				}
				if cost, tokens, ok := tally.Cost(); !ok || cost != c.cost || tokens != c.tokens {
					t.Errorf("%s, form %d, in chunks of %d: %v, %+v, %v", c.name, i, size, cost, tokens, ok)
				}
			}
		}
	}
}

func TestACutResponseNeverSettlesForLess(t *testing.T) {
	for _, c := range fixtures {
		call := open(t, c.format, `{"model":"m"}`)
		for _, response := range []string{fixture(t, c.name+".json"), fixture(t, c.name+".sse")} {
			for end := range response {
				if cost, _, ok := costOf(call, response[:end]); ok && cost != c.cost {
					t.Fatalf("%s settled for %v", response[:end], cost)
				}
			}
		}
	}
}

func TestMalformedUsageDoesNotSettle(t *testing.T) {
	for _, c := range fixtures {
		call := open(t, c.format, `{"model":"m"}`)
		for _, response := range []string{fixture(t, c.name+".json"), fixture(t, c.name+".sse")} {
			for _, bad := range []string{"-300", "300.5", `"300"`, "null", "3 00", "{}", "1000000001", "99999999999999999999999"} {
				if cost, _, ok := costOf(call, strings.ReplaceAll(response, "300", bad)); ok {
					t.Errorf("%s with %s output tokens settled for %v", c.name, bad, cost)
				}
			}
		}
	}
	const usage = `"usage":{"input_tokens":5,"output_tokens":1}`
	for f, responses := range map[Format][]string{
		AnthropicMessages: {
			`{"usage":{"output_tokens":1}}`, `{` + usage + `}}`, `<html>`,
			`data: {"type":"message_start","message":{` + usage + "}}\n\n" + `data: {"type":"error","error":{"type":"overloaded_error"}}`,
			`data: {"type":"message_start","message":{` + usage + "}}\n\n" + `data: {"type":"message_stop"}`,
		},
		OpenAIChat: {
			`data: {"choices":[{}]}` + "\n\ndata: [DONE]\n\n",
			`data: {"choices":[{}],"usage":{"prompt_tokens":5,"completion_tokens":1}}` + "\n\n" + `data: {"error":{}}`,
			`{"usage":{"prompt_tokens":5,"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":6}}}`,
		},
		OpenAIResponses: {
			`{"status":"queued",` + usage + `}`, `{"service_tier":"priority",` + usage + `}`,
			`data: {"type":"response.failed","response":{"usage":null}}`, `data: {"type":"response.created","response":{` + usage + `}}`,
		},
	} {
		for _, response := range responses {
			if cost, _, ok := costOf(open(t, f, `{"model":"m"}`), response); ok {
				t.Errorf("%s settled for %v", response, cost)
			}
		}
	}
}

func TestWhatChangesThePrice(t *testing.T) {
	const usage = `"usage":{"input_tokens":1000,"output_tokens":100`
	cheap := testTable.With([]manifest.Price{{Model: "alias", Input: 300, Output: 3000}})
	for _, c := range []struct {
		name              string
		table             Table
		format            Format
		request, response string
		want              money.Amount
	}{
		{"speed", testTable, AnthropicMessages, `"tiered"`, `{` + usage + `,"speed":"fast"}}`, 12_000},
		{"speed not granted", testTable, AnthropicMessages, `"tiered","speed":"fast"`, `{` + usage + `,"speed":"standard"}}`, 6000},
		{"speed not reported", testTable, AnthropicMessages, `"tiered","speed":"fast"`, `{` + usage + `}}`, 12_000},
		{"region", testTable, AnthropicMessages, `"tiered"`, `{` + usage + `,"inference_geo":"us"}}`, 6600},
		{"write of unstated lifetime", testTable, AnthropicMessages, `"m","cache_control":{"ttl":"1h"}`, `{` + usage + `,"cache_creation_input_tokens":10}}`, 6080},
		{"at the long-context line", testTable, AnthropicMessages, `"m"`, `{` + usage + `,"cache_read_input_tokens":99000}}`, 105_000},
		{"over it", testTable, AnthropicMessages, `"m"`, `{` + usage + `,"cache_read_input_tokens":100000}}`, 8000 + 3000 + 80_000},
		{"iterations", testTable, AnthropicMessages, `"m"`, fixture(t, "messages-compacted.json"), 210_000*4 + 2300*20},
		{"an advisor", testTable, AnthropicMessages, `"m"`, `{` + usage + `,"iterations":[{"type":"advisor_message","model":"plain","input_tokens":1,"output_tokens":1}]}}`, 6030},
		{"regional host", testTable.At("eu.api.openai.com"), OpenAIResponses, `"tiered"`, `{` + usage + `}}`, 6600},
		{"global host", testTable.At("api.openai.com"), OpenAIResponses, `"tiered"`, `{` + usage + `}}`, 6000},
		{"flex", testTable, OpenAIResponses, `"tiered"`, `{"service_tier":"flex",` + usage + `}}`, 3000},
		{"priority", testTable, OpenAIResponses, `"tiered"`, `{"service_tier":"priority",` + usage + `}}`, 12_000},
		{"another model", testTable, OpenAIResponses, `"m"`, `{"model":"plain",` + usage + `}}`, 7500},
		{"an unknown model", testTable, OpenAIResponses, `"m"`, `{"model":"who",` + usage + `}}`, 6000},
		{"an override, rounded once", cheap, OpenAIResponses, `"alias"`, `{"model":"plain",` + usage + `}}`, 1},
		{"billed searches", testTable, OpenAIResponses, `"m"`, `{"tool_usage":{"web_search":{"num_requests":3}},` + usage + `}}`, 36_000},
		{"incomplete", testTable, OpenAIResponses, `"m"`, `data: {"type":"response.incomplete","response":{` + usage + `}}}`, 6000},
		{"no bound", testTable, OpenAIResponses, `"m","service_tier":"priority"`, `{` + usage + `}}`, 6000},
		{"audio", testTable, OpenAIChat, `"voice"`, `{"usage":{"prompt_tokens":10,"completion_tokens":10,"prompt_tokens_details":{"audio_tokens":9},"completion_tokens_details":{"audio_tokens":8}}}`, 4 + 9*32 + 2*20 + 8*64},
		{"Chat's search", testTable, OpenAIChat, `"m","web_search_options":{}`, `{"usage":{"prompt_tokens":1,"completion_tokens":1}}`, 10_024},
	} {
		if got, _, ok := costOf(openWith(t, c.table, c.format, `{"model":`+c.request+`}`), c.response); !ok || got != c.want {
			t.Errorf("%s: %v, %v, want %v", c.name, got, ok, c.want)
		}
	}
}

func TestALargeResponseIsNotKept(t *testing.T) {
	filler := bytes.Repeat([]byte(`{[\"\\ text `), 1000)
	for _, key := range []string{"content", "output"} {
		tally := open(t, OpenAIResponses, `{"model":"m"}`).Tally("text/event-stream")
		_, _ = tally.Write([]byte(`data: {"type":"response.completed","response":{"output":[{"` + key + `":"`))
		for range 300 {
			_, _ = tally.Write(filler)
		}
		_, _ = tally.Write([]byte(`"}],"usage":{"input_tokens":1,"output_tokens":1}}}`))
		if cost, _, ok := tally.Cost(); !ok || cost != 24 || cap(tally.skim.kept) > 4096 {
			t.Errorf("%s: %v, %v, keeping %d bytes", key, cost, ok, cap(tally.skim.kept))
		}
	}
	for _, endless := range []string{"[", `"a"`, `"type":`} {
		tally := open(t, OpenAIResponses, `{"model":"m"}`).Tally("")
		_, _ = tally.Write([]byte(`{"usage":` + strings.Repeat(endless, 3*maxSkimmed/len(endless))))
		if _, _, ok := tally.Cost(); ok || cap(tally.skim.kept) > 2*maxSkimmed {
			t.Errorf("%s: %v, keeping %d bytes", endless, ok, cap(tally.skim.kept))
		}
	}
}

func FuzzTally(f *testing.F) {
	for _, c := range fixtures {
		f.Add(fixture(f, c.name+".sse"), uint16(100))
		f.Add(fixture(f, c.name+".json"), uint16(100))
	}
	f.Fuzz(func(t *testing.T, response string, split uint16) {
		for _, c := range fixtures {
			call := open(t, c.format, `{"model":"m"}`)
			at := min(int(split), len(response))
			tally := call.Tally("")
			_, _ = tally.Write([]byte(response[:at]))
			_, _ = tally.Write([]byte(response[at:]))
			got, _, gotOK := tally.Cost()
			if want, _, wantOK := costOf(call, response); got != want || gotOK != wantOK {
				t.Fatalf("split at %d: %v, whole: %v", at, got, want)
			}
		}
	})
}

func BenchmarkTally(b *testing.B) {
	call := open(b, AnthropicMessages, `{"model":"m"}`)
	stream := strings.Repeat("event: content_block_delta\n"+`data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"a few words of text"}}`+"\n\n", 1000)
	b.SetBytes(int64(len(stream)))
	for b.Loop() {
		costOf(call, stream)
	}
}
