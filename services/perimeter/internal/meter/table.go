package meter

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
)

//go:embed prices.json
var pricesFile []byte

const pricesVersion = 1

// Table holds the prices of models. It never changes, so it is safe to share.
type Table struct {
	dated  string
	models map[string]model
	// regional says that calls go to a host that charges a regional uplift.
	regional bool
}

type model struct {
	Name            string `json:"model"`
	ContextTokens   uint64 `json:"context_tokens"`
	MaxOutputTokens uint64 `json:"max_output_tokens"`
	// RegionalPercent scales token prices when inference is kept in one region.
	RegionalPercent uint64           `json:"regional_percent"`
	WebSearch       *money.Amount    `json:"web_search"`
	AudioInput      money.Amount     `json:"audio_input"`
	AudioOutput     money.Amount     `json:"audio_output"`
	Rows            []manifest.Price `json:"rows"`

	overridden bool
	// tiered says that the provider sells a dearer tier, even if an override dropped its price.
	tiered bool
}

var builtIn = sync.OnceValue(func() Table {
	var file struct {
		Version int
		Dated   string
		Models  []model
	}
	if err := json.Unmarshal(pricesFile, &file); err != nil || file.Version != pricesVersion {
		panic(fmt.Sprintf("meter: prices.json has version %d: %v", file.Version, err))
	}
	t := Table{dated: file.Dated, models: map[string]model{}}
	for _, m := range file.Models {
		m.tiered = m.has(tierPriority)
		t.models[m.Name] = m
	}
	return t
})

// BuiltIn is the table that ships with Bailey.
func BuiltIn() Table { return builtIn() }

// Dated is the day on which the built-in prices were taken, as YYYY-MM-DD.
func (t Table) Dated() string { return t.dated }

// At returns the table for calls to host. OpenAI's regional hosts charge more,
// and nothing else in a request or its response says so.
func (t Table) At(host string) Table {
	region, found := strings.CutSuffix(host, ".api.openai.com")
	t.regional = found && region != "mtls"
	return t
}

// With lays prices over t. A model's standard price replaces all of its earlier
// rows, and a tier's price all earlier rows of that tier. Sizes, the regional
// uplift and the prices of searches and audio stay unless they are stated.
func (t Table) With(prices []manifest.Price) Table {
	models := make(map[string]model, len(t.models)+len(prices))
	maps.Copy(models, t.models)
	t.models = models
	// All dropping comes first, so that the order of one layer's rows does not matter.
	for _, p := range prices {
		m, _ := t.find(p.Model)
		m.Name, m.overridden = p.Model, true
		m.Rows = slices.DeleteFunc(slices.Clone(m.Rows), func(old manifest.Price) bool {
			return p.AboveTokens == 0 && (tierOf(p.Tier) == tierStandard || tierOf(p.Tier) == tierOf(old.Tier))
		})
		models[p.Model] = m
	}
	for _, p := range prices {
		m := models[p.Model]
		m.Rows = append(slices.DeleteFunc(m.Rows, func(old manifest.Price) bool {
			return tierOf(old.Tier) == tierOf(p.Tier) && old.AboveTokens == p.AboveTokens
		}), p)
		if p.ContextTokens > 0 {
			m.ContextTokens = p.ContextTokens
		}
		if p.MaxOutputTokens > 0 {
			m.MaxOutputTokens = p.MaxOutputTokens
		}
		if p.WebSearch != nil {
			m.WebSearch = p.WebSearch
		}
		models[p.Model] = m
	}
	return t
}

var snapshot = lazy.Regexp(`-20\d\d([01]\d[0-3]\d|-[01]\d-[0-3]\d)$`)

// find takes the exact name, or else the name without its date.
func (t Table) find(name string) (model, bool) {
	m, ok := t.models[name]
	if !ok {
		m, ok = t.models[snapshot().ReplaceAllString(name, "")]
	}
	return m, ok
}

// tier is a class of service that has its own prices.
type tier string

const (
	tierStandard  tier = ""
	tierFlex      tier = "flex"
	tierPriority  tier = "priority"
	tierUltrafast tier = "ultrafast"
)

// tierOf merges names for one thing. OpenAI answers "priority" to "fast",
// which is also Anthropic's name for its dearer speed.
func tierOf(name string) tier {
	switch name {
	case "auto", "default", "standard", "standard_only":
		return tierStandard
	case "fast":
		return tierPriority
	default:
		return tier(name)
	}
}

// has reports whether calls of every size have a price in this tier.
func (m model) has(t tier) bool {
	return slices.ContainsFunc(m.Rows, func(p manifest.Price) bool { return tierOf(p.Tier) == t && p.AboveTokens == 0 })
}

// rates are prices for a million tokens.
type rates struct{ input, output, read, write, writeLong money.Amount }

func (r rates) max(s rates) rates {
	return rates{max(r.input, s.input), max(r.output, s.output), max(r.read, s.read), max(r.write, s.write), max(r.writeLong, s.writeLong)}
}

// ratesOf derives the cache prices that a row omits.
func ratesOf(f Format, p manifest.Price) rates {
	derive := func(stated *money.Amount, percent money.Amount) money.Amount {
		if stated != nil {
			return *stated
		}
		return (min(p.Input, money.MaxWritten)*percent + 99) / 100
	}
	read := money.Amount(50)
	if f == AnthropicMessages {
		read = 10
	}
	return rates{p.Input, p.Output, derive(p.CacheRead, read), derive(p.CacheWrite, 125), derive(p.CacheWrite1h, 200)}
}

func (m model) row(t tier, input uint64) (found manifest.Price, ok bool) {
	for _, p := range m.Rows {
		if tierOf(p.Tier) == t && (p.AboveTokens == 0 || input > p.AboveTokens) && (!ok || p.AboveTokens > found.AboveTokens) {
			found, ok = p, true
		}
	}
	return found, ok
}

// rates is what a call with this much input pays. Where only the standard tier
// has a long-context price, a long call in another tier pays no less than that.
func (m model) rates(f Format, t tier, input uint64) rates {
	standard, _ := m.row(tierStandard, input)
	own, ok := m.row(t, input)
	switch {
	case !ok:
		return ratesOf(f, standard)
	case own.AboveTokens < standard.AboveTokens:
		return ratesOf(f, own).max(ratesOf(f, standard))
	default:
		return ratesOf(f, own)
	}
}

// dearest is the most that a call with up to this much input pays in the tiers that count.
func (m model) dearest(f Format, input uint64, counts func(tier) bool) (r rates) {
	for _, p := range m.Rows {
		if counts(tierOf(p.Tier)) && (p.AboveTokens == 0 || input > p.AboveTokens) {
			r = r.max(ratesOf(f, p))
		}
	}
	return r
}
