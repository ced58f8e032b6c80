package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

// samples are measurements, by name. Interleave them, so that all meet the same noise.
type samples map[string][]float64

// time adds the milliseconds of one whole command.
func (s samples) time(name string, run func() result) {
	start := time.Now()
	r := run()
	s[name] = append(s[name], time.Since(start).Seconds()*1000)
	r.exits(0)
	// Clean-up that outlasts one command must not be charged to the next.
	time.Sleep(100 * time.Millisecond)
}

func quantile(all []float64, q float64) float64 {
	return slices.Sorted(slices.Values(all))[int(q*float64(len(all)-1)+0.5)]
}

// figure is one row of the report. What and Against are names of samples.
type figure struct {
	What    string `json:"what"`
	Against string `json:"against,omitempty"`
	// AtMost or AtLeast is the target: of the ratio, or of the median if there is nothing to compare with.
	AtMost  float64 `json:"at_most,omitzero"`
	AtLeast float64 `json:"at_least,omitzero"`

	Unit   string  `json:"unit"`
	Median float64 `json:"median"`
	P95    float64 `json:"p95"`
	Ratio  float64 `json:"ratio,omitzero"`
}

// report prints the rows, fails those that miss their target, and adds them to the file that BAILEY_FIGURES names.
func (s samples) report(b *testing.B, unit string, rows ...figure) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	fmt.Printf("\n%-58s %10s %10s %-6s %7s  %s\n", "", "median", "p95", "", "ratio", "target")
	for _, row := range rows {
		row.Unit, row.Median, row.P95 = unit, quantile(s[row.What], 0.5), quantile(s[row.What], 0.95)
		judged, ratio, target := row.Median, "", ""
		if row.Against != "" {
			row.Ratio = row.Median / quantile(s[row.Against], 0.5)
			judged, ratio = row.Ratio, fmt.Sprintf("%.2fx", row.Ratio)
		}
		switch {
		case row.AtMost != 0:
			target = fmt.Sprint("at most ", row.AtMost)
		case row.AtLeast != 0:
			target = fmt.Sprint("at least ", row.AtLeast)
		}
		if row.AtMost != 0 && judged > row.AtMost || judged < row.AtLeast {
			target += ": MISSED"
			b.Errorf("%s misses its target", row.What)
		}
		fmt.Printf("%-58s %10.1f %10.1f %-6s %7s  %s\n", row.What, row.Median, row.P95, unit, ratio, target)
		keepFigure(b, row)
	}
}

func keepFigure(b *testing.B, row figure) {
	if path := os.Getenv("BAILEY_FIGURES"); path != "" {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
		must(b, err)
		must(b, json.NewEncoder(file).Encode(row))
		must(b, file.Close())
	}
}
