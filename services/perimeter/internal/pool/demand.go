package pool

import (
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// MaxSize is the most spares that a pool has, and the most shapes that it remembers.
const MaxSize = 64

// demand is what recent runs of one kind would have liked.
type demand struct {
	kind    kind
	blank   box.Spec
	spares  int
	expires time.Time
}

// demands has the most recent first.
type demands []demand

// note records a run. The first of its kind earns no spare, since many are the
// only one. Each later one that was not served at once earns another.
func (all *demands) note(k kind, blank box.Spec, expires time.Time, served bool) {
	latest := demand{kind: k, blank: blank, expires: expires}
	if i := slices.IndexFunc(*all, func(d demand) bool { return d.kind == k }); i >= 0 {
		if latest.spares = (*all)[i].spares; !served {
			latest.spares = min(latest.spares+1, MaxSize)
		}
	}
	all.drop(k)
	*all = slices.Insert((*all)[:min(len(*all), MaxSize-1)], 0, latest)
}

func (all *demands) drop(k kind) {
	*all = slices.DeleteFunc(*all, func(d demand) bool { return d.kind == k })
}

func (all *demands) forget(now time.Time) {
	*all = slices.DeleteFunc(*all, func(d demand) bool { return !now.Before(d.expires) })
}

// share deals out the room in rounds, so that no kind has two spares while another lacks its first.
func (all *demands) share(room int) map[kind]int {
	shares := map[kind]int{}
	for round := range room {
		for _, d := range *all {
			if d.spares > round && room > 0 {
				shares[d.kind]++
				room--
			}
		}
	}
	return shares
}
