package meter

import (
	"math/big"

	"github.com/bailey-runtime/bailey/schemas/money"
)

// bill is an exact sum, which is rounded once. Its unit is what one token costs
// at a millionth of a dollar for a million tokens, times one percent.
type bill struct{ sum big.Int }

const (
	million    = 1_000_000
	fullPrice  = 100
	billsInOne = million * fullPrice
)

func (b *bill) tokens(count uint64, perMillion money.Amount, percent uint64) {
	var term, factor big.Int
	term.SetUint64(count)
	term.Mul(&term, factor.SetUint64(uint64(perMillion)))
	b.sum.Add(&b.sum, term.Mul(&term, factor.SetUint64(percent)))
}

func (b *bill) fees(count uint64, each *money.Amount) {
	if each != nil {
		b.tokens(count, *each, billsInOne)
	}
}

// total rounds up, and saturates.
func (b *bill) total() money.Amount {
	var sum big.Int
	sum.Add(&b.sum, big.NewInt(billsInOne-1)).Div(&sum, big.NewInt(billsInOne))
	if !sum.IsUint64() {
		return money.Max
	}
	return money.Amount(sum.Uint64())
}
