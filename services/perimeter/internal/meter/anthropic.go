package meter

import (
	"cmp"
	"net/http"
	"strings"
)

const (
	// builtInToolTokens covers the definition of a tool that a request only names.
	builtInToolTokens = 16_000
	defaultCompactAt  = 150_000
	longContextTokens = 1_000_000
)

func (c *Call) readMessages(header http.Header) {
	top := c.body
	c.readLimit("max_tokens")
	c.thinking = top.get("thinking").object()
	c.budget = c.thinking.get("budget_tokens").count()
	// service_tier only chooses whether prepaid capacity is used.
	c.tier = tierOf(top.get("speed").text())
	// With none stated, the workspace's default applies.
	c.geo = top.get("inference_geo").text()
	c.regional = c.geo != "global"
	if strings.Contains(strings.Join(header.Values("Anthropic-Beta"), ","), "context-1m") {
		c.model.ContextTokens = max(c.window(), longContextTokens)
	}
	if thread := top.get("thread").object(); thread.given() && thread.get("type").text() != "create" {
		c.byReference = true
	}
	if top.get("resumption").object().get("token").given() {
		c.byReference = true
	}
	for _, key := range []string{"container", "mcp_servers", "fallbacks"} {
		if v := top.get(key); v.given() && string(v.raw()) != "[]" {
			c.noBound(key+" lets the provider do work that the request does not limit", "leave out "+key)
		}
	}
	if top.get("compaction").given() {
		c.compacts = true
	}
	for element := range top.get("context_management").object().get("edits").elements() {
		edit := element.object()
		switch kind := edit.get("type").text(); {
		case strings.HasPrefix(kind, "compact_"):
			c.compactFrom(cmp.Or(edit.get("trigger").object().get("value").count(), defaultCompactAt))
		case !strings.HasPrefix(kind, "clear_"):
			c.noBound("the context edit "+quote(kind)+" is unknown", "leave it out")
		}
	}
}

func (c *Call) compactFrom(tokens uint64) {
	if !c.compacts || tokens < c.compactAt {
		c.compacts, c.compactAt = true, tokens
	}
}

func (c *Call) readAnthropicTool(tool object) {
	switch kind := tool.get("type").text(); {
	case kind == "" || kind == "custom":
	case hasAnyPrefix(kind, "bash_2", "text_editor_2", "computer_2", "computer_toolset_2", "browser_toolset_2", "memory_2", "wait_2"):
		c.input += builtInToolTokens
	case strings.HasPrefix(kind, "web_search_2"):
		// Later versions filter results with code execution, unless told not to.
		direct := kind == "web_search_20250305"
		for caller := range tool.get("allowed_callers").elements() {
			if direct = caller.text() == "direct"; !direct {
				break
			}
		}
		if !direct {
			c.noBound("web search may run code at the provider", `give the tool "allowed_callers": ["direct"]`)
		}
		if c.search != nil {
			c.noBound("it has two web search tools", "leave one out")
		}
		c.input += builtInToolTokens
		c.search = &search{tool, "max_uses", tool.get("max_uses").count()}
	default:
		c.serverTool(kind)
	}
}

func (c *Call) serverTool(kind string) {
	c.noBound("the provider runs the tool "+quote(kind)+", and nothing limits what that costs", "leave the tool out")
}
