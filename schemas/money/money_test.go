package money_test

import (
	"testing"

	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func TestSumsAreReadAndWrittenExactly(t *testing.T) {
	for _, c := range []struct {
		text, shown, number string
		want                money.Amount
	}{
		{"0", "$0.00", "0", 0},
		{"10", "$10.00", "10", 10_000_000},
		{" $2.50", "$2.50", "2.5", 2_500_000},
		{".000125", "$0.000125", "0.000125", 125},
		{"1e-6", "$0.000001", "0.000001", 1},
		{"010", "$10.00", "10", 10_000_000},
	} {
		got, err := money.Parse(c.text)
		if err != nil || got != c.want || got.String() != c.shown || got.Number() != c.number {
			t.Errorf("%q is %d, %s, %s, %v", c.text, got, got, got.Number(), err)
		}
	}
	for _, text := range []string{"", "-1", "2,50", "0.0000001", "1e10", "five", "0x10", "1/2", "NaN"} {
		if got, err := money.Parse(text); !problem.Is(err, money.ReasonBadAmount) {
			t.Errorf("%q is %s, %v", text, got, err)
		}
	}
}

func TestArithmeticSaturates(t *testing.T) {
	if money.Max.Plus(1) != money.Max || money.Cent.Minus(money.Dollar) != 0 || money.FromCents(1<<63) != money.Max || money.FromCents(250) != 2_500_000 {
		t.Error("a sum wrapped around")
	}
}
