package report

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/printable"
)

// percent is a place in a drawing. Drawings have no fixed width, so their text keeps its size on a phone.
type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

type tick struct {
	At    percent
	Label string
}

type bar struct {
	Attempt
	X, Width, EndsAt percent
}

type lane struct {
	Name, Class string
	Marks       []percent
}

// plot is the geometry of the timeline and of the chart, which share an axis of time.
type plot struct {
	Times []tick
	Bars  []bar
	Lanes []lane
	Spend *curve
}

// curve is a budget's use over time, in a square of 100.
type curve struct {
	Budget
	Line, Area string
	Levels     []tick
	// CapAt is nil if there is no cap, or it is so far up that the curve would lie flat.
	CapAt *tick
}

func (s Summary) plot() *plot {
	if s.From.IsZero() {
		return nil
	}
	span := max(s.To.Sub(s.From), time.Millisecond)
	x := func(at time.Duration) percent { return percent(100 * float64(at) / float64(span)) }
	p := &plot{}
	step := timeStep(span)
	for i := range span/step + 1 {
		p.Times = append(p.Times, tick{x(i * step), printable.Span(i * step)})
	}
	for _, a := range s.Attempts.Kept() {
		from, to := x(a.From.Sub(s.From)), percent(100)
		if a.End != "" {
			to = x(a.To.Sub(s.From))
		}
		p.Bars = append(p.Bars, bar{a, from, max(to-from, 0.3), to})
	}
	lanes := []lane{{Name: "Checkpoints", Class: "plain"}, {Name: "Denials", Class: "warning"}, {Name: "Irreversible", Class: "grave"}}
	for _, sample := range s.Samples {
		for i, n := range []uint64{sample.Checkpoints, sample.Denials, sample.Irreversible} {
			if n > 0 {
				lanes[i].Marks = append(lanes[i].Marks, x(sample.At))
			}
		}
	}
	for _, l := range lanes {
		if l.Marks != nil {
			p.Lanes = append(p.Lanes, l)
		}
	}
	if budget, used := s.Charted(); used {
		p.Spend = curveOf(budget, s.Samples, x)
	}
	return p
}

func curveOf(b Budget, samples []Sample, x func(time.Duration) percent) *curve {
	c, top := &curve{Budget: b}, b.Used
	showCap := b.Cap != nil && *b.Cap/20 <= b.Used
	if showCap {
		top = max(top, *b.Cap)
	}
	step := roundStep(top)
	steps := (top-1)/step + 1
	y := func(amount uint64) percent { return percent(100 - 100*float64(amount)/float64(step)/float64(steps)) }
	for i := range min(steps, math.MaxUint64/step) + 1 {
		c.Levels = append(c.Levels, tick{y(i * step), b.Unit.Format(i * step)})
	}
	if showCap {
		c.CapAt = &tick{y(*b.Cap), "cap " + b.Unit.Format(*b.Cap)}
	}
	var path strings.Builder
	var last uint64
	for _, sample := range samples {
		if spent := b.Unit.of(sample.Spent); spent != last {
			fmt.Fprintf(&path, "H%.2fV%.2f", float64(x(sample.At)), float64(max(y(spent), 0)))
			last = spent
		}
	}
	c.Line = "M0 100" + path.String() + "H100"
	c.Area = c.Line + "V100Z"
	return c
}

// roundStep is 1, 2 or 5 times a power of ten, and reaches top in at most five steps.
func roundStep(top uint64) uint64 {
	for power := uint64(1); ; power *= 10 {
		for _, step := range []uint64{power, 2 * power, 5 * power} {
			if (top-1)/step < 5 {
				return step
			}
		}
	}
}

// timeStep gives at most five labels, which is what fits a phone.
func timeStep(span time.Duration) time.Duration {
	if span > 5*time.Second {
		for _, unit := range []time.Duration{time.Second, time.Minute} {
			for _, n := range []time.Duration{1, 2, 5, 10, 15, 30} {
				if span <= 5*n*unit {
					return n * unit
				}
			}
		}
		return time.Duration(roundStep(uint64(span/time.Hour)+1)) * time.Hour
	}
	return time.Duration(roundStep(uint64(span/time.Millisecond)+1)) * time.Millisecond
}
