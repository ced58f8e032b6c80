package manifest

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// ParsePrices reads an operator's price file, {version: 1, prices: [...]}, by
// the rules of Parse.
func ParsePrices(data []byte) (prices []Price, err error) {
	read := object(fields{"version": readVersion, "prices": list(&prices, readPrice)}, "prices")
	if err := load(data, read, func() *fault { return checkPrices(prices, MaxFilePrices) }); err != nil {
		return nil, reworded(err)
	}
	return prices, nil
}

var aboutManifests = lazy.Regexp("(, or )?" + regexp.QuoteMeta(startFromSample) + "|(the|one) manifest")

// reworded makes the shared reader's errors speak of a price file.
func reworded(err error) error {
	reword := func(text string) string {
		return aboutManifests().ReplaceAllStringFunc(text, func(found string) string {
			return map[string]string{
				"the manifest": "the price file", "one manifest": "one list",
				startFromSample: "write prices: [{model: NAME, input: 3, output: 15}], or remove the file",
			}[found]
		})
	}
	why := problem.From(err)
	why.Message, why.Hint = reword(why.Message), reword(why.Hint)
	return why
}

// figure is one of a price's numbers, of which more never lets a call cost less.
type figure struct {
	name   string
	value  uint64
	stated bool
	most   uint64
}

func (p Price) figures() []figure {
	sum := func(name string, a *money.Amount) figure {
		return figure{name, uint64(valueOr(a, 0)), a != nil, uint64(money.MaxWritten)}
	}
	return []figure{
		sum("input", &p.Input), sum("output", &p.Output), sum("cache_read", p.CacheRead),
		sum("cache_write", p.CacheWrite), sum("cache_write_1h", p.CacheWrite1h), sum("web_search", p.WebSearch),
		{"context_tokens", p.ContextTokens, p.ContextTokens != 0, MaxTokens},
		{"max_output_tokens", p.MaxOutputTokens, p.MaxOutputTokens != 0, MaxTokens},
	}
}

// SameCalls reports whether two prices are for the same calls.
func (p Price) SameCalls(other Price) bool {
	return p.Model == other.Model && p.Tier == other.Tier && p.AboveTokens == other.AboveTokens
}

func (p Price) calls() string {
	text := fmt.Sprintf("%q", p.Model)
	if p.Tier != "" {
		text += fmt.Sprintf(" at tier %q", p.Tier)
	}
	if p.AboveTokens != 0 {
		text += fmt.Sprintf(" above %d tokens", p.AboveTokens)
	}
	return text
}

var priceName = lazy.Regexp(`^[!-~]{1,128}$`)

func checkPrices(prices []Price, limit int) *fault {
	const f field = "prices"
	if broken := checkCount(f, len(prices), limit); broken != nil {
		return broken
	}
	for i, p := range prices {
		if broken := p.check(f.index(i)); broken != nil {
			return broken
		}
		if first := slices.IndexFunc(prices, p.SameCalls); first < i {
			return blame(f.index(i), "keep one of the two", "prices %s, as %s does", p.calls(), f.index(first))
		}
	}
	return nil
}

func (p Price) check(f field) *fault {
	const fix = "write it as the provider does: up to 128 ASCII characters, with no spaces"
	switch {
	case !priceName().MatchString(p.Model):
		return blame(f.dot("model"), fix, "is %.80q, which is no model's name", p.Model)
	case p.Tier != "" && !priceName().MatchString(p.Tier):
		return blame(f.dot("tier"), fix, "is %.80q, which is no tier's name", p.Tier)
	}
	for _, n := range append(p.figures(), figure{"above_tokens", p.AboveTokens, true, MaxTokens}) {
		if n.value > n.most {
			return blame(f.dot(n.name), "lower it", "is above the limit of a billion")
		}
	}
	return nil
}

// narrowPrices holds a child to the prices by which its parent's cap is counted.
func narrowPrices(parent, child Manifest) error {
	if _, capped := parent.Budget.Money(); !capped {
		return nil
	}
	const fix = "under a money cap, state a model's prices as the parent does or dearer, or leave the model out"
	for _, p := range child.Prices {
		i := slices.IndexFunc(parent.Prices, p.SameCalls)
		if i < 0 {
			return widens("prices", "its own price for "+p.calls(), "only its own prices").Fix(fix)
		}
		for j, bound := range parent.Prices[i].figures() {
			if own := p.figures()[j]; own.stated != bound.stated || own.value < bound.value {
				return widens("prices", fmt.Sprintf("another %s for %s", own.name, p.calls()), "only the figures that it states, or higher").Fix(fix)
			}
		}
	}
	for _, p := range parent.Prices {
		if !slices.ContainsFunc(child.Prices, p.SameCalls) {
			return widens("prices", "no price for "+p.calls(), "only all of a model's prices together").Fix(fix)
		}
	}
	return nil
}
