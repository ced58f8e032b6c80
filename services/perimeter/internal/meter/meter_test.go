package meter

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

const dollar = money.Dollar

// testTable has made-up models, so that refreshing the prices changes no test.
// At $1 for a million tokens, a token costs one millionth.
var testTable = Table{models: map[string]model{
	"m": {
		ContextTokens: 400_000, MaxOutputTokens: 128_000, WebSearch: new(money.Cent),
		Rows: []manifest.Price{
			{Input: 4 * dollar, Output: 20 * dollar, CacheRead: new(dollar)},
			{AboveTokens: 100_000, Input: 8 * dollar, Output: 30 * dollar},
		},
	},
	"tiered": {
		ContextTokens: 400_000, MaxOutputTokens: 128_000, RegionalPercent: 110, WebSearch: new(money.Cent), tiered: true,
		Rows: []manifest.Price{
			{Input: 4 * dollar, Output: 20 * dollar},
			{AboveTokens: 100_000, Input: 12 * dollar, Output: 30 * dollar},
			{Tier: "flex", Input: 2 * dollar, Output: 10 * dollar},
			{Tier: "priority", Input: 8 * dollar, Output: 40 * dollar},
		},
	},
	"voice": {ContextTokens: 100_000, AudioInput: 32 * dollar, AudioOutput: 64 * dollar, Rows: []manifest.Price{{Input: 4 * dollar, Output: 20 * dollar}}},
	"plain": {Rows: []manifest.Price{{Input: 5 * dollar, Output: 25 * dollar}}},
}}

func open(t testing.TB, f Format, body string) *Call {
	t.Helper()
	return openWith(t, testTable, f, body)
}

func openWith(t testing.TB, table Table, f Format, body string) *Call {
	t.Helper()
	call, err := Open(f, nil, []byte(body), table)
	if err != nil {
		t.Fatalf("%.200s: %v", body, err)
	}
	return call
}

func TestFormatOf(t *testing.T) {
	for want, paths := range map[Format][]string{
		AnthropicMessages: {"/v1/messages", "/anthropic/v1/messages", "/V1//Messages/", "/v1/%6dessages", "/v1%252Fmessages", "/v1/messages;a", "/v1/messages/x/..", `/v1\messages`, "/v1/messages%3Fx/y"},
		OpenAIChat:        {"/v1/chat/completions", "/openai/deployments/d/chat/completions", "/chat/./completions%20"},
		OpenAIResponses:   {"/v1/responses", "/responses", "/a%3Fb/responses"},
		0:                 {"", "/", "/v1/messages/count_tokens", "/v1/messages/batches", "/v1/responses/compact", "/v1/completions", "/channels/1/messages", "/myresponses", "/%"},
	} {
		for _, path := range paths {
			if got, ok := FormatOf(http.MethodPost, path); got != want || ok != (want != 0) {
				t.Errorf("%q is format %d, want %d", path, got, want)
			}
		}
	}
	for method, want := range map[route.Method]bool{"post": true, http.MethodGet: false} {
		if _, got := FormatOf(method, "/v1/messages"); got != want {
			t.Errorf("%s: %v", method, got)
		}
	}
}

func TestProviders(t *testing.T) {
	for name, want := range map[string]bool{"api.anthropic.com": true, "api.openai.com": true, "eu.api.openai.com": true, "openai.com": false} {
		if got := (egress.Policy{Entries: Providers()}).AllowsName(name, 8443); got != want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestErrorBody(t *testing.T) {
	why := problem.Refused("spent", `no "money"`).Fix("add some")
	const message = `"message":"bailey: no \"money\"; add some"`
	for f, want := range map[Format]string{
		AnthropicMessages: `{"type":"error","error":{"type":"billing_error",` + message + `}}`,
		OpenAIChat:        `{"error":{"type":"insufficient_quota",` + message + `,"param":null,"code":"spent"}}`,
		0:                 `{"type":"error","error":{"type":"billing_error",` + message + `,"param":null,"code":"spent"}}`,
	} {
		if got := ErrorBody(f, http.StatusPaymentRequired, why); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBuiltInPricesAreWhole(t *testing.T) {
	var file struct {
		Version int
		Dated   string
		Sources []string
		Models  []model
	}
	decoder := json.NewDecoder(strings.NewReader(string(pricesFile)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&file); err != nil || len(file.Sources) == 0 {
		t.Fatal(err, file.Sources)
	}
	if _, err := time.Parse(time.DateOnly, BuiltIn().Dated()); err != nil {
		t.Error(err)
	}
	for name, m := range BuiltIn().models {
		if !m.has(tierStandard) || m.ContextTokens > defaultContextTokens {
			t.Errorf("%s: %+v", name, m)
		}
		for _, p := range m.Rows {
			if p.Input == 0 || p.Output == 0 || p.CacheRead == nil || p.CacheWrite == nil || p.CacheWrite1h == nil {
				t.Errorf("%s: %+v", name, p)
			}
		}
	}
	// The agents' default models.
	for _, name := range []string{"claude-opus-5-6", "gpt-6.3-astra", "claude-sonnet-4-5", "claude-haiku-4-5-20251001", "claude-sonnet-4-6", "claude-haiku-5-5"} {
		if _, ok := BuiltIn().find(name); !ok {
			t.Errorf("%s has no price", name)
		}
	}
}

func TestOnlyADateIsDroppedFromAName(t *testing.T) {
	for name, want := range map[string]bool{"m-20260101": true, "m-2026-01-01": true, "m-pro": false, "m-2": false, "M": false, "m-20260101-pro": false, "x/m": false} {
		_, err := Open(OpenAIChat, nil, []byte(`{"model":"`+name+`"}`), testTable)
		if want != (err == nil) {
			t.Errorf("%s: %v", name, err)
		}
		if !want && (!problem.Is(err, ReasonNoPrice) || !strings.Contains(problem.From(err).Hint, "--price "+name+"=IN,OUT")) {
			t.Errorf("%s: %#v", name, err)
		}
	}
}

func TestOverrides(t *testing.T) {
	standard := manifest.Price{Model: "tiered", Input: dollar, Output: dollar}
	priority := manifest.Price{Model: "tiered", Tier: "fast", Input: 50 * dollar, Output: dollar}
	for _, c := range []struct {
		name                           string
		table                          Table
		standard, long, flex, priority money.Amount
	}{
		{"a standard price drops every row", testTable.With([]manifest.Price{standard}), 1, 1, 1, 1},
		{"a tier's price drops only that tier", testTable.With([]manifest.Price{priority}), 4, 12, 2, 50},
		{"order in one layer does not matter", testTable.With([]manifest.Price{priority, standard}), 1, 1, 1, 50},
		{"a later layer wins", testTable.With([]manifest.Price{priority}).With([]manifest.Price{standard}), 1, 1, 1, 1},
		{"the original is unchanged", testTable, 4, 12, 2, 8},
	} {
		m, _ := c.table.find("tiered-20260101")
		in := func(t tier, tokens uint64) money.Amount { return m.rates(OpenAIChat, t, tokens).input / dollar }
		got := [4]money.Amount{in(tierStandard, 1), in(tierStandard, 200_000), in(tierFlex, 1), in(tierPriority, 1)}
		if got != [4]money.Amount{c.standard, c.long, c.flex, c.priority} || m.ContextTokens != 400_000 || m.MaxOutputTokens != 128_000 {
			t.Errorf("%s: %d, %+v", c.name, got, m)
		}
	}
	table := testTable.With([]manifest.Price{standard})
	if err := openWith(t, table, OpenAIChat, `{"model":"tiered","service_tier":"priority"}`).Unbounded(); !problem.Is(err, ReasonNoPrice) {
		t.Errorf("a dropped tier: %v", err)
	}
	if plan, _ := openWith(t, table, OpenAIChat, `{"model":"tiered"}`).Plan(money.Max); !strings.Contains(string(plan.Body), `"service_tier":"default"`) {
		t.Errorf("the project may still choose the dropped tier: %s", plan.Body)
	}
}
