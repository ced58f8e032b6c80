"""Calls each API through its official SDK, whole and streamed, as a user's program would."""
import json

import anthropic
import openai

ask = [{"role": "user", "content": "Say hello."}]
schema = {"type": "object", "properties": {"city": {"type": "string"}}}

claude = anthropic.Anthropic(max_retries=0)
cached = [{"type": "text", "text": "Be brief. " * 99, "cache_control": {"type": "ephemeral", "ttl": "1h"}}]
call = dict(model="claude-sonnet-4-6", messages=ask, system=cached, tools=[{"name": "weather", "input_schema": schema}])
whole = claude.messages.create(max_tokens=1000, **call)
with claude.messages.stream(max_tokens=64000, **call) as stream:
    streamed = stream.get_final_message()
for message in whole, streamed:
    print("messages", message.content[0].text, message.content[1].input["city"])
print("counted", claude.messages.count_tokens(**call).input_tokens > 0)

gpt = openai.OpenAI(max_retries=0)
call = dict(model="gpt-4o-mini", messages=ask, tools=[{"type": "function", "function": {"name": "weather", "parameters": schema}}])
message = gpt.chat.completions.create(**call).choices[0].message
print("chat", message.content, json.loads(message.tool_calls[0].function.arguments)["city"])
# This stream does not ask for its usage, and like most programs it expects a choice in every chunk.
print("chat", "".join(chunk.choices[0].delta.content or "" for chunk in gpt.chat.completions.create(stream=True, **call)))

call = dict(model="gpt-5", input="Say hello.", tools=[{"type": "function", "name": "weather", "parameters": schema}])
whole = gpt.responses.create(service_tier="flex", **call)
with gpt.responses.stream(**call) as stream:
    streamed = stream.get_final_response()
for response in whole, streamed:
    print("responses", response.output_text, json.loads(response.output[1].arguments)["city"])
print("models", gpt.models.list().data)

try:
    claude.messages.create(model="claude-sonnet-4-6", max_tokens=1000, messages=[{"role": "user", "content": "overload"}])
except anthropic.APIStatusError as error:
    print("error", error.status_code)
