package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	// checkTarget is how many times as fast as upstream's a check of 10,000 lines must be.
	checkTarget = 5
	// linearTarget is how many times as long ten times the lines may take: linear, with room for noise.
	linearTarget = 12
)

// generatedLex has ten lines for each unit: a type, and two functions that lead on to the unit before.
func generatedLex(units int) string {
	var text strings.Builder
	text.WriteString(`import "std.list" as list `)
	for i := range units {
		earlier := "0"
		if i > 0 {
			earlier = fmt.Sprintf("total%d([n, 2])", i-1)
		}
		fmt.Fprintf(&text, `type Item%[1]d = { id :: Int, name :: Str, size :: Option[Int] }
fn weigh%[1]d(item :: Item%[1]d) -> Int {
  match item.size {
    Some(n) => n * item.id + %[2]s,
    None => if item.name == "" { 0 } else { %[1]d },
  }
}
fn total%[1]d(ids :: List[Int]) -> Int {
  list.fold(ids, 0, fn (sum :: Int, id :: Int) -> Int { sum + weigh%[1]d({ id: id, name: "item", size: Some(id) }) })
}
`, i, earlier)
	}
	return text.String()
}

// BenchmarkLexCheck times whole commands, interleaved. It compares with upstream if a `lex` on PATH is that.
func BenchmarkLexCheck(b *testing.B) {
	w := newWorld(b)
	w.write("small.lex", generatedLex(1000))
	w.write("large.lex", generatedLex(10_000))
	w.write("empty.lex", "")
	commands := [][]string{{"bailey", "check", "empty.lex"}, {"bailey", "check", "small.lex"}, {"bailey", "check", "large.lex"}}
	// Most machines' lex is the scanner generator, which fails here.
	if lex, err := exec.LookPath("lex"); err == nil && w.exec(nil, lex, "check", "empty.lex").state.Success() {
		commands = append(commands, []string{lex, "check", "small.lex"})
	}
	samples := make([][]time.Duration, len(commands))
	for b.Loop() {
		for range 15 {
			for i, command := range commands {
				start := time.Now()
				r := w.exec(nil, command[0], command[1:]...)
				samples[i] = append(samples[i], time.Since(start))
				r.exits(0)
			}
		}
	}
	fmt.Println()
	medians := make([]float64, len(commands))
	for i, what := range []string{"bailey check, empty file", "bailey check, 10,000 lines", "bailey check, 100,000 lines", "lex check, 10,000 lines"}[:len(commands)] {
		slices.Sort(samples[i])
		medians[i] = samples[i][len(samples[i])/2].Seconds() * 1000
		fmt.Printf("%-42s %6.1f ms\n", what, medians[i])
	}
	b.ReportMetric(0, "ns/op")
	growth := medians[2] / medians[1]
	if b.ReportMetric(growth, "large/small"); growth > linearTarget {
		b.Errorf("ten times the lines take %.1f times as long, and the target is %d", growth, linearTarget)
	}
	if len(commands) == 3 {
		fmt.Println("upstream's lex is not on PATH, so there is no comparison")
		return
	}
	ratio := medians[3] / medians[1]
	if b.ReportMetric(ratio, "lex/bailey"); ratio < checkTarget {
		b.Errorf("the check is %.1f times as fast as upstream's, and the target is %d", ratio, checkTarget)
	}
}
