package printable

import (
	"fmt"
	"strings"
	"time"
)

// Span is a duration as a person would write it: 1h, 2m30s, 41ms.
func Span(d time.Duration) string {
	switch {
	case d >= 50*365*24*time.Hour:
		return "unlimited"
	case d < time.Second:
		return max(d, 0).Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Second).String())
}

// Size is a rounded number of bytes.
func Size(bytes uint64) string {
	value, unit := float64(bytes), 0
	for ; value >= 1024 && unit < 4; unit++ {
		value /= 1024
	}
	if unit == 0 {
		return fmt.Sprintf("%d B", bytes)
	}
	return fmt.Sprintf("%.1f %ciB", value, "KMGT"[unit-1])
}
