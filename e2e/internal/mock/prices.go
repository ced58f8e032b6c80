package mock

// usage counts no token twice.
type usage struct{ input, output, cacheRead, cacheWrite, cacheWrite1h int }

// price is in ten-thousandths of a dollar for a million tokens: 3_0000 is $3.
type price usage

// prices is keyed by the model, and then by the tier if that is not the standard one.
// The first group is as opencode 1.19.5 lists it, which is not where Bailey's prices come from.
// An hour's cache write costs twice the input.
var prices = map[string]price{
	"claude-haiku-4-5":  {input: 1_0000, output: 5_0000, cacheRead: 1000, cacheWrite: 1_2500, cacheWrite1h: 2_0000},
	"claude-haiku-5-5":  {input: 1000, output: 5000, cacheRead: 100, cacheWrite: 1250, cacheWrite1h: 2000},
	"claude-opus-5":     {input: 5_0000, output: 25_0000, cacheRead: 5000, cacheWrite: 6_2500, cacheWrite1h: 10_0000},
	"claude-sonnet-4-5": {input: 3_0000, output: 15_0000, cacheRead: 3000, cacheWrite: 3_7500, cacheWrite1h: 6_0000},
	"claude-sonnet-4-6": {input: 3_0000, output: 15_0000, cacheRead: 3000, cacheWrite: 3_7500, cacheWrite1h: 6_0000},
	"gpt-4o":            {input: 2_5000, output: 10_0000, cacheRead: 1_2500},
	"gpt-4o-mini":       {input: 1500, output: 6000, cacheRead: 750},
	"gpt-5":             {input: 1_2500, output: 10_0000, cacheRead: 1250},
	"gpt-5 flex":        {input: 6250, output: 5_0000, cacheRead: 625},
	"gpt-5.4-nano flex": {input: 1000, output: 6250, cacheRead: 100},
	"gpt-5.6-terra":     {input: 2_0000, output: 12_0000, cacheRead: 2000},

	// As Claude Code 2.1.358 reckons its own cost.
	"claude-opus-5-6": {input: 4_0000, output: 20_0000, cacheRead: 2000, cacheWrite: 5_0000, cacheWrite1h: 8_0000},
	// As genai-prices lists it.
	"gpt-6.3-astra": {input: 8_0000, output: 40_0000, cacheRead: 4000},
	// Made up: a tenth of a dollar for 10,000 tokens of output.
	"dime": {output: 10_0000},
}

// of is in millionths of a dollar, rounded up.
func (p price) of(u usage) int64 {
	exact := p.input*u.input + p.output*u.output + p.cacheRead*u.cacheRead + p.cacheWrite*u.cacheWrite + p.cacheWrite1h*u.cacheWrite1h
	return int64(exact+9999) / 1_0000
}
