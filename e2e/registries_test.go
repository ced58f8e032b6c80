package e2e

import (
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestRegistryPresetsLetRealClientsFetchAndNotPublish(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		w := newWorld(t, n.trust())
		w.copyIn("registries.sh")
		w.sh(". ./registries.sh; " + helloRepository + "; mkdir ../owner; mv ../r.git ../owner")
		registries := http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if r.Host == "github.com" {
				gitServer(w.work).ServeHTTP(out, r)
				return
			}
			http.FileServer(http.Dir(w.work+"/"+r.Host)).ServeHTTP(out, r)
		})
		for _, registry := range []struct {
			preset string
			hosts  []string
			// tools finds the directory that holds the client, if that is not the system's.
			tools          func(*testing.T) string
			fetch, publish string
		}{
			{
				preset: "npm", hosts: []string{"registry.npmjs.org"},
				tools:   func(t *testing.T) string { needProgram(t, "npm"); return "" },
				fetch:   `npm install @scope/tiny >&2 && node node_modules/@scope/tiny`,
				publish: `echo '{"name": "mine", "version": "1.0.0"}' > package.json; npm publish --//registry.npmjs.org/:_authToken=made-up`,
			},
			{
				preset: "pypi", hosts: []string{"pypi.org", "files.pythonhosted.org"},
				tools:   func(t *testing.T) string { return installed(t, "sdks", true) },
				fetch:   `pip install --target . tiny >&2 && python tiny.py`,
				publish: `curl -fsS -F content=@tiny.py https://pypi.org/legacy/`,
			},
			{
				preset: "go", hosts: []string{"proxy.golang.org"}, tools: goRoot,
				// A mock cannot sign as the checksum database.
				fetch:   `GONOSUMDB=example.com go mod download example.com/tiny@v1.0.0 && cat ~/go/pkg/mod/example.com/tiny@v1.0.0/f`,
				publish: `curl -fsS -X PUT https://proxy.golang.org/example.com/tiny/@v/v1.0.1.zip`,
			},
			{
				preset: "github", hosts: []string{"github.com"},
				tools:   func(*testing.T) string { return "" },
				fetch:   `git clone -q https://github.com/owner/r.git . && cat f`,
				publish: `git commit -qm more --allow-empty; git push`,
			},
		} {
			t.Run(registry.preset, func(t *testing.T) {
				site, flags := n.site(t, registries), []string{asJSON, "--preset", registry.preset}
				for _, host := range registry.hosts {
					flags = append(flags, mapped(host, site))
				}
				if dir := registry.tools(t); dir != "" {
					flags = append(flags, "--mount-ro", dir, "--env=PATH="+dir+"/bin:/usr/bin:/bin")
				}
				run := w.within(t).box(registry.fetch+" && ! { "+registry.publish+"; } >&2", flags...).succeeded()
				writes := func(d denial) bool { return d.Kind == "request" && d.Method != http.MethodGet }
				if run.Stdout != "hello\n" || !strings.Contains(run.Stderr, "403") || len(run.Denied) != 1 || !slices.ContainsFunc(run.Denied, writes) {
					t.Errorf("want a download, and only the upload denied, from %+v", run)
				}
			})
		}
	})
}

func goRoot(t *testing.T) string {
	needProgram(t, "go")
	out, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	return strings.TrimSpace(string(out))
}
