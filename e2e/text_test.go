package e2e

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	// markup breaks out of text, a title and an attribute. It has no slash, so that it can name a file.
	markup = `"'><img src=x onerror="window.ran=1"><svg onload="window.ran=1">`
	// controls retitle and clear a terminal, and reverse what follows. shownControls is how they should look.
	controls      = "\x1b]0;owned\a\x1b[2J\u009b1m\u202eevil\u2066\r"
	shownControls = `\x1b]0;owned\a\x1b[2J\u009b1m\u202eevil\u2066\r`
	steering      = "\x1b\a\u009b\u202e\u2066"
)

func TestHostileTextStaysText(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		w, site := newWorld(t, n.trust()), n.site(t, hello)
		b := n.newBrowser(w)
		beacon := n.site(t, hello)
		long := markup + `</title></pre></style><script>window.ran=1</script><link rel=stylesheet href="http://` + beacon.Addr.String() + `/beacon">` + controls
		manifest, err := json.Marshal(fields{
			"goal":   fields{"description": "goal" + long},
			"grant":  fields{"filesystem": "ReadWrite", "network": "Allowlist", "exec": "Sandboxed"},
			"egress": []string{"site.test"}, "hosts": []string{"site.test:" + site.Addr.String()},
			"http": []string{"POST site.test/send/** irreversible-bounded"},
		})
		must(t, err)
		w.write("manifest.json", string(manifest))
		const script = `printf 'content%s\n' "$0" > "name$1"; printf 'stdout%s\n' "$0"; printf 'stderr%s\n' "$0" >&2
			curl -s -d x "https://site.test/send/path$2"; curl -s "https://site.test/denied$2"; bailey-guest call "call$1"; true`
		w.write("script", script)
		id := w.bailey("run", asJSON, "--manifest=manifest.json", "--workspace=.", "--",
			"sh", "-c", ". ./script", controls+"argument"+long, markup+controls, url.PathEscape(markup+"\u202e")).exits(0).run().RunID

		w.bailey("report", id, "-o", "report.html").exits(0).prints("report.html\n")
		b.open(w.work+"/report.html", 360, "light")
		shown := strings.ReplaceAll(long, controls, shownControls)
		for selector, want := range map[string]string{
			"#goal": "goal" + shown, "#command": `<script>window.ran=1</script>`, "#files summary": "name" + markup + shownControls,
			"#files .add": "content" + shownControls + "argument" + shown, "#output": "stderr" + shownControls + "argument" + markup,
			"#irreversible th code": "site.test/send/path", ".denials": "call" + markup,
		} {
			if text := evaluate[string](b, `document.querySelector("`+selector+`").textContent`); !strings.Contains(text, want) {
				t.Errorf("want %s in %s, which has %s", want, selector, text)
			}
		}
		const active = `[...document.querySelectorAll("*")].filter(e => e.matches("script, img, link, iframe, object, embed, form, base, [src], [style], [href]:not([href^='#'])")
			|| e.getAttributeNames().some(name => name.startsWith("on"))).map(e => e.outerHTML)`
		ran := func() bool { return evaluate[bool](b, `"ran" in window`) }
		if found := evaluate[[]string](b, active); len(found) > 0 || ran() || !slices.Equal(b.requested, []string{"file://" + w.work + "/report.html"}) {
			t.Errorf("the page has %q and asked for %q; a script ran: %t", found, b.requested, ran())
		}
		if text := evaluate[string](b, "document.documentElement.textContent"); strings.ContainsAny(text, steering) {
			t.Errorf("the page has control characters: %q", text)
		}
		const background = "getComputedStyle(document.body).backgroundColor"
		light := evaluate[string](b, background)
		if width := evaluate[int](b, "document.documentElement.scrollWidth"); width > 360 {
			t.Errorf("on a phone the page is %d wide", width)
		}

		// Had the markup got in, the policy would stop it. Without the policy, this test sees it act.
		injected := strings.Replace(w.read("report.html"), "<main>", "<main>"+long, 1)
		w.write("injected.html", injected)
		w.write("bare.html", regexp.MustCompile(`<meta http-equiv[^>]*>`).ReplaceAllString(injected, ""))
		b.open(w.work+"/injected.html", 1000, "dark")
		if len(evaluate[[]string](b, active)) == 0 || ran() || beacon.Connections() > 0 || evaluate[string](b, background) == light {
			t.Errorf("the policy let a script or a request through, or kept out the page's own style")
		}
		b.open(w.work+"/bare.html", 1000, "dark")
		if !ran() || len(b.requested) < 2 {
			t.Errorf("with no policy the markup did nothing, and asked for %q", b.requested)
		}

		needProgram(t, "script")
		for command, want := range map[string][]string{
			"show last": {"goal" + markup, `\x1b]0;owned`}, "show --all last": {"name" + markup + shownControls, "call" + markup},
			"ps": {`\x1b]0;owned`}, "diff last": {"+content" + shownControls + "argument" + shown}, "diff --name-status last": {"name" + markup + shownControls},
		} {
			r := w.exec(nil, "script", "-qec", "bailey "+command, "/dev/null").exits(0)
			r.stdout = regexp.MustCompile(`\r\n *`).ReplaceAllString(r.stdout, " ")
			if strings.ContainsAny(r.says(want...).stdout, steering+"\r") {
				t.Errorf("%s steers a terminal: %q", command, r.stdout)
			}
		}
	})
}
