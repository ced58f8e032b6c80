package mock

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// Call is one request for a model's answer.
type Call struct {
	// Number counts from 1.
	Number      int
	Path, Model string
	Stream      bool
	// Limit is on output tokens. Zero is none.
	Limit int
	// Tools are the names of those that the client offers.
	Tools []string
	Body  string
}

// Reply is what the model does. A provider adds the input tokens.
type Reply struct {
	Text string
	Tool *ToolCall
	// Tokens is how many it writes, if the call's limit lets it. Zero goes by the text's length.
	Tokens int
	// Midway runs once a stream's text has been sent, or before a whole answer is.
	Midway func()
	// Cut breaks the connection at that point. The call is billed all the same.
	Cut bool
	// Status, if set, is that of an error, which is free.
	Status int
}

// ToolCall asks the client to run one of its tools.
type ToolCall struct {
	Name string
	// Arguments is a JSON object. A tool with Freeform input takes any text.
	Arguments string
	Freeform  bool
}

// ToolCallID begins each tool call's id, and so is in each request that carries a tool's result.
const ToolCallID = "call_from_the_mock_"

// Script plays the model. It may be called concurrently.
type Script func(Call) Reply

// Provider speaks Anthropic's Messages and OpenAI's Chat Completions and Responses.
type Provider struct {
	// Key is the only one that it accepts.
	Key    string
	Script Script

	mu    sync.Mutex
	calls []Call
	tally int64
}

// Calls are those that had the key, in order of arrival.
func (p *Provider) Calls() []Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

// Tally is the bill so far in millionths of a dollar, each call rounded up.
func (p *Provider) Tally() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tally
}

type object = map[string]any

// request is what the provider reads of a body, in any of the formats.
type request struct {
	Model               string
	Stream              bool
	MaxTokens           int    `json:"max_tokens"`
	MaxCompletionTokens int    `json:"max_completion_tokens"`
	MaxOutputTokens     int    `json:"max_output_tokens"`
	ServiceTier         string `json:"service_tier"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Tools []struct {
		Name     string
		Function struct{ Name string }
	}
}

// answer is one call on its way back.
type answer struct {
	Reply
	request
	w     http.ResponseWriter
	id    int
	usage usage
	// truncated means that the limit ended it.
	truncated bool
}

// format is one of the three APIs.
type format struct {
	// limit reads only the fields that this API knows.
	limit func(request) int
	// input counts a body's tokens, and says what the cache did with them.
	input         func(body []byte) usage
	whole, stream func(*answer)
}

var formats = map[string]format{"/v1/messages": messages, "/v1/chat/completions": chat, "/v1/responses": responses}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	format, known := formats[r.URL.Path]
	a := &answer{w: w}
	switch {
	case r.Header.Get("X-Api-Key") != p.Key && r.Header.Get("Authorization") != "Bearer "+p.Key:
		a.fail(http.StatusUnauthorized, "that is not the key")
	case r.URL.Path == "/v1/messages/count_tokens":
		a.send(object{"input_tokens": tokens(len(body))})
	case r.URL.Path == "/v1/models":
		a.send(object{"object": "list", "data": []object{}, "has_more": false})
	case !known || r.Method != http.MethodPost:
		a.fail(http.StatusNotFound, "no such endpoint")
	case err != nil || json.Unmarshal(body, &a.request) != nil:
		a.fail(http.StatusBadRequest, "the body is not a request")
	default:
		p.call(a, format, r.URL.Path, body)
	}
}

func (p *Provider) call(a *answer, format format, path string, body []byte) {
	call := Call{Path: path, Model: a.Model, Stream: a.Stream, Limit: format.limit(a.request), Body: string(body)}
	for _, tool := range a.Tools {
		call.Tools = append(call.Tools, cmp.Or(tool.Name, tool.Function.Name))
	}
	p.mu.Lock()
	call.Number = len(p.calls) + 1
	p.calls = append(p.calls, call)
	p.mu.Unlock()

	price, listed := prices[strings.TrimSpace(a.Model+" "+a.tier())]
	if !listed {
		a.fail(http.StatusNotFound, fmt.Sprintf("the mock has no model %q on the tier %q", a.Model, a.ServiceTier))
		return
	}
	a.id, a.Reply = call.Number, p.Script(call)
	if a.Status != 0 {
		a.fail(a.Status, "the script says so")
		return
	}
	a.usage = format.input(body)
	a.usage.output = cmp.Or(a.Tokens, 17+tokens(len(a.Text)))
	if call.Limit > 0 && a.usage.output > call.Limit {
		a.usage.output, a.truncated = call.Limit, true
	}
	p.mu.Lock()
	p.tally += price.of(a.usage)
	p.mu.Unlock()

	if a.Stream {
		a.w.Header().Set("Content-Type", "text/event-stream")
		format.stream(a)
		return
	}
	a.midway()
	format.whole(a)
}

// tier is empty for the standard one.
func (r request) tier() string {
	if slices.Contains([]string{"auto", "default", "standard_only"}, r.ServiceTier) {
		return ""
	}
	return r.ServiceTier
}

func tokens(bytes int) int { return (bytes + 3) / 4 }

func (a *answer) midway() {
	if a.Midway != nil {
		a.Midway()
	}
	if a.Cut {
		panic(http.ErrAbortHandler)
	}
}

func encode(value object) []byte {
	var out bytes.Buffer
	if err := json.NewEncoder(&out).Encode(value); err != nil {
		panic(err) // only a script's malformed arguments can cause it
	}
	return out.Bytes()
}

// A client that has left is billed regardless, so write errors are of no interest.
func (a *answer) write(text string) {
	_, _ = io.WriteString(a.w, text)
	_ = http.NewResponseController(a.w).Flush()
}

func (a *answer) send(value object) {
	a.w.Header().Set("Content-Type", "application/json")
	_, _ = a.w.Write(encode(value))
}

// event sends a server-sent event that is named, as its data's type is, by kind.
func (a *answer) event(kind string, data object) {
	data["type"] = kind
	a.write(fmt.Sprintf("event: %s\ndata: %s\n", kind, encode(data)))
}

// fail answers in a shape that both providers' clients read.
func (a *answer) fail(status int, message string) {
	a.w.Header().Set("Content-Type", "application/json")
	a.w.WriteHeader(status)
	a.send(object{"type": "error", "error": object{"type": "api_error", "message": message}})
}
