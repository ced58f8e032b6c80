package std

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// longestSleep cuts each sleep, as upstream does.
const longestSleep = time.Minute

func (w *World) timeModule() table {
	return table{
		"mono_ns":  f0(w.monotonic),
		"now":      f0(func(machine) value.Int { return value.Int(now().Unix()) }),
		"now_ms":   f0(func(machine) value.Int { return value.Int(now().UnixMilli()) }),
		"now_str":  f0(func(machine) value.Str { return isoText(now()) }),
		"sleep":    f1(sleep),
		"sleep_ms": f1(sleepMillis),
	}
}

// now can be pinned, which the tests of Lex projects rely on.
func now() time.Time {
	if seconds, err := strconv.ParseInt(strings.TrimSpace(os.Getenv("LEX_TEST_NOW")), 10, 64); err == nil {
		return time.Unix(seconds, 0)
	}
	return time.Now()
}

func (w *World) monotonic(machine) value.Int {
	if w.origin.IsZero() {
		w.origin = time.Now()
	}
	return value.Int(time.Since(w.origin))
}

func sleep(_ machine, nanos value.Int) value.Unit {
	time.Sleep(min(time.Duration(nanos), longestSleep))
	return value.Unit{}
}

func sleepMillis(m machine, ms value.Int) value.Unit { return sleep(m, nanos(ms, time.Millisecond)) }

// nanos saturates. An Instant and a Duration are each an Int of nanoseconds.
func nanos(n value.Int, unit time.Duration) value.Int {
	if most := math.MaxInt64 / value.Int(unit); n > most || n < -most {
		return pick[value.Int](n > 0, math.MaxInt64, math.MinInt64)
	}
	return n * value.Int(unit)
}

// instant saturates, in the years 1677 and 2262.
func instant(t time.Time) value.Int { return value.Int(t.Sub(time.Unix(0, 0))) }

func asTime(n value.Int) time.Time { return time.Unix(0, int64(n)) }

// isoText has no fraction of a second, or one of three, six or nine digits.
func isoText(t time.Time) value.Str {
	fraction := fmt.Sprintf(".%09d", t.Nanosecond())
	for strings.HasSuffix(fraction, "000") {
		fraction = fraction[:len(fraction)-3]
	}
	return value.Str(t.UTC().Format("2006-01-02T15:04:05") + strings.TrimSuffix(fraction, ".") + "+00:00")
}

func durationModule() table {
	in := func(unit time.Duration) function {
		return f1(func(_ machine, d value.Int) value.Int { return d / value.Int(unit) })
	}
	return table{"days": in(24 * time.Hour), "hours": in(time.Hour), "millis": in(time.Millisecond), "minutes": in(time.Minute), "seconds": in(time.Second)}
}

func datetimeModule() table {
	return table{
		"add":              f2(func(_ machine, t, d value.Int) value.Int { return instant(asTime(t).Add(time.Duration(d))) }),
		"after":            f2(func(_ machine, a, b value.Int) value.Bool { return a > b }),
		"before":           f2(func(_ machine, a, b value.Int) value.Bool { return a < b }),
		"compare":          f2(func(_ machine, a, b value.Int) value.Int { return value.Int(cmp.Compare(a, b)) }),
		"diff":             f2(func(_ machine, a, b value.Int) value.Int { return value.Int(asTime(a).Sub(asTime(b))) }),
		"duration_days":    f1(func(_ machine, n value.Int) value.Int { return nanos(n, 24*time.Hour) }),
		"duration_minutes": f1(func(_ machine, n value.Int) value.Int { return nanos(n, time.Minute) }),
		"duration_seconds": f1(func(_ machine, f value.Float) value.Int { return saturate(float64(f) * 1e9) }),
		"format_iso":       f1(formatISO),
		"from_components":  f1(fromComponents),
		"parse_iso":        f1(parseISO),
	}
}

func formatISO(m machine, t value.Int) value.Str {
	m.Spend(32, 2*value.Overhead)
	return isoText(asTime(t))
}

func parseISO(m machine, s value.Str) value.Value {
	m.Spend(32+2*len(s), 512+16*len(s))
	// RFC 3339 allows lower case and a space. Go also allows a comma and an hour of one digit.
	stamp := strings.Replace(strings.ToUpper(string(s)), " ", "T", 1)
	t, err := time.ParseInLocation(time.RFC3339, stamp, time.UTC)
	if err != nil || stamp[len("2006-01-02T15")] != ':' || strings.Contains(stamp, ",") {
		return failure("parse_iso: the text is not a time as in 2006-01-02T15:04:05Z")
	}
	return value.Ok(instant(t))
}

func fromComponents(m machine, r *value.Record) value.Value {
	m.Spend(64, value.Overhead)
	field := func(name string) int { return int(intField(r, name)) }
	offset := field("tz_offset_minutes")
	if offset <= -24*60 || offset >= 24*60 {
		return failure("from_components: offset out of range")
	}
	// Go carries a part that is too large into the next, so such a time does not read back.
	given := [...]int{field("year"), field("month"), field("day"), field("hour"), field("minute"), field("second")}
	t := time.Date(given[0], time.Month(given[1]), given[2], given[3], given[4], given[5], 0, time.UTC)
	if given != [...]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second()} {
		return failure("from_components: invalid or ambiguous date/time")
	}
	return value.Ok(instant(t.Add(time.Duration(field("nano"))).Add(time.Duration(-offset) * time.Minute)))
}
