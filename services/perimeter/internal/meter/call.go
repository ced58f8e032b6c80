package meter

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	maxModelSize = 200
	maxChoices   = 128
	// framingTokens covers what a provider adds to a prompt, such as its instructions on tools.
	framingTokens = 1024
	// defaultContextTokens stands for the window of a model whose price states
	// none. No built-in model has a larger one.
	defaultContextTokens = 1_050_000
	// defaultSummaryTokens likewise stands for the most that a compaction writes.
	defaultSummaryTokens = 128_000
)

// Call is one request to a model, with all that bounds its cost.
type Call struct {
	format    Format
	table     Table
	name      string
	model     model
	body      object
	unbounded *problem.Problem

	// input bounds the tokens of the prompt. No token stands for less than a byte.
	input uint64
	// byReference says that the body's size does not bound the prompt.
	byReference bool
	// limits are the keys that hold the output limit, or the one to add.
	limits []string
	// asked is the output limit, if limited.
	asked   uint64
	limited bool
	choices uint64
	// predicted bounds the tokens of a predicted output, which are billed even if rejected.
	predicted uint64
	// thinking is Anthropic's setting, whose budget must stay below the output limit.
	thinking object
	budget   uint64

	tier tier
	// anyTier says that a setting of the provider's project chooses the tier.
	anyTier bool
	// geo is the region that an Anthropic request names.
	geo string
	// regional says that the regional uplift may apply.
	regional                bool
	writesCache, writesLong bool
	audioIn, audioOut       bool

	search *search
	// searchesOnce marks Chat's search models, which take no limit.
	searchesOnce bool
	// compacts says that the provider summarises a prompt that reaches compactAt tokens.
	compacts  bool
	compactAt uint64
	// reporting is the change, if any, that makes the provider report usage.
	reporting []edit
}

// search is a web search tool, and where its limit on uses goes.
type search struct {
	holder object
	key    string
	asked  uint64
}

// Open reads a request. It fails, with a *problem.Problem, if the request could
// be read in two ways or its model has no price. It keeps body.
func Open(f Format, header http.Header, body []byte, t Table) (*Call, error) {
	top, fault := decode(header, body)
	if fault != nil {
		return nil, fault
	}
	c := &Call{format: f, table: t, body: top, name: top.get("model").text(), choices: 1}
	if c.name == "" || len(c.name) > maxModelSize {
		top.doc.refuse("it names no model of up to %d bytes", maxModelSize)
	}
	c.model, _ = t.find(c.name)
	c.input = textTokens(top.doc.text) + framingTokens
	switch f {
	case AnthropicMessages:
		c.readMessages(header)
	case OpenAIChat:
		c.readChat()
	case OpenAIResponses:
		c.readResponses()
	default:
		top.doc.refuse("its format is not one that is metered")
	}
	c.readContent(top, place{})
	if top.doc.fault != nil {
		return nil, top.doc.fault
	}
	if !c.model.has(tierStandard) {
		return nil, problem.Refused(ReasonNoPrice, "the model %q has no price", c.name).
			Fix("add --price %s, in dollars for a million tokens", printable.Line(printable.Shell(c.name+"=IN,OUT")))
	}
	if c.byReference {
		c.input = c.window()
	} else if c.model.ContextTokens > 0 && !c.compacts {
		// A provider refuses a longer prompt.
		c.input = min(c.input, c.window())
	}
	c.checkPrices()
	return c, nil
}

// Model is the name that the request gives. It is text from the box.
func (c *Call) Model() string { return c.name }

// Unbounded is nil, or a *problem.Problem that says why the call's cost has no
// bound. Plan refuses such a call, and Uncapped meters what it can of it.
func (c *Call) Unbounded() error {
	if c.unbounded == nil {
		return nil
	}
	return c.unbounded
}

func (c *Call) window() uint64 {
	return min(cmp.Or(c.model.ContextTokens, defaultContextTokens), maxCount)
}

// noBound keeps the first cause.
func (c *Call) noBound(cause, fix string) {
	if c.unbounded == nil {
		c.unbounded = problem.Refused(ReasonUnbounded, "the cost of this request has no bound: %s", cause).
			Fix("%s, or run with no cap on money", fix)
	}
}

func (c *Call) noPrice(what, fields string) {
	if c.unbounded == nil {
		c.unbounded = problem.Refused(ReasonNoPrice, "the model %q has no price for %s", c.name, what).
			Fix("add to the manifest: prices: [{model: %q, %s}]", c.name, fields)
	}
}

func (c *Call) checkPrices() {
	// Flex is never dearer than standard, which stands in for it.
	if !c.model.has(c.tier) && c.tier != tierFlex {
		name := string(c.tier)
		if c.format == AnthropicMessages && c.tier == tierPriority {
			name = "fast"
		}
		name = quote(name)
		c.noPrice("the tier "+name, "tier: "+name+", input: IN, output: OUT")
	}
	if (c.search != nil || c.searchesOnce) && c.model.WebSearch == nil {
		c.noPrice("web search", "input: IN, output: OUT, web_search: EACH")
	}
	if (c.audioIn && c.model.AudioInput == 0) || (c.audioOut && c.model.AudioOutput == 0) {
		c.noBound("the model has no price for audio", "leave the audio out")
	}
	if c.search != nil && c.compacts {
		c.noBound("the provider may compact after every search", "leave out web search or context_management")
	}
}

// readLimit takes the highest of the limits given, since providers differ on which one counts.
func (c *Call) readLimit(keys ...string) {
	for _, key := range keys {
		if v := c.body.get(key); v.given() {
			c.limits = append(c.limits, key)
			c.asked = max(c.asked, v.count())
			// Only Anthropic says that zero means no output.
			if v.count() == 0 && c.format != AnthropicMessages {
				c.body.doc.refuse("%q is zero", key)
			}
		}
	}
	if c.limited = len(c.limits) > 0; !c.limited {
		c.limits = keys[:1]
	}
}

func quote(text string) string { return strconv.Quote(printable.Clip(text, 60)) }

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
