package report

import (
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/schemas/event"
)

// maxSamples is finer than any chart here can show.
const maxSamples = 512

// Marks counts what a timeline points out.
type Marks struct {
	Checkpoints  uint64 `json:"checkpoints,omitzero"`
	Denials      uint64 `json:"denials,omitzero"`
	Irreversible uint64 `json:"irreversible,omitzero"`
}

// Sample is a slice of a run's time in which something happened.
type Sample struct {
	// At is the time from the first box's start to the slice's last entry.
	At time.Duration `json:"at_ns"`
	// Spent is the use up to then, less what effects under way had reserved.
	Spent event.Usage `json:"spent"`
	Marks
}

// series keeps one sample for each slice of time, and doubles the slices when they grow too many.
type series struct {
	// A slice is 1<<scale nanoseconds.
	scale int
	kept  []Sample
}

func (s *series) add(at time.Duration, spent event.Usage, marks Marks) {
	for at>>s.scale >= maxSamples {
		s.scale++
		finer := s.kept
		s.kept = s.kept[:0]
		for _, sample := range finer {
			s.put(sample)
		}
	}
	s.put(Sample{at, spent, marks})
}

func (s *series) put(next Sample) {
	last := len(s.kept) - 1
	if last < 0 || s.kept[last].At>>s.scale != next.At>>s.scale {
		s.kept = append(s.kept, next)
		return
	}
	before := s.kept[last]
	next.Marks = Marks{sum(before.Checkpoints, next.Checkpoints), sum(before.Denials, next.Denials), sum(before.Irreversible, next.Irreversible)}
	s.kept[last] = next
}

func (s *series) samples() []Sample { return slices.Clone(s.kept) }

// SpentBy is how much of a counted budget the run had spent some time after its first box started.
func (s Summary) SpentBy(unit Unit, at time.Duration) (spent uint64) {
	for _, sample := range s.Samples {
		if sample.At <= at {
			spent = unit.of(sample.Spent)
		}
	}
	return spent
}
