package meter

import (
	"cmp"
	"encoding/json"
)

var messagesKeys = keys(`type model message delta stop_reason usage input_tokens output_tokens
	cache_read_input_tokens cache_creation_input_tokens cache_creation ephemeral_5m_input_tokens
	ephemeral_1h_input_tokens server_tool_use web_search_requests speed inference_geo iterations`)

// messagesUsage is the usage of a message, or of one of its iterations.
type messagesUsage struct {
	Type    string  `json:"type"`
	Model   string  `json:"model"`
	Input   *uint64 `json:"input_tokens"`
	Output  *uint64 `json:"output_tokens"`
	Read    uint64  `json:"cache_read_input_tokens"`
	Written uint64  `json:"cache_creation_input_tokens"`
	ByTTL   struct {
		Short uint64 `json:"ephemeral_5m_input_tokens"`
		Long  uint64 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
	Tools struct {
		Searches uint64 `json:"web_search_requests"`
	} `json:"server_tool_use"`
	Speed      string          `json:"speed"`
	Geo        string          `json:"inference_geo"`
	Iterations []messagesUsage `json:"iterations"`
}

// update takes a later report. Its counts are totals so far, and it may omit any but the output.
func (u *messagesUsage) update(later messagesUsage) {
	if u.Input == nil || (later.Input != nil && *later.Input > 0) {
		u.Input = later.Input
	}
	u.Output = later.Output
	u.Read, u.Written = cmp.Or(later.Read, u.Read), cmp.Or(later.Written, u.Written)
	u.ByTTL, u.Tools = cmp.Or(later.ByTTL, u.ByTTL), cmp.Or(later.Tools, u.Tools)
	u.Speed, u.Geo = cmp.Or(later.Speed, u.Speed), cmp.Or(later.Geo, u.Geo)
	if later.Iterations != nil {
		u.Iterations = later.Iterations
	}
}

// pass counts a cache write of unstated lifetime as the longest that the request asked for.
func (u *messagesUsage) pass(model string, long bool) (pass, bool) {
	if u.Input == nil || u.Output == nil || !sane(*u.Input, *u.Output, u.Read, u.Written, u.ByTTL.Short, u.ByTTL.Long) {
		return pass{}, false
	}
	p := pass{model: cmp.Or(u.Model, model), input: *u.Input, output: *u.Output, read: u.Read, write: u.ByTTL.Short, writeLong: u.ByTTL.Long}
	if rest := u.Written - min(u.Written, p.write+p.writeLong); long {
		p.writeLong += rest
	} else {
		p.write += rest
	}
	return p, true
}

type messagesReader struct {
	call  *Call
	model string
	usage messagesUsage
	// counted says that usage came after the output, and stopped that no more output follows.
	counted, stopped bool
}

func (r *messagesReader) read(text []byte, whole bool) error {
	type message struct {
		Model string        `json:"model"`
		Usage messagesUsage `json:"usage"`
	}
	var e struct {
		message
		Type    string  `json:"type"`
		Message message `json:"message"`
		Delta   struct {
			StopReason string `json:"stop_reason"`
		} `json:"delta"`
	}
	if err := json.Unmarshal(text, &e); err != nil {
		return err
	}
	switch {
	case whole:
		r.model, r.usage, r.counted, r.stopped = e.Model, e.Usage, true, true
	case e.Type == "message_start":
		r.model, r.usage, r.counted, r.stopped = e.Message.Model, e.Message.Usage, false, false
	case e.Type == "message_delta":
		r.usage.update(e.Usage)
		r.counted, r.stopped = true, e.Delta.StopReason != ""
	case e.Type == "message_stop":
		r.stopped = true
	}
	return nil
}

func (r *messagesReader) report() (report, bool) {
	u := &r.usage
	total, ok := u.pass(r.model, r.call.writesLong)
	if !ok || !r.counted || !r.stopped || !sane(u.Tools.Searches) {
		return report{}, false
	}
	// The totals leave out compactions and advisors. The other iterations are
	// more exact than the totals, if they account for them.
	var apart, rounds []pass
	var prompt, output uint64
	for _, iteration := range u.Iterations {
		p, ok := iteration.pass(r.model, r.call.writesLong)
		switch {
		case !ok:
			return report{}, false
		case iteration.Type == "message" || iteration.Type == "fallback_message":
			rounds, prompt, output = append(rounds, p), prompt+p.prompt(), output+p.output
		default:
			apart = append(apart, p)
		}
	}
	if prompt < total.prompt() || output < total.output {
		rounds = []pass{total}
	}
	out := report{passes: append(rounds, apart...), tier: r.call.tier, searches: u.Tools.Searches}
	if u.Speed != "" {
		out.tier = tierOf(u.Speed)
	}
	geo := cmp.Or(u.Geo, r.call.geo)
	out.regional = geo != "" && geo != "global" && geo != "not_available"
	return out, true
}
