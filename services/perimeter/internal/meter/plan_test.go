package meter

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/purse"
)

func TestReserveIsTheWorstCase(t *testing.T) {
	// Each case gives the cost in millionths for in tokens of input, of which framing is part.
	for _, c := range []struct {
		format Format
		body   string
		want   func(in float64) float64
	}{
		{AnthropicMessages, `"m","max_tokens":100`, func(in float64) float64 { return in*4 + 100*20 }},
		{AnthropicMessages, `"m","max_tokens":0,"cache_control":{}`, func(in float64) float64 { return in * 5 }},
		{AnthropicMessages, `"m","max_tokens":0,"system":[{"cache_control":{"ttl":"1h"}}]`, func(in float64) float64 { return in * 8 }},
		{AnthropicMessages, `"tiered","max_tokens":100`, func(in float64) float64 { return (in*4 + 100*20) * 11 / 10 }},
		{AnthropicMessages, `"tiered","max_tokens":100,"speed":"fast","inference_geo":"global"`, func(in float64) float64 { return in*8 + 100*40 }},
		{AnthropicMessages, `"m","max_tokens":100,"system":"` + strings.Repeat("a", 500_000) + `"`, func(float64) float64 { return 400_000*8 + 100*30 }},
		{AnthropicMessages, `"m","max_tokens":100,"thread":{}`, func(float64) float64 { return 400_000*8 + 100*30 }},
		{AnthropicMessages, `"m","max_tokens":100,"context_management":{"edits":[{"type":"compact_1"}]}`, func(in float64) float64 { return in*4 + 100*20 }},
		{AnthropicMessages, `"m","max_tokens":100,"compaction":{}`, func(in float64) float64 { return (2*in+100+128_000)*8 + 128_100*30 }},
		{AnthropicMessages, `"m","max_tokens":100,"tools":[{"type":"web_search_20250305","max_uses":1}]`, func(in float64) float64 {
			return (3*(in+16_000)+300+2*50_000)*8 + 300*30 + 10_000
		}},
		{OpenAIChat, `"m"`, func(in float64) float64 { return in*5 + 128_000*20 }},
		{OpenAIChat, `"m","max_tokens":100,"max_completion_tokens":10,"n":3,"prediction":"abc"`, func(in float64) float64 { return in*5 + 3*105*20 }},
		{OpenAIChat, `"m","max_tokens":100,"web_search_options":{}`, func(in float64) float64 { return (in+50_000)*5 + 100*20 + 10_000 }},
		{OpenAIChat, `"voice","max_tokens":100,"audio":{},"messages":[{"content":[{"type":"input_audio"}]}]`, func(float64) float64 { return 100_000*32 + 100*64 }},
		{OpenAIResponses, `"tiered","max_output_tokens":100`, func(in float64) float64 { return in*10 + 100*40 }},
		{OpenAIResponses, `"tiered","max_output_tokens":100,"service_tier":"flex"`, func(in float64) float64 { return in*5 + 100*20 }},
		{OpenAIResponses, `"m","max_output_tokens":100,"prompt_cache_options":{"ttl":"12h"}`, func(in float64) float64 { return in*8 + 100*20 }},
	} {
		body := `{"model":` + c.body + `}`
		plan, _ := open(t, c.format, body).Plan(1000 * dollar)
		want := money.Amount(math.Ceil(c.want(float64(len(body) + framingTokens))))
		if plan.Reserve != want || string(plan.Body) != body || plan.OutputLimit != 0 || plan.Cramped {
			t.Errorf("%s: reserved %v, want %v; sent %s", body, plan.Reserve, want, plan.Body)
		}
	}
}

func TestPlanChangesOnlyWhatItMust(t *testing.T) {
	for _, c := range []struct {
		format       Format
		left         money.Amount
		body, want   string
		limit, asked uint64
	}{
		{AnthropicMessages, 2 * dollar, `{ "max_tokens" : 128000 , "x":1.50, "model":"m" }` + "\n", `{ "max_tokens" : 16000 , "x":1.50, "model":"m" }` + "\n", 16_000, 128_000},
		{AnthropicMessages, 2 * dollar, `{"model":"m","thinking":{"budget_tokens":31999},"max_tokens":32000}`, `{"model":"m","thinking":{"budget_tokens":12000},"max_tokens":16000}`, 16_000, 32_000},
		{AnthropicMessages, 5 * dollar, `{"model":"m","max_tokens":9,"tools":[{"type":"web_search_20250305"}]}`, `{"model":"m","max_tokens":9,"tools":[{"type":"web_search_20250305","max_uses":1}]}`, 0, 0},
		{OpenAIChat, 2 * dollar, `{"model":"m","stream":true}`, `{"model":"m","stream":true,"stream_options":{"include_usage":true},"max_completion_tokens":16000}`, 16_000, 0},
		{OpenAIChat, 2 * dollar, `{"model":"m","stream":true,"stream_options":{},"max_tokens":99999,"max_completion_tokens":5}`, `{"model":"m","stream":true,"stream_options":{"include_usage":true},"max_tokens":16000,"max_completion_tokens":5}`, 16_000, 99_999},
		{OpenAIChat, 1000 * dollar, `{"model":"plain"}`, `{"model":"plain","max_completion_tokens":16000}`, 16_000, 0},
		{OpenAIResponses, 2 * dollar, `{"model":"tiered","service_tier":"auto","max_output_tokens":null}`, `{"model":"tiered","service_tier":"default","max_output_tokens":16000}`, 16_000, 0},
		{OpenAIResponses, 9000 * dollar, `{"model":"m","tools":[{"type":"web_search"}],"max_tool_calls":99}`, `{"model":"m","tools":[{"type":"web_search"}],"max_tool_calls":10}`, 0, 0},
	} {
		plan, fits := open(t, c.format, c.body).Plan(c.left)
		if !fits || string(plan.Body) != c.want || plan.OutputLimit != c.limit || plan.AskedOutputLimit != c.asked {
			t.Errorf("%s became %s, with limit %d for %d", c.body, plan.Body, plan.OutputLimit, plan.AskedOutputLimit)
		}
	}
	got := open(t, OpenAIChat, `{"model":"tiered","stream":true,"stream_options":{"include_usage":false}}`).Uncapped()
	if string(got.Body) != `{"model":"tiered","stream":true,"stream_options":{"include_usage":true}}` {
		t.Errorf("with no cap: %s", got.Body)
	}
}

func TestTheLimitFallsToAFloor(t *testing.T) {
	for body, floor := range map[string]uint64{
		`{"model":"m","max_tokens":128000}`:                                    256,
		`{"model":"m","max_tokens":128000,"thinking":{"budget_tokens":99999}}`: 1280,
	} {
		call := open(t, AnthropicMessages, body)
		least, fits := call.Plan(0)
		if _, almost := call.Plan(least.Reserve - 1); fits || almost {
			t.Errorf("%s fits in less than %v", body, least.Reserve)
		}
		plan, fits := call.Plan(least.Reserve)
		if !fits || !plan.Cramped || plan.OutputLimit != floor || open(t, AnthropicMessages, string(plan.Body)).budget >= floor {
			t.Errorf("%s became %s", body, plan.Body)
		}
	}
}

// job is an endless agent, and a provider that charges $5 and $25 for a million tokens.
type job struct {
	format Format
	size   func() int
	// greedy makes every call cost all that it can: a token for each byte, and the whole output limit.
	greedy bool
	// cut is the number of the call whose stream breaks off.
	cut int
}

// run goes on until the first refusal. It returns the provider's own tally, which
// leaves out the cut call unless the job is greedy, and what was stuck or refused.
func (j job) run(t *testing.T, random *rand.Rand) (tally, stuck, refused money.Amount) {
	t.Helper()
	p := purse.New(event.Usage{MoneyMillionths: uint64(5 * dollar)}, event.Usage{})
	for n := 1; ; n++ {
		limit := `"max_tokens":128000,`
		if j.format == OpenAIResponses {
			limit = ""
		}
		body := `{"model":"plain",` + limit + `"input":"` + strings.Repeat("x", j.size()) + `"}`
		call := open(t, j.format, body)
		var plan Plan
		hold, err := p.Reserve(t.Context(), event.Usage{}, func(left money.Amount) (_ money.Amount, _, fits bool) {
			plan, fits = call.Plan(left)
			return plan.Reserve, plan.Cramped, fits
		})
		if err != nil {
			return tally, stuck, plan.Reserve
		}
		var sent struct {
			Messages  uint64 `json:"max_tokens"`
			Responses uint64 `json:"max_output_tokens"`
		}
		if err := json.Unmarshal(plan.Body, &sent); err != nil {
			t.Fatal(err)
		}
		in, out := uint64(len(body)), sent.Messages+sent.Responses
		if ample := tally+stuck < 2*dollar; out == 0 || (ample && out < workingLimit) {
			t.Fatalf("after %v, the limit is %d", tally+stuck, out)
		}
		if !j.greedy {
			in, out = in/4, min(out, 200+random.Uint64N(8000))
		}
		response := fmt.Sprintf(`{"usage":{"input_tokens":%d,"output_tokens":%d}}`, in, out)
		if n != j.cut || j.greedy {
			tally += money.Amount(5*in + 25*out)
		}
		if n == j.cut {
			response = response[:len(response)-1]
		}
		cost, _, ok := costOf(call, response)
		if !ok {
			cost, stuck = plan.Reserve, plan.Reserve
		}
		hold.Settle(event.Usage{MoneyMillionths: uint64(cost)})
	}
}

// Of a $5 cap, only the reservation of the cut call and less than the input of
// the refused one go unspent. Both grow with the size of a request.
func TestMostOfTheCapIsUsableAndItIsNeverPassed(t *testing.T) {
	for _, c := range []struct {
		smallest, largest, cut int
		want                   money.Amount
	}{
		{1000, 1000, 0, 495 * money.Cent},
		{1000, 1000, 2, 445 * money.Cent},
		{1000, 40_000, 2, 4 * dollar},
		{40_000, 40_000, 2, 4 * dollar},
		{150_000, 150_000, 0, 4 * dollar},
		{1000, 200_000, 0, 370 * money.Cent},
		{200_000, 200_000, 2, 2 * dollar},
	} {
		least := money.Max
		for seed := range uint64(8) {
			random := rand.New(rand.NewPCG(seed, 5))
			j := job{
				format: []Format{AnthropicMessages, OpenAIResponses}[seed%2], greedy: seed >= 6, cut: c.cut,
				size: func() int { return c.smallest + random.IntN(c.largest-c.smallest+1) },
			}
			tally, stuck, refused := j.run(t, random)
			if tally > 5*dollar || tally <= c.want || tally+stuck+refused <= 5*dollar || (stuck > 0) != (c.cut > 0) {
				t.Errorf("%+v, seed %d: spent %v, with %v stuck and %v refused", c, seed, tally, stuck, refused)
			}
			least = min(least, tally)
		}
		t.Logf("requests of %d to %d bytes, cut: %v: at least %v", c.smallest, c.largest, c.cut > 0, least)
	}
}
