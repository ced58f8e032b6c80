package meter

import "strings"

// readOpenAI reads what Chat Completions and Responses share.
func (c *Call) readOpenAI() {
	name := c.body.get("service_tier").text()
	c.tier, c.anyTier = tierOf(name), name == "" || name == "auto"
	c.regional = c.table.regional
	// OpenAI writes to its cache unasked.
	c.writesCache = true
	if mode := c.body.get("reasoning").object().get("mode").text(); mode != "" && mode != "standard" {
		c.noBound("the reasoning mode "+quote(mode)+" bills the tokens of any number of passes",
			"choose a model or setting with the standard reasoning mode")
	}
}

func (c *Call) readChat() {
	top := c.body
	c.readOpenAI()
	c.readLimit("max_completion_tokens", "max_tokens")
	c.choices = max(1, top.get("n").count(), top.get("best_of").count())
	if c.choices > maxChoices {
		top.doc.refuse("it asks for more than %d choices", maxChoices)
	}
	c.predicted = textTokens(top.get("prediction").raw())
	c.audioOut = top.get("audio").given()
	for modality := range top.get("modalities").elements() {
		c.audioOut = c.audioOut || modality.text() != "text"
	}
	c.searchesOnce = top.get("web_search_options").given() || strings.Contains(c.name, "-search-")
	options := top.get("stream_options").object()
	switch {
	case !top.get("stream").flag() || options.get("include_usage").flag():
	case options.given():
		c.reporting = []edit{options.set("include_usage", "true")}
	default:
		c.reporting = []edit{top.set("stream_options", `{"include_usage":true}`)}
	}
}

func (c *Call) readResponses() {
	top := c.body
	c.readOpenAI()
	c.readLimit("max_output_tokens")
	if top.get("previous_response_id").given() || top.get("conversation").given() {
		c.byReference = true
	}
	if top.get("prompt").given() {
		c.byReference = true
		c.noBound("a saved prompt may bring tools of its own", "send the prompt's text")
	}
	if agents := top.get("multi_agent").object(); agents.given() && agents.get("enabled").kind() != 'f' {
		c.noBound("the provider may start any number of agents", "leave out multi_agent")
	}
	if top.get("background").flag() && !top.get("stream").flag() {
		c.noBound("a background response reports no usage unless it is streamed", `add "stream": true or leave out background`)
	}
	for entry := range top.get("context_management").elements() {
		c.compactFrom(entry.object().get("compact_threshold").count())
	}
	if input := top.get("input"); input.kind() == '[' {
		for item := range input.elements() {
			c.readItem(item.object())
		}
	}
}

// readItem finds the items that the provider fills in from what it has stored.
func (c *Call) readItem(item object) {
	switch item.get("type").text() {
	case "":
		c.byReference = c.byReference || !item.get("content").given()
	case "reasoning", "compaction":
		c.byReference = c.byReference || (item.get("id").given() && item.get("encrypted_content").text() == "")
	case "item_reference", "web_search_call", "file_search_call", "image_generation_call", "code_interpreter_call":
		c.byReference = c.byReference || item.get("id").given()
	case "compaction_trigger":
		c.compactFrom(0)
	}
}

func (c *Call) readOpenAITool(tool object) {
	switch kind := tool.get("type").text(); {
	case kind == "function" || kind == "custom" || kind == "namespace":
	case kind == "" && tool.get("definition").given():
		// An entry in an update of the tools defines one, or restores one that was defined before.
		if defined := tool.get("definition").object(); defined.get("type").text() != "" {
			c.readOpenAITool(defined)
		} else {
			c.serverTool("")
		}
	case kind == "" && tool.get("reference").given():
	case kind == "tool_search" && tool.get("execution").text() == "client":
	case kind == "local_shell" || kind == "apply_patch" || kind == "computer" || kind == "computer_use_preview",
		kind == "shell" && tool.get("environment").object().get("type").text() == "local":
		c.input += builtInToolTokens
	case strings.HasPrefix(kind, "web_search") && c.format == OpenAIResponses:
		c.input += builtInToolTokens
		c.search = &search{c.body, "max_tool_calls", c.body.get("max_tool_calls").count()}
	default:
		c.serverTool(kind)
	}
}
