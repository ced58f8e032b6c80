package gate

import (
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
)

// reached is a function that the program can name, with a shortest way there.
type reached struct {
	fn   *syntax.Func
	uses *check.Uses
	// from is nil for a function that the search began at. Otherwise its via names this one.
	from      *reached
	via       *syntax.Name
	fromEntry bool
}

// reach searches breadth first: from entry, which may be nil, and then from the rest of the main file.
func reach(p *check.Program, entry *syntax.Func) (all []*reached) {
	seen := make(map[*syntax.Func]bool, len(p.Uses))
	add := func(r reached) {
		// A check that gave up leaves functions with no uses.
		if r.uses = p.Uses[r.fn]; r.uses != nil && !seen[r.fn] {
			seen[r.fn], all = true, append(all, new(r))
		}
	}
	next := 0
	search := func(roots []*syntax.Func, fromEntry bool) {
		for _, fn := range roots {
			add(reached{fn: fn, fromEntry: fromEntry})
		}
		for ; next < len(all); next++ {
			for _, name := range all[next].uses.Funcs {
				add(reached{fn: name.Func, from: all[next], via: name, fromEntry: fromEntry})
			}
		}
	}
	search([]*syntax.Func{entry}, true)
	search(p.Main().Funcs, false)
	return all
}

// path leads to a place in r. A long one loses its middle.
func (r *reached) path(at syntax.Pos, known *places) (frames []lexicon.Frame) {
	type step struct {
		fn *syntax.Func
		at syntax.Pos
	}
	steps := []step{{r.fn, at}}
	for ; r.from != nil; r = r.from {
		steps = append(steps, step{r.from.fn, r.via.Pos})
	}
	slices.Reverse(steps)
	const half = lexicon.MaxFrames / 2
	skipped := max(len(steps)-lexicon.MaxFrames, 0)
	if skipped > 0 {
		steps = slices.Delete(steps, half, half+skipped)
	}
	for i, s := range steps {
		place, found := known.of(s.at)
		if !found {
			return nil
		}
		frames = append(frames, lexicon.Frame{Function: clip(s.fn.Name), Place: place})
		if i == half {
			frames[i].Skipped = skipped
		}
	}
	return frames
}

// places bounds the search for columns, each of which costs the length of its line.
type places struct {
	found   map[syntax.Pos]lexicon.Place
	scanned int
}

func (p *places) of(at syntax.Pos) (lexicon.Place, bool) {
	const maxScanned = 128 << 20
	place, found := p.found[at]
	if found || p.scanned > maxScanned {
		return place, found
	}
	line, column, text := at.Place()
	p.found[at], p.scanned = lexicon.Place{File: at.Source.Name, Line: line, Column: column}, p.scanned+len(text)
	return p.found[at], true
}

func clip(name string) string { return printable.Clip(name, 80) }
