package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/money"
)

var (
	//go:embed page/*.html
	sources embed.FS
	//go:embed page/style.css
	style string
)

// templates are parsed on first use, since every command links this package.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"line":    func(text string) string { return printable.Line(printable.Clip(text, 2000)) },
		"shell":   func(words []string) string { return printable.Shell(words...) },
		"clip":    printable.Clip,
		"lines":   func(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") },
		"number":  grouped,
		"counted": counted,
		"size":    printable.Size,
		"dollars": func(millionths uint64) money.Amount { return money.Amount(millionths) },
		"percent": func(share float64) percent { return percent(100 * share) },
		"sign":    func(line string) string { return map[byte]string{'+': "add", '-': "del", ' ': "same"}[line[0]] },
		"sum":     sum,
		"indent":  func(depth int) string { return strings.Repeat("↳ ", depth) },
	}).ParseFS(sources, "page/*.html"))
})

// page is a Summary with what only the templates need.
type page struct {
	Summary
	Style  template.CSS
	Policy string
	Plot   *plot
}

// Date is a time in the zone of whoever made the report.
func (p page) Date(t time.Time) string {
	return t.In(p.AsOf.Location()).Format("2 Jan 2006, 15:04:05 MST")
}

// Clock leaves out the day, unless that is not the day of the request.
func (p page) Clock(t time.Time) string {
	t = t.In(p.AsOf.Location())
	if t.Format(time.DateOnly) != p.Run.RequestedAt.In(t.Location()).Format(time.DateOnly) {
		return t.Format("2 Jan 15:04:05")
	}
	return t.Format(time.TimeOnly)
}

// WriteHTML writes the summary as one page that needs no script and makes no request.
func (s Summary) WriteHTML(w io.Writer) error {
	hash := sha256.Sum256([]byte(style))
	policy := fmt.Sprintf("default-src 'none'; style-src 'sha256-%s'; base-uri 'none'; form-action 'none'", base64.StdEncoding.EncodeToString(hash[:]))
	var html strings.Builder
	if err := templates().ExecuteTemplate(&html, "page.html", page{s, template.CSS(style), policy, s.plot()}); err != nil {
		return err
	}
	// The templates disarm markup. This disarms what reorders or hides text, wherever it stands.
	_, err := io.WriteString(w, printable.Block(html.String()))
	return err
}
