package mock

import (
	"cmp"
	"fmt"
)

// OpenAI caches unasked, and counts the cached tokens among the input.
func openAIInput(body []byte) usage {
	all := tokens(len(body))
	return usage{input: all - all/3, cacheRead: all / 3}
}

func (a *answer) openAIUsage(input, output string) object {
	u := a.usage
	return object{
		input: u.input + u.cacheRead, input + "_details": object{"cached_tokens": u.cacheRead},
		output: u.output, output + "_details": object{"reasoning_tokens": u.output / 2},
		"total_tokens": u.input + u.cacheRead + u.output,
	}
}

func (a *answer) openAIObject(kind string) object {
	return object{"id": fmt.Sprint("answer_", a.id), "object": kind, "model": a.Model, "service_tier": cmp.Or(a.tier(), "default")}
}

var chat = format{
	limit: func(r request) int { return cmp.Or(r.MaxCompletionTokens, r.MaxTokens) },
	input: openAIInput,
	whole: func(a *answer) {
		message := object{"role": "assistant", "content": a.Text}
		if a.Tool != nil {
			message["tool_calls"] = a.toolCalls()
		}
		whole := a.completion("chat.completion", object{"index": 0, "message": message, "finish_reason": a.finishReason()})
		whole["usage"] = a.openAIUsage("prompt_tokens", "completion_tokens")
		a.send(whole)
	},
	stream: func(a *answer) {
		const kind = "chat.completion.chunk"
		send := func(chunk object) { a.write(fmt.Sprintf("data: %s\n", encode(chunk))) }
		send(a.completion(kind, object{"index": 0, "delta": object{"role": "assistant", "content": a.Text}}))
		a.midway()
		if a.Tool != nil {
			send(a.completion(kind, object{"index": 0, "delta": object{"tool_calls": a.toolCalls()}}))
		}
		send(a.completion(kind, object{"index": 0, "delta": object{}, "finish_reason": a.finishReason()}))
		// As at OpenAI, a stream that does not ask is billed and not told.
		if a.StreamOptions.IncludeUsage {
			last := a.completion(kind)
			last["usage"] = a.openAIUsage("prompt_tokens", "completion_tokens")
			send(last)
		}
		a.write("data: [DONE]\n\n")
	},
}

func (a *answer) completion(kind string, choices ...object) object {
	completion := a.openAIObject(kind)
	completion["created"], completion["choices"], completion["usage"] = 1, append([]object{}, choices...), nil
	return completion
}

func (a *answer) toolCalls() []object {
	return []object{{"index": 0, "id": fmt.Sprint(ToolCallID, a.id), "type": "function", "function": object{"name": a.Tool.Name, "arguments": a.Tool.Arguments}}}
}

func (a *answer) finishReason() string {
	return map[string]string{"max_tokens": "length", "tool_use": "tool_calls", "end_turn": "stop"}[a.stopReason()]
}

var responses = format{
	limit: func(r request) int { return r.MaxOutputTokens },
	input: openAIInput,
	whole: func(a *answer) { a.send(a.finalResponse()) },
	stream: func(a *answer) {
		sequence := 0
		event := func(kind string, data object) {
			data["sequence_number"] = sequence
			sequence++
			a.event("response."+kind, data)
		}
		items := a.items()
		event("created", object{"response": a.response("in_progress", []object{})})
		event("output_item.added", object{"output_index": 0, "item": a.textItem("in_progress")})
		event("content_part.added", object{"item_id": items[0]["id"], "output_index": 0, "content_index": 0, "part": outputText("")})
		event("output_text.delta", object{"item_id": items[0]["id"], "output_index": 0, "content_index": 0, "delta": a.Text, "logprobs": []object{}})
		a.midway()
		for i, item := range items {
			if i > 0 {
				event("output_item.added", object{"output_index": i, "item": item})
			}
			event("output_item.done", object{"output_index": i, "item": item})
		}
		final := a.finalResponse()
		event(fmt.Sprint(final["status"]), object{"response": final})
	},
}

func (a *answer) response(status string, output []object) object {
	response := a.openAIObject("response")
	response["created_at"], response["status"], response["output"], response["usage"] = 1, status, output, nil
	return response
}

func (a *answer) finalResponse() object {
	response := a.response("completed", a.items())
	if a.truncated {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	response["usage"] = a.openAIUsage("input_tokens", "output_tokens")
	return response
}

func outputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func (a *answer) textItem(status string, content ...object) object {
	return object{"type": "message", "id": fmt.Sprint("msg_", a.id), "role": "assistant", "status": status, "content": append([]object{}, content...)}
}

func (a *answer) items() []object {
	items := []object{a.textItem("completed", outputText(a.Text))}
	if a.Tool == nil {
		return items
	}
	kind, field := "function_call", "arguments"
	if a.Tool.Freeform {
		kind, field = "custom_tool_call", "input"
	}
	return append(items, object{
		"type": kind, "id": fmt.Sprint("tool_", a.id), "call_id": fmt.Sprint(ToolCallID, a.id), "status": "completed",
		"name": a.Tool.Name, field: a.Tool.Arguments,
	})
}
