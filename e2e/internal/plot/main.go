// Plot reads the figures that the benchmarks kept. It prints them as a table, and draws those with a target in the file that it is given.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"log"
	"math"
	"os"
	"strings"
)

type figure struct {
	What, Against, Unit string
	AtMost              float64 `json:"at_most"`
	AtLeast             float64 `json:"at_least"`
	Median, P95, Ratio  float64
}

func (f figure) judged() float64 {
	if f.Against != "" {
		return f.Ratio
	}
	return f.Median
}

// share is how much of its allowance a figure takes, so that under 1 is always within the target. It is 0 with no target.
func (f figure) share() float64 {
	if f.AtMost != 0 {
		return f.judged() / f.AtMost
	}
	return f.AtLeast / f.judged()
}

func (f figure) target() string {
	switch {
	case f.AtMost != 0:
		return fmt.Sprint("≤ ", f.AtMost)
	case f.AtLeast != 0:
		return fmt.Sprint("≥ ", f.AtLeast)
	}
	return ""
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: plot FILE.svg < FIGURES")
	}
	var targets []figure
	fmt.Println("| Work | Median | p95 | Ratio | Against | Target |\n|---|---|---|---|---|---|")
	for lines := json.NewDecoder(os.Stdin); ; {
		var f figure
		if err := lines.Decode(&f); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		ratio, target := "", f.target()
		if f.Against != "" {
			ratio = fmt.Sprintf("%.2f", f.Ratio)
		}
		if target != "" {
			targets = append(targets, f)
		}
		if f.share() > 1 {
			target += ", **missed**"
		}
		fmt.Printf("| %s | %s %s | %s | %s | %s | %s |\n", f.What, number(f.Median), f.Unit, number(f.P95), ratio, f.Against, target)
	}
	if err := os.WriteFile(os.Args[1], []byte(draw(targets)), 0o644); err != nil {
		log.Fatal(err)
	}
}

func number(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.1f", x)
}

func draw(figures []figure) string {
	const left, unit, longest, row, top = 400, 120, 3, 22, 48
	bottom := top + row*len(figures)
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 880 %d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="20" font-weight="bold">Each result as a share of what its target allows. Shorter is better.</text>
<text x="%d" y="%d" text-anchor="middle">target</text>
<line x1="%[2]d" x2="%[2]d" y1="%[4]d" y2="%d" stroke="#444" stroke-dasharray="4 3"/>
`, bottom+12, left+unit, top-8, top-4, bottom)
	for i, f := range figures {
		y, width, colour, times := top+i*row, unit*math.Min(f.share(), longest), "#3b7cb5", " "+f.Unit
		if f.share() > 1 {
			colour = "#d1603d"
		}
		if f.Against != "" {
			times = "×"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="15" fill="%s"/>`+
			`<text x="%.0f" y="%[2]d">%.2[9]f%s (%s)</text>`+"\n",
			left-8, y+13, html.EscapeString(f.What), left, y+1, width, colour, left+math.Max(width, unit)+6, f.judged(), html.EscapeString(times), f.target())
	}
	return svg.String() + "</svg>\n"
}
