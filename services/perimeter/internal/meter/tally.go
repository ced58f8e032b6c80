package meter

import (
	"bytes"
	"strings"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/money"
)

// Tally reads a call's usage from its response, in memory that does not grow
// with the response. It is not safe for concurrent use.
type Tally struct {
	call   *Call
	reader reader
	skim   skimmer
	// malformed says that a message which may have held usage could not be read.
	malformed bool

	started, stream bool
	// field is the start of the current line of a stream, until it is known to be data.
	field           []byte
	inData, afterCR bool
}

// reader follows the messages of one format.
type reader interface {
	// read takes a skimmed event, or the whole of a response that is no stream.
	read(message []byte, whole bool) error
	// report is false unless the final usage has come and makes sense.
	report() (report, bool)
}

// report is a call's usage, in terms that all formats share.
type report struct {
	passes   []pass
	tier     tier
	regional bool
	searches uint64
}

// pass is one run of a model. No token is in two of its counts.
type pass struct {
	model                                 string
	input, output, read, write, writeLong uint64
	audioIn, audioOut                     uint64
}

func (p pass) prompt() uint64 { return p.input + p.read + p.write + p.writeLong + p.audioIn }

// Tally starts reading a response. One that is not declared a stream is told by its first byte.
func (c *Call) Tally(contentType string) *Tally {
	t := &Tally{call: c}
	t.stream = strings.HasPrefix(strings.ToLower(contentType), "text/event-stream")
	switch c.format {
	case AnthropicMessages:
		t.reader, t.skim.wanted = &messagesReader{call: c}, messagesKeys
	case OpenAIChat:
		t.reader, t.skim.wanted = &chatReader{call: c}, chatKeys
	default:
		t.reader, t.skim.wanted = &responsesReader{call: c}, responsesKeys
	}
	return t
}

// Write takes the next bytes of the body, after any decompression. It never fails.
func (t *Tally) Write(p []byte) (int, error) {
	n := len(p)
	if !t.started {
		if p = bytes.TrimLeft(p, " \t\r\n\ufeff"); len(p) == 0 {
			return n, nil
		}
		t.started, t.stream = true, t.stream || p[0] != '{'
	}
	if !t.stream {
		t.skim.write(p)
		return n, nil
	}
	for len(p) > 0 {
		p = t.readStream(p)
	}
	return n, nil
}

func (t *Tally) readStream(p []byte) (rest []byte) {
	const data = "data:"
	afterCR := t.afterCR
	t.afterCR = p[0] == '\r'
	switch {
	case p[0] == '\n' && afterCR:
	case p[0] == '\n' || p[0] == '\r':
		if len(t.field) == 0 {
			t.dispatch()
		} else if t.inData {
			t.skim.write(p[:1])
		}
		t.field, t.inData = t.field[:0], false
	case len(t.field) < len(data):
		t.field = append(t.field, p[0])
		t.inData = string(t.field) == data
	default:
		end := bytes.IndexAny(p, "\r\n")
		if end < 0 {
			end = len(p)
		}
		if t.inData {
			t.skim.write(p[:end])
		}
		return p[end:]
	}
	return p[1:]
}

func (t *Tally) dispatch() {
	if len(t.skim.kept) == 0 {
		return
	}
	unread := t.skim.overflowed || t.reader.read(t.skim.kept, !t.stream) != nil
	if unread && bytes.Contains(t.skim.kept, []byte(`"usage"`)) {
		t.malformed = true
	}
	t.skim.reset()
}

// Cost is what the call cost, once the response is over. It reports false if
// the final usage never came, makes no sense, or has no price.
func (t *Tally) Cost() (money.Amount, event.Tokens, bool) {
	t.dispatch()
	r, ok := t.reader.report()
	if !ok || t.malformed {
		return 0, event.Tokens{}, false
	}
	c := t.call
	var b bill
	tokens := event.Tokens{WebSearches: r.searches, Tier: printable.Clip(printable.Line(string(r.tier)), 40)}
	if c.format == AnthropicMessages && r.tier == tierPriority {
		tokens.Tier = "fast"
	}
	for _, p := range r.passes {
		m := c.served(p.model)
		// Standard prices would be too low. For a call with no bound, they are the best there is.
		if (r.tier == tierPriority || r.tier == tierUltrafast) && !m.has(r.tier) && c.unbounded == nil {
			return 0, event.Tokens{}, false
		}
		rate, percent := m.rates(c.format, r.tier, p.prompt()), m.percent(r.regional)
		b.tokens(p.input, rate.input, percent)
		b.tokens(p.output, rate.output, percent)
		b.tokens(p.read, rate.read, percent)
		b.tokens(p.write, rate.write, percent)
		b.tokens(p.writeLong, rate.writeLong, percent)
		b.tokens(p.audioIn, max(m.AudioInput, rate.input), percent)
		b.tokens(p.audioOut, max(m.AudioOutput, rate.output), percent)
		tokens.Input += p.input + p.audioIn
		tokens.Output += p.output + p.audioOut
		tokens.CacheRead += p.read
		tokens.CacheWrite += p.write
		tokens.CacheWrite1h += p.writeLong
	}
	b.fees(r.searches, c.model.WebSearch)
	return b.total(), tokens, true
}

// served is the model that a response names, if it has a price. An override of
// the requested model beats the built-in price of what it stands for.
func (c *Call) served(name string) model {
	m, _ := c.table.find(name)
	if !m.has(tierStandard) || (c.model.overridden && !m.overridden) {
		return c.model
	}
	return m
}

func keys(names string) map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		set[name] = true
	}
	return set
}

// sane reports whether counts could be real.
func sane(counts ...uint64) bool {
	for _, n := range counts {
		if n > maxCount {
			return false
		}
	}
	return true
}
