package workspace_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/internal/workspace"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The header is in two pieces so that scanners do not take this file for a key.
const key = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nAAAA\n"

func upload(t *testing.T, dir string, opts workspace.UploadOptions) (workspace.UploadReport, string) {
	t.Helper()
	store, out := treetest.New(), t.TempDir()
	report, err := workspace.Upload(t.Context(), dir, store, opts)
	check(t, err)
	check(t, tree.Restore(t.Context(), store, report.ID, out, tree.RestoreOptions{}))
	return report, out
}

func TestUploadLeavesOutCredentials(t *testing.T) {
	secrets := files{
		".env": "", "app/.env.local": "", ".ENV": "", "prod.env": "", ".ssh/id_ed25519": "", "deploy": key, "a.p12": "",
		"both.pem": "subject=x\n" + strings.Repeat("CERT\n", 2000) + key, ".netrc": "", ".git-credentials": "", ".aws/credentials": "",
		".npmrc": "//r.test/:_authToken=abc\n", ".pypirc": "[pypi]\npassword = abc\n", ".envrc": "export API_KEY=abc\n",
		"account.json": `{"private_key": "` + key, ".docker/config.json": `{"auths": {"r": {"auth": "abc"}}}`,
	}
	harmless := files{
		".env.example": "", ".env.local.sample": "", "venv/.env/pyvenv.cfg": "", ".ssh/id_ed25519.pub": "", "environment.go": "",
		"cert.pem": "-----BEGIN CERTIFICATE-----\n", "key_test.go": "package a\nconst key = `\n" + key + "`",
		"web/.npmrc": "registry=https://r.test\n//r.test/:_authToken=${NPM_TOKEN}\n", "docs/credentials": "",
	}
	dir := treetest.Dir(t, secrets)
	treetest.Write(t, dir, harmless)
	report, out := upload(t, dir, workspace.UploadOptions{})
	maps.Copy(harmless, files{".aws/": "", ".docker/": "", "app/": ""})
	treetest.Expect(t, out, harmless)
	wantPaths(t, report.LeftOut, slices.Collect(maps.Keys(secrets))...)
}

func TestUploadTakesCredentialsThatAreNamed(t *testing.T) {
	dir := treetest.Dir(t, files{
		".baileyignore": "!.env.test\n!wide/**\n*.log\n", ".env.test": "", ".env": "", "wide/.env": "",
		"testdata/tls/a": key, "id_rsa": "", "a.log": "", "b.log": "",
	})
	report, out := upload(t, dir, workspace.UploadOptions{Include: []string{"testdata/", "./id_rsa", "a.log", "typo"}})
	wantPaths(t, report.LeftOut, ".env", "wide/.env")
	got := slices.Sorted(maps.Keys(treetest.Read(t, out)))
	if want := []string{".baileyignore", ".env.test", "a.log", "id_rsa", "testdata/tls/a", "wide/"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if len(report.Notices) != 1 || !strings.Contains(report.Notices[0], "typo") {
		t.Errorf("got the notices %q", report.Notices)
	}
}

func TestNestedIgnoreFiles(t *testing.T) {
	kept := files{".baileyignore": "*.o\nbuild/\n", "sub/.baileyignore": "!keep.o\n/local\n", "sub/keep.o": "", "local": "", "sub/a/local": ""}
	dir := treetest.Dir(t, kept)
	treetest.Write(t, dir, files{"keep.o": "", "sub/b.o": "", "sub/local": "", "build/.env": ""})
	report, out := upload(t, dir, workspace.UploadOptions{})
	treetest.Expect(t, out, kept)
	wantPaths(t, report.LeftOut)
}

func TestUploadScrubsGit(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, `git init -q -b main; git commit -q --allow-empty -m one; git branch id_rsa
		git remote add a https://me:SECRET@host.test/a.git; git remote add b https://SECRET@host.test/b.git
		git remote add c ssh://git@host.test/c.git; git config url.https://x:SECRET@host.test/.insteadOf gh:
		git config http.https://host.test/.extraheader 'AUTHORIZATION: basic SECRET'
		git config credential.helper '!f() { echo password=SECRET; }; f'
		printf '[http] extraHeader = one \\\n SECRET\n[user]\n\tname = Me\n' >> .git/config
		git update-ref -m 'pull https://me:SECRET@host.test/a.git' refs/heads/other HEAD
		git init -q --bare bare; git -C bare remote add a https://SECRET@host.test/b.git`)
	report, out := upload(t, dir, workspace.UploadOptions{})
	for name, content := range treetest.Read(t, out) {
		if strings.Contains(content, "SECRET") {
			t.Errorf("%s holds a secret:\n%s", name, content)
		}
	}
	got := sh(t, out, "git remote get-url a; git remote get-url c; git config user.name; git branch --list id_rsa")
	if got != "https://host.test/a.git\nssh://git@host.test/c.git\nMe\n  id_rsa\n" || len(report.Notices) != 3 {
		t.Errorf("got %q and the notices %q", got, report.Notices)
	}
	_, out = upload(t, dir, workspace.UploadOptions{Include: []string{".git/config"}})
	if !strings.Contains(treetest.Read(t, out)[".git/config"], "SECRET") {
		t.Error("a configuration that was named was scrubbed")
	}
}

func TestUploadNoticesAWorktree(t *testing.T) {
	report, _ := upload(t, treetest.Dir(t, files{".git": "gitdir: /elsewhere\n"}), workspace.UploadOptions{})
	if len(report.Notices) != 1 || !strings.Contains(report.Notices[0], "worktree") {
		t.Errorf("got the notices %q", report.Notices)
	}
}

func TestPrivateDirectories(t *testing.T) {
	dir := treetest.Dir(t, files{"home/keys/k": "", "a": ""})
	alias := filepath.Join(treetest.Dir(t, files{"alias": "-> " + dir + "/home"}), "alias")
	opts := workspace.UploadOptions{Private: []string{alias, dir + "/absent"}, Include: []string{"home"}}
	_, out := upload(t, dir, opts)
	treetest.Expect(t, out, files{"a": ""})
	for _, inside := range []string{"home", "home/keys"} {
		_, err := workspace.Upload(t.Context(), filepath.Join(dir, inside), treetest.New(), opts)
		wantReason(t, err, workspace.ReasonPrivate)
	}
}

func TestUploadProgress(t *testing.T) {
	dir := treetest.Dir(t, files{"a": "12", "b": "345", ".env": "secret", "z": key})
	var calls [][2]int64
	report, _ := upload(t, dir, workspace.UploadOptions{Progress: func(done, total int64) { calls = append(calls, [2]int64{done, total}) }})
	estimate := int64(5 + len(key))
	if want := [][2]int64{{2, estimate}, {5, estimate}, {5, 5}}; !slices.Equal(calls, want) {
		t.Errorf("got %v, want %v", calls, want)
	}
	wantPaths(t, report.LeftOut, ".env", "z")
}

func TestUploadRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		sub   string
		opts  workspace.UploadOptions
		want  problem.Reason
	}{
		"no directory":    {sub: "absent", want: workspace.ReasonNoDirectory},
		"a file":          {files: files{"f": ""}, sub: "f", want: workspace.ReasonNoDirectory},
		"bad pattern":     {files: files{".baileyignore": "a\n[b\n"}, want: workspace.ReasonBadPattern},
		"linked ignore":   {files: files{".baileyignore": "-> other", "other": ""}, want: workspace.ReasonBadPattern},
		"huge ignore":     {files: files{".baileyignore": strings.Repeat("\n", 256<<10+1)}, want: workspace.ReasonBadPattern},
		"negated include": {opts: workspace.UploadOptions{Include: []string{"!a"}}, want: workspace.ReasonBadPattern},
		"over the quota":  {files: files{"f": "12"}, opts: workspace.UploadOptions{MaxBytes: 1}, want: tree.ReasonDiskLimit},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := workspace.Upload(t.Context(), filepath.Join(treetest.Dir(t, c.files), c.sub), treetest.New(), c.opts)
			wantReason(t, err, c.want)
		})
	}
}
