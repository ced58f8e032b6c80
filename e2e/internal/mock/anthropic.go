package mock

import (
	"bytes"
	"encoding/json"
	"fmt"
)

var messages = format{
	limit: func(r request) int { return r.MaxTokens },
	input: func(body []byte) usage {
		all := tokens(len(body))
		var u usage
		if bytes.Contains(body, []byte(`"cache_control"`)) {
			u.cacheRead, u.cacheWrite = all/2, all/4
		}
		if bytes.Contains(body, []byte(`"1h"`)) {
			u.cacheWrite1h = all / 8
		}
		u.input = all - u.cacheRead - u.cacheWrite - u.cacheWrite1h
		return u
	},
	whole: func(a *answer) {
		content := []object{{"type": "text", "text": a.Text}}
		if a.Tool != nil {
			content = append(content, a.toolUse(a.Tool.Arguments))
		}
		message := a.message(content, a.usage.output)
		message["stop_reason"] = a.stopReason()
		a.send(message)
	},
	stream: func(a *answer) {
		a.event("message_start", object{"message": a.message([]object{}, 1)})
		a.event("content_block_start", object{"index": 0, "content_block": object{"type": "text", "text": ""}})
		a.event("ping", object{})
		a.event("content_block_delta", object{"index": 0, "delta": object{"type": "text_delta", "text": a.Text}})
		a.midway()
		a.event("content_block_stop", object{"index": 0})
		if a.Tool != nil {
			a.event("content_block_start", object{"index": 1, "content_block": a.toolUse("{}")})
			a.event("content_block_delta", object{"index": 1, "delta": object{"type": "input_json_delta", "partial_json": a.Tool.Arguments}})
			a.event("content_block_stop", object{"index": 1})
		}
		a.event("message_delta", object{
			"delta": object{"stop_reason": a.stopReason(), "stop_sequence": nil},
			"usage": object{"output_tokens": a.usage.output},
		})
		a.event("message_stop", object{})
	},
}

func (a *answer) message(content []object, output int) object {
	u := a.usage
	return object{
		"id": fmt.Sprint("msg_", a.id), "type": "message", "role": "assistant", "model": a.Model,
		"content": content, "stop_reason": nil, "stop_sequence": nil,
		"usage": object{
			"input_tokens": u.input, "output_tokens": output, "service_tier": "standard",
			"cache_read_input_tokens": u.cacheRead, "cache_creation_input_tokens": u.cacheWrite + u.cacheWrite1h,
			"cache_creation": object{"ephemeral_5m_input_tokens": u.cacheWrite, "ephemeral_1h_input_tokens": u.cacheWrite1h},
		},
	}
}

func (a *answer) toolUse(input string) object {
	return object{"type": "tool_use", "id": fmt.Sprint(ToolCallID, a.id), "name": a.Tool.Name, "input": json.RawMessage(input)}
}

func (a *answer) stopReason() string {
	switch {
	case a.truncated:
		return "max_tokens"
	case a.Tool != nil:
		return "tool_use"
	}
	return "end_turn"
}
