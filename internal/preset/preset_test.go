package preset

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

func mustLoad(t *testing.T, name string) Preset {
	t.Helper()
	p, err := Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAllPresetsTogetherMakeAValidManifest(t *testing.T) {
	var all Preset
	for _, name := range Names() {
		p := mustLoad(t, name)
		for _, secret := range p.Secrets {
			if _, known := secrets.Lookup(secret); !known {
				t.Errorf("%s needs %s, which is not well known", name, secret)
			}
		}
		if p.Summary == "" || p.KeyVariable != "" && !slices.Contains(p.Secrets, p.KeyVariable) {
			t.Errorf("%s: %+v", name, p)
		}
		all = all.With(p)
	}
	if twice := all.With(all); len(twice.Egress) != len(all.Egress) || len(twice.HTTP) != len(all.HTTP) || len(twice.Env) != len(all.Env) {
		t.Error("merging repeats entries")
	}
	m := manifest.Manifest{Grant: grant.Grant{Network: grant.NetworkAllowlist}, Egress: all.Egress}
	m.HTTP, m.ExpectedDenials = all.HTTP, all.ExpectedDenials
	if err := m.Validate(); err != nil {
		t.Error(err)
	}
}

func TestEachProviderKeyHasAPresetForItsHosts(t *testing.T) {
	for _, known := range secrets.WellKnown() {
		if known.Provider == "" {
			continue
		}
		if p := mustLoad(t, known.Provider); !slices.Equal(p.Egress, known.Hosts) || !slices.Contains(p.Secrets, known.Name) {
			t.Errorf("%s and the preset %s disagree", known.Name, p.Name)
		}
	}
}

func TestPresetsLetClientsReadAndNotWrite(t *testing.T) {
	for _, c := range []struct{ preset, request, want string }{
		{"npm", "GET registry.npmjs.org /@scope%2fname", "allowed"},
		{"npm", "POST registry.npmjs.org /-/npm/v1/security/advisories/bulk", "allowed"},
		{"npm", "PUT registry.npmjs.org /name", "denied"},
		{"pypi", "HEAD files.pythonhosted.org /packages/a/b.whl", "allowed"},
		{"pypi", "POST upload.pypi.org /legacy/", "denied"},
		{"go", "GET proxy.golang.org /golang.org/x/text/@v/list", "allowed"},
		{"go", "GET storage.googleapis.com /another-bucket/x", "denied"},
		{"crates", "GET index.crates.io /se/rd/serde", "allowed"},
		{"crates", "PUT crates.io /api/v1/crates/new", "denied"},
		{"debian", "GET deb.debian.org /debian/pool/main/g/gcc/g%2b%2b_1.deb", "allowed"},
		{"github", "GET github.com /o/r.git/info/refs", "allowed"},
		{"github", "POST github.com /o/r.git/git-upload-pack", "allowed"},
		{"github", "POST github.com /o/r.git/git-receive-pack", "denied"},
		{"github", "POST api.github.com /graphql", "denied"},
		{"anthropic", "POST api.anthropic.com /v1/messages/count_tokens", "free"},
		{"anthropic", "GET api.anthropic.com /v1/models", "free"},
		{"anthropic", "POST api.anthropic.com /v1/messages", "allowed"},
		{"anthropic", "POST api.anthropic.com /v1/messages/batches", "allowed"},
		{"openai", "GET api.openai.com /v1/models/gpt", "free"},
		{"openai", "POST api.openai.com /v1/responses", "allowed"},
	} {
		p, words := mustLoad(t, c.preset), strings.Fields(c.request)
		request := route.Request{Method: route.Method(words[0]), To: egress.Destination{Name: words[1], Port: 443}, Path: words[2]}
		got := "allowed"
		switch verdict := p.HTTP.Judge(request); {
		case !verdict.Allowed || !(egress.Policy{Entries: p.Egress}).Allows(request.To):
			got = "denied"
		case verdict.Price != nil:
			got = "free"
		}
		if got != c.want {
			t.Errorf("%s: %s is %s, not %s", c.preset, c.request, got, c.want)
		}
	}
}

func TestTheGitHubPresetRestrictsEveryHostOfAToken(t *testing.T) {
	token, _ := secrets.Lookup("GITHUB_TOKEN")
	for _, host := range token.Hosts {
		upload := route.Request{Method: "POST", To: egress.Destination{Name: host.String(), Port: 443}, Path: "/repos/o/r/releases/1/assets"}
		if mustLoad(t, "github").HTTP.Judge(upload).Allowed {
			t.Errorf("%s takes uploads", host)
		}
	}
}

func TestAnUnknownNameListsTheKnownOnes(t *testing.T) {
	if _, err := Load("../data/npm"); !problem.Is(err, ReasonUnknown) || !strings.Contains(problem.From(err).Hint, "npm, openai") {
		t.Error(err)
	}
}

func TestVersion1Files(t *testing.T) {
	fsys := fstest.MapFS{}
	for name, text := range map[string]string{
		"top":   "version: 1\ninclude: [base, base]\negress: [a.test]\nenv: {A: top}",
		"base":  "version: 1\nsecrets: [KEY]\negress: [a.test, b.test]\nhttp: [GET b.test=0]\nexpected_denials: [c.test]\nenv: {A: base, B: base}",
		"loop":  "version: 1\ninclude: [loop]",
		"later": "version: 2",
		"typo":  "version: 1\nhttps: []",
		"rule":  "version: 1\nhttp: [a.test/*x]",
	} {
		fsys["data/"+name+".yaml"] = &fstest.MapFile{Data: []byte(text)}
	}
	p, err := load(fsys, "top", nil)
	if err != nil || p.Secrets != nil || len(p.Egress) != 2 || len(p.HTTP) != 1 || len(p.ExpectedDenials) != 1 || !slices.Equal(p.Env, []string{"A=top", "B=base"}) {
		t.Errorf("%+v, %v", p, err)
	}
	for _, name := range []string{"loop", "later", "typo", "rule"} {
		if _, err := load(fsys, name, nil); err == nil {
			t.Errorf("%s loaded", name)
		}
	}
}
