package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/cmd/bailey/internal/compose"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const madeUpKey = "made-up-key-1234"

// flagCase gives flags between | marks, and what the plan's summary, or the error, must and must not hold.
type flagCase struct{ flags, want, not string }

func freshUser(t *testing.T, variables ...string) {
	t.Setenv("BAILEY_HOME", t.TempDir())
	t.Setenv("BAILEY_SERVER", "")
	for _, known := range secrets.WellKnown() {
		t.Setenv(string(known.Name), "")
	}
	for _, name := range variables {
		t.Setenv(name, madeUpKey)
	}
}

func storeKey(t *testing.T, name manifest.SecretName, host string, metered bool) {
	t.Helper()
	secret, _ := bind(name, []string{host}, metered)
	secret.Value, _ = secrets.ParseValue([]byte(madeUpKey))
	store, _ := new(app).secrets()
	if err := store.set(t.Context(), secret); err != nil {
		t.Fatal(err)
	}
}

func planOf(base manifest.Manifest, flags string) (compose.Plan, error) {
	var f manifestFlags
	cmd := &cobra.Command{}
	f.register(new(app), cmd)
	if err := cmd.ParseFlags(strings.Split(flags, "|")); err != nil {
		return compose.Plan{}, err
	}
	return f.build(base, toRun)
}

func checkFlags(t *testing.T, base manifest.Manifest, prefix string, cases []flagCase) {
	t.Helper()
	for _, c := range cases {
		plan, err := planOf(base, prefix+c.flags)
		m := plan.Manifest
		limit, _ := m.Budget.Money()
		got := fmt.Sprintf("%s egress=%v hosts=%v secrets=%v commands=%v metered=%v prices=%d cap=%s http=%q env=%v notices=%v", m.Grant.Network,
			m.Egress, m.Hosts, m.Secrets, m.Commands, m.Metered, len(m.Prices), limit, m.HTTP, plan.Env, plan.Notices)
		if err != nil {
			got = fmt.Sprint("error ", *problem.From(err))
		}
		for want := range strings.SplitSeq(c.want, "|") {
			if !strings.Contains(got, want) || c.not != "" && strings.Contains(got, c.not) || err != nil && !strings.HasPrefix(c.want, "error") {
				t.Errorf("%s:\ngot  %s\nwant %s, and not %q", c.flags, got, want, c.not)
			}
		}
	}
}

func TestFlagsMakeAnEdge(t *testing.T) {
	freshUser(t, "ANTHROPIC_API_KEY", "GITHUB_TOKEN")
	storeKey(t, "SEARCH_KEY", "search.test", false)
	storeKey(t, "MODEL_KEY", "models.test", true)
	checkFlags(t, manifest.Default(), "", []flagCase{
		{"--allow=a.test|--allow=A.test:443|--allow=b.test:22", "Allowlist egress=[a.test b.test:22] ", ""},
		{"--allow=10.0.0.1|--net=full", "Full egress=[10.0.0.1]", ""},
		{"--net=none|--allow=a.test", "error|--net None has no way out", ""},
		{"--allow=https://a.test", "error|--allow: |no scheme", ""},
		{"--add-host=a.test:10.0.0.1", "error|does not allow it|add --allow a.test", ""},
		{"--add-host=a.test:10.0.0.1|--add-host=a.test=::1|--allow=b.test", "egress=[b.test] hosts=[a.test:::1]", ""},
		{"--add-host=*|--allow=b.test", `error|hosts holds "*"`, ""},
		{"--http=get a.test/x/**", `egress=[a.test]|http=["GET a.test/x/**"]`, ""},
		{"--allow=a.test|--http=GET a.test", `http=["GET a.test"]`, ""},
		{"--command=mail.send|--max-commands=2", "None|commands=[mail.send]", ""},
		{"--max-money=$2.50", "cap=$2.50|notices=[]", ""},
		{"--max-money=0.005", "error|whole number of cents|0.01", ""},
		{"--max-money=2,50", "error|decimal point", ""},

		{"--secret=ANTHROPIC_API_KEY|--max-money=5", "Allowlist egress=[api.anthropic.com] |count_tokens=0|notices=[]", ""},
		{"--allow=a.test|--secret=ANTHROPIC_API_KEY", "egress=[a.test api.anthropic.com]|count_tokens=0", ""},
		{"--secret=SEARCH_KEY", "egress=[search.test]|http=[]", ""},
		{"--secret=OPENAI_API_KEY", "error|PRECONDITION_FAILED|export OPENAI_API_KEY", ""},
		{"--secret=ANTHROPIC_API_KEY=" + madeUpKey, "error|give the name alone", madeUpKey},
		{"--secret=SEARCH_KEY|--simulated", "error|no wall", ""},

		{"--allow=a.test:8080|--price=m=1,2|--price=m=3,4", "metered=[a.test:8080] prices=1", ""},
		{"--allow=a.test|--allow=b.test|--meter=b.test|--price=m=1,2", "metered=[b.test]", ""},
		{"--allow=a.test|--secret=ANTHROPIC_API_KEY|--price=m=1,2", "metered=[]", ""},
		{"--allow=a.test|--secret=MODEL_KEY|--price=m=1,2", "metered=[]", ""},
		{"--net=full|--allow=a.test|--price=m=1,2", "metered=[a.test]", ""},
		{"--secret=SEARCH_KEY|--price=m=1,2", "error|would apply to nothing|--meter", ""},
		{"--allow=a.test:8080|--meter=a.test", "error|names nothing that the run can reach", ""},
		{"--allow=a.test|--max-money=1", "the money cap covers none", ""},
		{"--price=m=1,5,2", "error|MODEL=IN,OUT", ""},

		{"--preset=PyPI|--preset=pypi", `egress=[pypi.org files.pythonhosted.org]|http=["GET,HEAD pypi.org" "GET,HEAD files.pythonhosted.org"]`, ""},
		{"--preset=node", "error|npm, openai", ""},
		{"--preset=github|--secret=GITHUB_TOKEN", `"GET,HEAD github.com"`, `"github.com"`},
		{"--preset=github|--allow=github.com", `"github.com"|lets every request through`, `"api.github.com"`},
		{"--preset=github|--http=POST api.github.com/graphql", `"GET,HEAD api.github.com"|"POST api.github.com/graphql"`, `"api.github.com"`},
		{"--preset=aider", "egress=[api.anthropic.com]|secrets=[ANTHROPIC_API_KEY]|count_tokens=0", ""},
		{"--preset=codex", "error|needs a key|CODEX_API_KEY or OPENAI_API_KEY", ""},
	})
}

func TestPresetsTakeTheKeysThatAreThere(t *testing.T) {
	freshUser(t, "OPENAI_API_KEY")
	storeKey(t, "ANTHROPIC_API_KEY", "relay.test:8443", false)
	checkFlags(t, manifest.Default(), "", []flagCase{
		{"--preset=opencode", "secrets=[ANTHROPIC_API_KEY OPENAI_API_KEY]", ""},
		{"--preset=opencode|--secret=OPENAI_API_KEY", "secrets=[OPENAI_API_KEY]", "relay.test"},
		{"--preset=codex", "secrets=[OPENAI_API_KEY]|CODEX_API_KEY=bailey-placeholder-OPENAI_API_KEY-key", ""},
		{"--preset=openai", "secrets=[OPENAI_API_KEY]|env=[]", ""},
		{"--secret=ANTHROPIC_API_KEY", "egress=[relay.test:8443]|POST relay.test:8443/v1/messages/count_tokens=0", ""},
	})
	t.Setenv("BAILEY_SERVER", "nats://server.test")
	checkFlags(t, manifest.Default(), "", []flagCase{
		{"--secret=ANTHROPIC_API_KEY", "egress=[api.anthropic.com]", "relay.test"},
		{"--preset=codex", "secrets=[CODEX_API_KEY]", ""},
		{"--preset=opencode", "error|name one with --secret", ""},
		{"--secret=THEIRS", "error|name them with --allow", ""},
		{"--secret=THEIRS|--allow=a.test", "secrets=[THEIRS]", ""},
	})
}

func TestFlagsOnlyNarrowAFile(t *testing.T) {
	freshUser(t, "ANTHROPIC_API_KEY")
	path := filepath.Join(t.TempDir(), "manifest.yaml")
	if err := os.WriteFile(path, []byte(`
grant: {network: Allowlist}
budget: {max_money_cents: 500}
egress: ["*.a.test", b.test, pypi.org, files.pythonhosted.org]
secrets: [A, B]
commands: [x, y]
metered: [m.a.test]
http: [GET b.test/**, b.test/admin/** irreversible-consequential]
prices: [{model: m, input: 1, output: 2}]`), 0o600); err != nil {
		t.Fatal(err)
	}
	const widens = "error|flags may only narrow"
	checkFlags(t, manifest.Default(), "--manifest="+path+"|", []flagCase{
		{"--allow=x.a.test", "egress=[x.a.test] |metered=[m.a.test]", ""},
		{"--allow=b.test", `http=["GET b.test/**" "b.test/admin/** irreversible-consequential"]`, ""},
		{"--secret=A|--command=y", "egress=[*.a.test b.test |secrets=[A] commands=[y]", ""},
		{"--net=none", "None egress=[] hosts=[] secrets=[]", ""},
		{"--http=GET b.test/*", `http=["b.test/admin/** irreversible-consequential" "GET b.test/*"]`, ""},
		{"--preset=pypi", `egress=[*.a.test b.test pypi.org files.pythonhosted.org]|"GET,HEAD pypi.org"`, ""},
		{"--price=m=1,3|--max-money=1", "prices=1 cap=$1.00", ""},
		{"--allow=c.test", widens, ""},
		{"--net=full", widens, ""},
		{"--add-host=b.test:10.0.0.1", widens, ""},
		{"--secret=ANTHROPIC_API_KEY", widens, ""},
		{"--command=z", widens, ""},
		{"--http=POST b.test/x", widens, ""},
		{"--http=m.a.test=0", widens, ""},
		{"--preset=npm", widens, ""},
		{"--price=m=0,0", widens, ""},
		{"--max-money=5.01", widens, ""},
	})
}

func TestFlagsChangeAnEarlierRunAndKeepItsEdge(t *testing.T) {
	freshUser(t, "ANTHROPIC_API_KEY")
	before, err := planOf(manifest.Default(), "--secret=ANTHROPIC_API_KEY|--preset=pypi|--max-money=1")
	if err != nil {
		t.Fatal(err)
	}
	id := before.Manifest.ID()
	checkFlags(t, before.Manifest, "", []flagCase{
		{"--max-money=5", "egress=[pypi.org files.pythonhosted.org api.anthropic.com]|secrets=[ANTHROPIC_API_KEY]|cap=$5.00|count_tokens=0", ""},
		{"--allow=pypi.org|--add-host=pypi.org:10.0.0.1|--price=m=1,1", `"pypi.org"|api.anthropic.com]|metered=[]`, ""},
		{"--net=none", "None egress=[] hosts=[] secrets=[]", ""},
	})
	if before.Manifest.ID() != id {
		t.Error("the earlier manifest was changed in place")
	}
}

func TestATypedLineIsEdited(t *testing.T) {
	for typed, want := range map[string]string{"abx\x7fc\r": "abc\n", "\x7fwrong\x15right\x04": "right\n", "a\rb\r": "a\nb\r", "abc\x03": "", "abc": ""} {
		if line, err := typedLine(bufio.NewReader(strings.NewReader(typed))); string(line) != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", typed, line, err)
		}
	}
}
