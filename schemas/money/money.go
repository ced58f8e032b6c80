// Package money counts dollars exactly, in millionths.
package money

import (
	"fmt"
	"math"
	"math/big"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Amount is a sum in millionths of a dollar. In JSON it is a number of dollars.
type Amount uint64

// The units, and the sum at which arithmetic saturates.
const (
	Cent   Amount = 10_000
	Dollar Amount = 100 * Cent
	Max    Amount = math.MaxUint64
)

// MaxWritten is the largest sum that Parse reads.
const MaxWritten = 1_000_000_000 * Dollar

// ReasonBadAmount marks text that is no sum of money.
const ReasonBadAmount problem.Reason = "bad_amount"

// decimal is compiled on first use, since every box starts programs that link this package.
var decimal = lazy.Regexp(`^([0-9]{1,20}(\.[0-9]{1,20})?|\.[0-9]{1,20})([eE][-+]?[0-9]{1,2})?$`)

// Parse reads dollars, such as "2.50" or "$5". Its errors are of type *problem.Problem.
func Parse(text string) (Amount, error) {
	bad := func(why string) error {
		return problem.Invalid(ReasonBadAmount, "%.40q %s", text, why).Fix("write dollars with a decimal point, such as 5 or 2.50")
	}
	digits := strings.TrimPrefix(strings.TrimSpace(text), "$")
	if !decimal().MatchString(digits) {
		return 0, bad("is not a sum of money")
	}
	sum, _ := new(big.Rat).SetString(digits) // The pattern admits nothing that it cannot read.
	switch sum.Mul(sum, big.NewRat(int64(Dollar), 1)); {
	case !sum.IsInt():
		return 0, bad("is finer than a millionth of a dollar")
	case !sum.Num().IsUint64() || Amount(sum.Num().Uint64()) > MaxWritten:
		return 0, bad("is above the limit of " + MaxWritten.String())
	}
	return Amount(sum.Num().Uint64()), nil
}

// FromCents saturates at Max.
func FromCents(cents uint64) Amount {
	if cents > uint64(Max/Cent) {
		return Max
	}
	return Amount(cents) * Cent
}

// Plus saturates at Max.
func (a Amount) Plus(b Amount) Amount { return a + min(b, Max-a) }

// Minus stops at zero.
func (a Amount) Minus(b Amount) Amount { return a - min(a, b) }

// Number is the sum in dollars with no needless digit, such as "2.5".
func (a Amount) Number() string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%06d", a/Dollar, a%Dollar), "0"), ".")
}

// String is the exact sum as people write it, such as "$2.50" or "$0.000125".
func (a Amount) String() string {
	text := fmt.Sprintf("$%d.%06d", a/Dollar, a%Dollar)
	cents := len(text) - 4
	return text[:cents] + strings.TrimRight(text[cents:], "0")
}

// MarshalJSON implements json.Marshaler.
func (a Amount) MarshalJSON() ([]byte, error) { return []byte(a.Number()), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (a *Amount) UnmarshalJSON(data []byte) (err error) {
	*a, err = Parse(string(data))
	return err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Amount) UnmarshalText(text []byte) error { return a.UnmarshalJSON(text) }
