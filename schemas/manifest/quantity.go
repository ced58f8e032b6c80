package manifest

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

// Bytes is a size.
type Bytes uint64

// CPUs is processor time, in thousandths of a core.
type CPUs uint32

const (
	milli = 1000
	// units are the binary prefixes, each 1024 times the one before.
	units = "KMGTP"
)

var (
	// A leading zero is left out, since YAML parsers disagree on whether it means octal.
	decimalText = lazy.Regexp(`^-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?$`)
	sizeText    = lazy.Regexp(`^([0-9.]+) ?(?:([KMGTP])I?)?B?$`)
)

// parseDecimal reads a number exactly, so that no digit of a uint64 is lost.
func parseDecimal(text string) (*big.Rat, bool) {
	if len(text) > maxNumberSize || !decimalText().MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// ParseBytes reads a size above zero: a number of bytes, or a number and a unit,
// such as "512M" or "1.5GiB". Every unit is binary, so "1KB" is 1024 bytes.
func ParseBytes(text string) (Bytes, error) {
	const fix = "write a size such as 512M, 2G or 1.5GiB"
	number, unit := strings.TrimSpace(text), ""
	if parts := sizeText().FindStringSubmatch(strings.ToUpper(number)); parts != nil {
		number, unit = parts[1], parts[2]
	}
	size, ok := parseDecimal(number)
	if !ok || size.Sign() < 0 || unit == "" && !size.IsInt() {
		return 0, invalid("%.40q is not a size", text).Fix(fix)
	}
	if unit != "" {
		size.Mul(size, big.NewRat(1<<(10*(strings.Index(units, unit)+1)), 1))
	}
	whole := new(big.Int).Quo(size.Num(), size.Denom())
	if whole.Sign() == 0 {
		return 0, zeroResource("a size")
	}
	if !whole.IsUint64() || Bytes(whole.Uint64()) > MaxBytes {
		return 0, invalid("%.40q is above the largest size, %s", text, MaxBytes).Fix(fix)
	}
	return Bytes(whole.Uint64()), nil
}

// String is the exact size in the largest unit that divides it, such as "512M".
func (b Bytes) String() string {
	unit := ""
	for i := 0; i < len(units) && b != 0 && b%1024 == 0; i++ {
		b, unit = b/1024, units[i:i+1]
	}
	return strconv.FormatUint(uint64(b), 10) + unit
}

// ParseCPUs reads a decimal number of cores above zero, such as "1.5".
func ParseCPUs(text string) (CPUs, error) {
	const fix = "write a number of cores with at most three decimals, such as 2 or 0.5"
	cores, ok := parseDecimal(strings.TrimSpace(text))
	if !ok || cores.Sign() < 0 {
		return 0, invalid("%.40q is not a number of cores", text).Fix(fix)
	}
	thousandths := cores.Mul(cores, big.NewRat(milli, 1))
	switch {
	case thousandths.Sign() == 0:
		return 0, zeroResource("a number of cores")
	case thousandths.Cmp(big.NewRat(int64(MaxCPUs), 1)) > 0:
		return 0, invalid("%.40q is above the most cores, %s", text, MaxCPUs).Fix(fix)
	case !thousandths.IsInt():
		return 0, invalid("%.40q is finer than a thousandth of a core", text).Fix(fix)
	}
	return CPUs(thousandths.Num().Uint64()), nil
}

// String is the number of cores, such as "1.5".
func (c CPUs) String() string { return strconv.FormatFloat(float64(c)/milli, 'f', -1, 64) }

// MarshalJSON writes the number of cores.
func (c CPUs) MarshalJSON() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalJSON reads what MarshalJSON writes, the zero value included.
func (c *CPUs) UnmarshalJSON(data []byte) (err error) {
	if text := string(data); text == "0" {
		*c = 0
	} else if text != "null" {
		*c, err = ParseCPUs(text)
	}
	return err
}

// ParsePids reads a number of processes above zero.
func ParsePids(text string) (uint32, error) {
	switch n, err := parseCount(strings.TrimSpace(text)); {
	case err != nil:
		return 0, err
	case n == 0:
		return 0, zeroResource("a number of processes")
	case n > MaxPids:
		return 0, invalid("%d is above the most processes, %d", n, MaxPids).Fix("lower it, or leave it out")
	default:
		return uint32(n), nil
	}
}

// zeroResource keeps a zero from passing as "not stated", which would lift the limit.
func zeroResource(what string) error {
	return invalid("%s of zero allows none, and no box can start on that", what).
		Fix("raise it, or leave it out to take the ceiling's limit")
}
