package meter

import (
	"cmp"
	"slices"
	"sort"
	"strconv"

	"github.com/bailey-runtime/bailey/schemas/money"
)

// The policy on output limits. A stream that is cut keeps its reservation, so
// no call is given much of what is left unless it needs it.
const (
	// A call may always reserve one part in this many of what is left.
	ampleShare = 10
	// workingLimit is enough for an agent's turn. A call has it while that takes
	// no more than half of what its input leaves.
	workingLimit = 16_000
	// shortLimit is granted whenever it fits.
	shortLimit = 4096
	// leastLimit is the lowest that is worth sending.
	leastLimit = 256
	// leastThinking is the lowest thinking budget that Anthropic takes.
	leastThinking = 1024

	maxSearches = 10
	// searchTokens is the allowance for one search's results. No provider promises a size.
	searchTokens = 50_000
)

// Plan is a request as it is to be sent.
type Plan struct {
	// Body is never compressed: drop the request's Content-Encoding and set its
	// length anew. It may be the slice that Open was given.
	Body []byte
	// Reserve is the most that the call can cost.
	Reserve money.Amount
	// OutputLimit was set in place of AskedOutputLimit, or of none. Both are
	// zero if the limit was left alone.
	OutputLimit, AskedOutputLimit uint64
	// Cramped says that it is better to wait for other calls to settle, if there are any.
	Cramped bool
}

// terms are what a plan may change.
type terms struct {
	limit, searches uint64
	// pinned asks for the standard tier, where the project's setting would choose.
	pinned bool
}

// asIs gives the request's own terms, with working ones where it has none.
func (c *Call) asIs() terms {
	t := terms{limit: c.asked}
	if !c.limited {
		t.limit = min(cmp.Or(c.model.MaxOutputTokens, workingLimit), maxCount)
	}
	if c.search != nil {
		t.searches = min(cmp.Or(c.search.asked, maxSearches), maxSearches)
	}
	return t
}

// Uncapped changes the request only so that usage is reported. Reserve is what
// to count if it never is, and is no bound.
func (c *Call) Uncapped() Plan {
	t := c.asIs()
	t.pinned, t.searches = true, min(t.searches, 1)
	return Plan{Body: c.body.doc.edited(slices.Clone(c.reporting)), Reserve: c.worst(t)}
}

// Plan fits the call into left. If it cannot, it reports false, and Reserve is
// the least that the call needs. It may be called any number of times.
func (c *Call) Plan(left money.Amount) (Plan, bool) {
	if c.unbounded != nil {
		return Plan{Reserve: money.Max}, false
	}
	t := c.asIs()
	wanted := t
	if c.anyTier && c.model.tiered {
		t.pinned = !c.model.has(tierPriority) || c.worst(t) > left/ampleShare
	}
	working := min(t.limit, workingLimit)
	for t.searches > 1 && c.worst(terms{working, t.searches, t.pinned}) > left/2 {
		t.searches--
	}
	cost := func(limit uint64) money.Amount { return c.worst(terms{limit, t.searches, t.pinned}) }
	least := min(t.limit, leastLimit)
	if c.budget > 0 {
		least = min(t.limit, leastThinking+leastLimit)
	}
	if cost(least) > left {
		return Plan{Reserve: cost(least)}, false
	}
	// within is the highest limit, up to most, that costs no more than sum.
	within := func(most uint64, sum money.Amount) uint64 {
		return uint64(sort.Search(int(most), func(i int) bool { return cost(uint64(i)+1) > sum }))
	}
	t.limit = max(
		within(t.limit, left/ampleShare),
		within(working, cost(0)+(left-cost(0))/2),
		within(min(t.limit, shortLimit), left),
	)
	plan := c.write(t)
	plan.Cramped = t.limit < working || (t.searches == 1 && wanted.searches > 1)
	return plan, true
}

func (c *Call) write(t terms) Plan {
	plan, edits := Plan{Reserve: c.worst(t)}, slices.Clone(c.reporting)
	set := func(o object, key string, n uint64) { edits = append(edits, o.set(key, strconv.FormatUint(n, 10))) }
	if t.limit < c.asIs().limit || (!c.limited && c.model.MaxOutputTokens == 0) || t.limit == maxCount {
		plan.OutputLimit, plan.AskedOutputLimit = t.limit, c.asked
		for _, key := range c.limits {
			if !c.limited || c.body.get(key).count() >= t.limit {
				set(c.body, key, t.limit)
			}
		}
		// A quarter is kept for the answer.
		if budget := max(leastThinking, t.limit-t.limit/4); c.budget > budget {
			set(c.thinking, "budget_tokens", budget)
		}
	}
	if c.search != nil && t.searches != c.search.asked {
		set(c.search.holder, c.search.key, t.searches)
	}
	if t.pinned {
		edits = append(edits, c.body.set("service_tier", `"default"`))
	}
	plan.Body = c.body.doc.edited(edits)
	return plan
}

// worst is the most that the call can cost on these terms. It never falls as they rise.
func (c *Call) worst(t terms) money.Amount {
	input, output := c.input, (t.limit+c.predicted)*c.choices
	searches := t.searches
	switch {
	case c.searchesOnce:
		searches = c.choices
		input += searches * searchTokens
	case searches > 0:
		// The model runs once, again after each search, and once more if it tries
		// one too many. Each round reads all that came before it.
		rounds := searches + 2
		for round := uint64(1); round < rounds; round++ {
			input += c.input + round*t.limit + min(round, searches)*searchTokens
		}
		if c.format == AnthropicMessages {
			output *= rounds
		}
	}
	if c.compacts && c.input+t.limit >= c.compactAt {
		summary := min(cmp.Or(c.model.MaxOutputTokens, defaultSummaryTokens), maxCount)
		input, output = input+c.input+t.limit+summary, output+summary
	}

	// A provider may serve any call at the standard tier.
	r := c.model.dearest(c.format, input, func(row tier) bool {
		return row == tierStandard || row == c.tier || (c.anyTier && !t.pinned)
	})
	inputRate, outputRate := max(r.input, r.read), r.output
	if c.writesCache {
		inputRate = max(inputRate, r.write)
	}
	if c.writesLong {
		inputRate = max(inputRate, r.writeLong)
	}
	if c.audioIn {
		inputRate = max(inputRate, c.model.AudioInput)
	}
	if c.audioOut {
		outputRate = max(outputRate, c.model.AudioOutput)
	}
	var b bill
	b.tokens(input, inputRate, c.model.percent(c.regional))
	b.tokens(output, outputRate, c.model.percent(c.regional))
	b.fees(searches, c.model.WebSearch)
	return b.total()
}

func (m model) percent(regional bool) uint64 {
	if regional {
		return max(fullPrice, m.RegionalPercent)
	}
	return fullPrice
}
