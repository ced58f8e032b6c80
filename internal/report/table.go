package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
)

const (
	// maxTracked is how many different things one table tells apart, and maxRows how many it lists.
	maxTracked, maxRows = 2000, 50
	// maxName and maxReason are in bytes.
	maxName, maxReason = 300, 600
)

// Totals is what a number of effects came to.
type Totals struct {
	Count uint64 `json:"count"`
	// Failed ended in an error. Unfinished have no end on the record, so they may or may not have taken effect.
	Failed     uint64       `json:"failed,omitzero"`
	Unfinished uint64       `json:"unfinished,omitzero"`
	Sent       uint64       `json:"bytes_sent,omitzero"`
	Received   uint64       `json:"bytes_received,omitzero"`
	TokensIn   uint64       `json:"tokens_in,omitzero"`
	TokensOut  uint64       `json:"tokens_out,omitzero"`
	Cost       money.Amount `json:"cost,omitzero"`
}

// sum saturates, so that no count can wrap around to nothing.
func sum(terms ...uint64) (total uint64) {
	for _, term := range terms {
		total += min(term, ^total)
	}
	return total
}

func (t *Totals) add(u Totals) {
	*t = Totals{
		sum(t.Count, u.Count), sum(t.Failed, u.Failed), sum(t.Unfinished, u.Unfinished), sum(t.Sent, u.Sent), sum(t.Received, u.Received),
		sum(t.TokensIn, u.TokensIn), sum(t.TokensOut, u.TokensOut), t.Cost.Plus(u.Cost),
	}
}

// Row is all the effects that were alike.
type Row struct {
	Name string `json:"name"`
	Totals
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Secrets were put into at least one of them.
	Secrets []manifest.SecretName `json:"secrets,omitempty"`
	// Why and Hint are a denial's. Grave marks the denial of an irreversible action.
	Why   string `json:"why,omitempty"`
	Hint  string `json:"hint,omitempty"`
	Grave bool   `json:"irreversible,omitzero"`
}

// Table lists the weightiest rows first. Rows and Rest add up to All.
type Table struct {
	Rows []Row  `json:"rows,omitempty"`
	Rest Totals `json:"rest,omitzero"`
	All  Totals `json:"all"`
}

// Top is the table with at most n rows.
func (t Table) Top(n int) Table {
	n = min(n, len(t.Rows))
	for _, row := range t.Rows[n:] {
		t.Rest.add(row.Totals)
	}
	t.Rows = t.Rows[:n]
	return t
}

type rowKey struct{ name, why string }

// tally is a Table in the making.
type tally struct {
	rows map[rowKey]*Row
	rest Row
}

// count adds n to the row that is like this one, and returns that row.
func (t *tally) count(at time.Time, like Row, n uint64) *Row {
	key := rowKey{like.Name, like.Why}
	row := t.rows[key]
	switch {
	case row != nil:
	case len(t.rows) == maxTracked:
		row = &t.rest
	default:
		if t.rows == nil {
			t.rows = map[rowKey]*Row{}
		}
		row = new(like)
		row.First, t.rows[key] = at, row
	}
	row.Count, row.Last = sum(row.Count, n), at
	return row
}

func (t *tally) table() Table {
	table := Table{Rest: t.rest.Totals, All: t.rest.Totals}
	for _, row := range t.rows {
		table.Rows = append(table.Rows, *row)
		table.All.add(row.Totals)
	}
	grave := map[bool]int{true: 1}
	slices.SortFunc(table.Rows, func(a, b Row) int {
		return cmp.Or(grave[b.Grave]-grave[a.Grave], cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.Count, a.Count),
			a.First.Compare(b.First), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Why, b.Why))
	})
	return table.Top(maxRows)
}

// keptAtEachEnd is how many of a long list's first items are kept, and how many of its last.
const keptAtEachEnd = 25

// Ends is a list without its middle.
type Ends[T any] struct {
	First   []T    `json:"first,omitempty"`
	Omitted uint64 `json:"omitted,omitzero"`
	Last    []T    `json:"last,omitempty"`
}

// Kept is the items that are left, in order.
func (e Ends[T]) Kept() []T { return slices.Concat(e.First, e.Last) }

func (e *Ends[T]) push(item T) {
	if len(e.First) < keptAtEachEnd {
		e.First = append(e.First, item)
		return
	}
	if e.Last = append(e.Last, item); len(e.Last) > keptAtEachEnd {
		e.Last = slices.Delete(e.Last, 0, 1)
		e.Omitted++
	}
}

// latest is nil for an empty list.
func (e *Ends[T]) latest() *T {
	for _, part := range [][]T{e.Last, e.First} {
		if len(part) > 0 {
			return &part[len(part)-1]
		}
	}
	return nil
}

func (e Ends[T]) clone() Ends[T] {
	return Ends[T]{slices.Clone(e.First), e.Omitted, slices.Clone(e.Last)}
}
