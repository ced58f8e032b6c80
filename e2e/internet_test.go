package e2e

import (
	"cmp"
	"crypto/rand"
	"io"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/bailey-runtime/bailey/e2e/internal/mock"
)

// internet is all that a sealed test can reach.
type internet struct {
	ca    *mock.Authority
	names *mock.NameServer
	// dir may be read by any user, and mounted in a box. It holds caFile.
	dir, caFile string
	sites       atomic.Uint32
}

func newInternet(t testing.TB) *internet {
	dir, err := os.MkdirTemp("", "bailey-e2e-shared")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	n := &internet{ca: mock.NewAuthority(t), names: mock.ServeNames(t, nameServer), dir: dir, caFile: dir + "/ca.pem"}
	must(t, os.Chmod(dir, 0o755))
	must(t, os.WriteFile(n.caFile, n.ca.PEM, 0o644))
	return n
}

// trust makes a daemon accept the mocks' certificates.
func (n *internet) trust() string { return "BAILEY_EXTRA_CAS=" + n.caFile }

// site serves at an address of its own.
func (n *internet) site(t testing.TB, handler http.Handler) *mock.Site {
	return n.ca.Serve(t, netip.AddrFrom4([4]byte{198, 51, 100, byte(n.sites.Add(1))}), handler)
}

var hello = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello\n") })

func mapped(name string, site *mock.Site) string {
	return "--add-host=" + name + ":" + site.Addr.String()
}

// build compiles a static program from testdata into dir, and returns its path.
func (n *internet) build(t testing.TB, name string) string {
	t.Helper()
	needProgram(t, "go")
	path := filepath.Join(n.dir, name)
	cmd := exec.Command("go", "build", "-trimpath", "-o", path, "testdata/"+name+".go")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

// account is a user with a made-up key for one mock, which plays both providers.
type account struct {
	*world
	provider *mock.Provider
	site     *mock.Site
}

func madeUpKey() string { return "made-up-" + rand.Text() }

// account puts the key in the user's environment, in the variable for each of the hosts, or else in Anthropic's.
func (n *internet) account(w *world, script mock.Script, hosts ...string) *account {
	provider := &mock.Provider{Key: madeUpKey(), Script: script}
	w.env = append(w.env, n.trust())
	if hosts == nil {
		hosts = []string{anthropicHost}
	}
	for _, host := range hosts {
		w.env = append(w.env, map[string]string{anthropicHost: "ANTHROPIC_API_KEY=", openAIHost: "OPENAI_API_KEY="}[host]+provider.Key)
	}
	return &account{world: w, provider: provider, site: n.site(w.t, provider)}
}

const (
	anthropicHost = "api.anthropic.com"
	openAIHost    = "api.openai.com"
)

// installed returns the directory in which scripts/install-agents has put a program.
func installed(t testing.TB, name string, neededInCI bool) string {
	t.Helper()
	dir := filepath.Join(cmp.Or(os.Getenv("BAILEY_TEST_AGENTS"), "/nowhere"), name)
	if _, err := os.Stat(dir + "/installed"); err != nil {
		reason := "run `scripts/install-agents DIR " + name + "`, and set BAILEY_TEST_AGENTS to DIR"
		if neededInCI {
			missing(t, reason)
		}
		t.Skip(reason)
	}
	return dir
}
