package meter

import (
	"bytes"
	"encoding/base64"
	"image"
	_ "image/gif"  // For image.DecodeConfig.
	_ "image/jpeg" // Likewise.
	_ "image/png"  // Likewise.
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// place is where in a request a value lies.
type place struct {
	depth int
	// aside says that the value is outside the content of the conversation.
	aside bool
}

// readContent looks through a request, at any depth, for tools, cache marks,
// and content whose size does not bound its tokens.
func (c *Call) readContent(o object, at place) {
	if at.depth > 0 {
		c.readBlock(o, at)
	}
	for _, key := range []string{"cache_control", "prompt_cache_options", "prompt_cache_breakpoint"} {
		if mark := o.get(key).object(); mark.given() {
			ttl := mark.get("ttl").text()
			c.writesCache, c.writesLong = true, c.writesLong || (ttl != "" && ttl != "5m" && ttl != "30m")
		}
	}
	before := c.search
	c.readTools(o.get("tools"))
	c.readTools(o.get("definition"))
	if c.search != before && at.depth > 0 && c.stored() {
		c.noBound("a web search tool in a stored conversation would outlive its limit", `declare it in the request's own "tools"`)
	}
	for _, member := range o.members {
		switch member.key {
		case "input_schema", "output_schema", "parameters", "schema", "json_schema", "input_examples", "arguments", "metadata", "client_metadata", "logit_bias":
			// These are the caller's own data, which the model reads as text.
		case "tool_choice":
			// It only names tools that are declared elsewhere.
		case "input":
			if at.depth == 0 {
				c.descend(member, place{1, false})
			}
		case "messages", "content", "output":
			c.descend(member, place{at.depth + 1, at.aside})
		default:
			c.descend(member, place{at.depth + 1, true})
		}
	}
}

// stored reports whether a later request could refer to this one's conversation.
func (c *Call) stored() bool {
	if c.format == AnthropicMessages {
		return c.body.get("thread").given() || c.body.get("resumption").given()
	}
	return c.body.get("store").kind() != 'f' || c.body.get("conversation").given()
}

func (c *Call) descend(v value, at place) {
	switch kind := v.kind(); {
	case kind != '{' && kind != '[':
	case at.depth > maxDepth:
		v.doc.refuse("it is nested more than %d deep", maxDepth)
	case kind == '{':
		c.readContent(v.object(), at)
	default:
		for element := range v.elements() {
			c.descend(element, place{at.depth + 1, at.aside})
		}
	}
}

// readTools takes a list of tools, one tool, or OpenAI's update of the list.
func (c *Call) readTools(v value) {
	read := c.readOpenAITool
	if c.format == AnthropicMessages {
		read = c.readAnthropicTool
	}
	switch {
	case v.kind() == '[':
		for tool := range v.elements() {
			read(tool.object())
		}
	case v.kind() != '{':
	case v.key == "tools":
		update := v.object()
		c.readTools(update.get("add"))
		c.readTools(update.get("replace"))
	case c.format == AnthropicMessages:
		read(v.object())
	}
}

func (c *Call) readBlock(o object, at place) {
	switch o.get("type").text() {
	case "image":
		source := o.get("source").object()
		c.byReference = c.byReference || source.get("type").text() != "base64"
		c.readImage(source.get("data").text(), at)
	case "input_image", "image_url", "computer_screenshot":
		url := o.get("image_url")
		if url.kind() == '{' {
			url = url.object().get("url")
		}
		head, data, _ := strings.Cut(url.text(), ";base64,")
		c.byReference = c.byReference || !strings.HasPrefix(head, "data:")
		c.readImage(data, at)
	case "document":
		if kind := o.get("source").object().get("type").text(); kind != "text" && kind != "content" {
			c.byReference = true
		}
	case "input_audio":
		c.byReference, c.audioIn = true, true
	case "file", "input_file", "input_video", "input_video_reference", "video", "video_url", "container_upload":
		c.byReference = true
	}
	if o.get("file_id").given() || o.get("file_url").given() || o.get("frames").given() {
		c.byReference = true
	}
	if o.get("audio").given() {
		c.byReference, c.audioIn = true, true
	}
}

// Providers charge for an image by its area. These allow three tokens for each
// patch, and a minimum for those that charge by the tile.
const (
	patchPixels    = 28
	tokensPerPatch = 3
	imageTokens    = 2000
	// OpenAI's older, small models charge up to tens of thousands of tokens for any image.
	smallWindow = 128_000
)

// readImage bounds an inline image by its size in pixels, in place of its bytes.
func (c *Call) readImage(encoded string, at place) {
	size, _, err := image.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil || (c.format != AnthropicMessages && c.window() <= smallWindow) {
		c.byReference = true
		return
	}
	patches := uint64(size.Width/patchPixels+1) * uint64(size.Height/patchPixels+1)
	c.input += min(imageTokens+tokensPerPatch*patches, c.window())
	// Elsewhere, what looks like an image might be read as text.
	if !at.aside {
		c.input -= uint64(len(encoded))
	}
}

// textTokens bounds the tokens of JSON text by its bytes. A tokenizer may first
// normalise the text, which makes a few characters many times longer.
func textTokens(text []byte) uint64 {
	tokens := uint64(len(text))
	var one [utf8.UTFMax]byte
	for at := 0; at < len(text); {
		if text[at] < utf8.RuneSelf && text[at] != '\\' {
			at++
			continue
		}
		r, size := utf8.DecodeRune(text[at:])
		if bytes.HasPrefix(text[at:], []byte(`\u`)) && at+6 <= len(text) {
			code, _ := strconv.ParseUint(string(text[at+2:at+6]), 16, 16) // What is no escape counts as none.
			r, size = rune(code), 6
		}
		longer := len(norm.NFKC.Properties(utf8.AppendRune(one[:0], r)).Decomposition()) - size
		tokens, at = tokens+uint64(max(0, longer)), at+size
	}
	return tokens
}
