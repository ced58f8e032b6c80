package meter

import (
	"cmp"
	"encoding/json"
)

var (
	chatKeys = keys(`model service_tier choices usage prompt_tokens completion_tokens prompt_tokens_details
		completion_tokens_details cached_tokens cache_write_tokens audio_tokens`)
	responsesKeys = keys(`type response model service_tier status output action tool_usage web_search num_requests
		usage input_tokens output_tokens input_tokens_details output_tokens_details cached_tokens cache_write_tokens
		cache_write_tokens_details ttl_12h_tokens audio_tokens`)
)

// details are parts of a total of input or of output.
type details struct {
	Read    uint64 `json:"cached_tokens"`
	Written uint64 `json:"cache_write_tokens"`
	ByTTL   *struct {
		Long uint64 `json:"ttl_12h_tokens"`
	} `json:"cache_write_tokens_details"`
	Audio uint64 `json:"audio_tokens"`
}

// served is what both formats say of how a call was served.
type served struct {
	Model string `json:"model"`
	Tier  string `json:"service_tier"`
}

func (c *Call) openAIReport(s served, input, output *uint64, in, out details) (report, bool) {
	if input == nil || output == nil || !sane(*input, *output) ||
		in.Read > *input || in.Written > *input || in.Audio > *input || out.Audio > *output {
		return report{}, false
	}
	// The parts may overlap, and then the dearer one counts.
	rest := *input
	take := func(n uint64) uint64 {
		n = min(n, rest)
		rest -= n
		return n
	}
	p := pass{model: s.Model, output: *output - out.Audio, audioOut: out.Audio}
	p.audioIn, p.write, p.read = take(in.Audio), take(in.Written), take(in.Read)
	p.input = rest
	if in.ByTTL != nil {
		p.writeLong = min(in.ByTTL.Long, p.write)
	} else if c.writesLong {
		p.writeLong = p.write
	}
	p.write -= p.writeLong
	r := report{passes: []pass{p}, tier: c.tier, regional: c.regional}
	if s.Tier != "" && s.Tier != "auto" {
		r.tier = tierOf(s.Tier)
	}
	return r, true
}

type chatUsage struct {
	Input  *uint64 `json:"prompt_tokens"`
	Output *uint64 `json:"completion_tokens"`
	In     details `json:"prompt_tokens_details"`
	Out    details `json:"completion_tokens_details"`
}

type chatReader struct {
	call   *Call
	served served
	usage  chatUsage
	final  bool
}

// read takes usage as final only in a chunk with no choices, or at the end of
// the stream, because some servers send a running count.
func (r *chatReader) read(text []byte, whole bool) error {
	if string(text) == "[DONE]" {
		r.final = true
		return nil
	}
	var chunk struct {
		served
		Choices []struct{} `json:"choices"`
		Usage   *chatUsage `json:"usage"`
	}
	if err := json.Unmarshal(text, &chunk); err != nil {
		return err
	}
	r.served = served{cmp.Or(chunk.Model, r.served.Model), cmp.Or(chunk.Tier, r.served.Tier)}
	if chunk.Usage != nil {
		r.usage, r.final = *chunk.Usage, whole || len(chunk.Choices) == 0
	} else if len(chunk.Choices) > 0 {
		r.final = false
	}
	return nil
}

func (r *chatReader) report() (report, bool) {
	out, ok := r.call.openAIReport(r.served, r.usage.Input, r.usage.Output, r.usage.In, r.usage.Out)
	if r.call.searchesOnce {
		out.searches = r.call.choices
	}
	return out, ok && r.final
}

type response struct {
	served
	Status string `json:"status"`
	Output []struct {
		Type   string          `json:"type"`
		Action json.RawMessage `json:"action"`
	} `json:"output"`
	Tools struct {
		Search struct {
			Requests *uint64 `json:"num_requests"`
		} `json:"web_search"`
	} `json:"tool_usage"`
	Usage struct {
		Input  *uint64 `json:"input_tokens"`
		Output *uint64 `json:"output_tokens"`
		In     details `json:"input_tokens_details"`
		Out    details `json:"output_tokens_details"`
	} `json:"usage"`
}

// searches leaves out opening a page and finding in one, which have no fee.
func (r *response) searches() (n uint64) {
	if r.Tools.Search.Requests != nil {
		return *r.Tools.Search.Requests
	}
	for _, item := range r.Output {
		var action struct{ Type string }
		_ = json.Unmarshal(item.Action, &action) // What cannot be read counts as a search.
		if item.Type == "web_search_call" && action.Type != "open_page" && action.Type != "find_in_page" {
			n++
		}
	}
	return n
}

type responsesReader struct {
	call  *Call
	final response
}

func (r *responsesReader) read(text []byte, whole bool) error {
	if whole {
		return json.Unmarshal(text, &r.final)
	}
	var e struct {
		Type     string   `json:"type"`
		Response response `json:"response"`
	}
	if err := json.Unmarshal(text, &e); err != nil {
		return err
	}
	if e.Type == "response.completed" || e.Type == "response.incomplete" || e.Type == "response.failed" {
		r.final = e.Response
	}
	return nil
}

func (r *responsesReader) report() (report, bool) {
	f := &r.final
	out, ok := r.call.openAIReport(f.served, f.Usage.Input, f.Usage.Output, f.Usage.In, f.Usage.Out)
	out.searches = f.searches()
	return out, ok && sane(out.searches) && f.Status != "queued" && f.Status != "in_progress"
}
