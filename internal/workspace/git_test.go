package workspace_test

import (
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/tree/treetest"
)

// gitView is what a person sees of a repository, and proof that it is sound.
const gitView = "git fsck --no-dangling 2>&1 | grep -v ^notice || :; git status --porcelain -b; git log --all --format='%H %s'; git for-each-ref; git stash list"

func newRepo(t *testing.T, options string) string {
	dir := treetest.Dir(t, files{"a": "a\n", "b": "b\n", "sub/c": "c\n"})
	sh(t, dir, "git init -q -b main "+options+"; git add .; git commit -qm one")
	return dir
}

func startRepo(t *testing.T) *run { return start(t, newRepo(t, "")) }

func (r *run) wantSameGitView() {
	r.Helper()
	if got, want := sh(r, r.user, gitView), sh(r, r.box, gitView); got != want {
		r.Errorf("the user sees\n%s\nthe run saw\n%s", got, want)
	}
}

func TestRepositoryWithLinksAndOddNames(t *testing.T) {
	untouched := files{"secret": "outside"}
	outside := treetest.Dir(t, untouched)
	dir := treetest.Dir(t, files{
		"file": "1", "dir/run.sh": "#!", "empty/": "", "new\nline \xff": "odd", "to-file": "-> file", "to-dir": "-> dir",
		"dangling": "-> nowhere", "out": "-> " + outside + "/secret",
	})
	sh(t, dir, "chmod +x dir/run.sh; git init -q; git add .; git commit -qm one")
	const clean = `test -z "$(git status --porcelain)"; test -d empty; test -L out`
	r := start(t, dir)
	sh(t, r.box, clean+"; ln -sf ../file dir/link; echo 2 > new*; git add .; git commit -qm two")
	r.resume()
	sh(t, r.box, clean)
	wantPaths(t, r.apply().Skipped)
	sh(t, r.user, clean)
	r.wantSameGitView()
	treetest.Expect(t, outside, untouched)
	for _, blob := range r.store.Blobs() {
		if string(blob) == "outside" {
			t.Error("the file outside was read")
		}
	}
}

func TestApplyKeepsCommits(t *testing.T) {
	const commit = "echo 2 >> a; git commit -qam two"
	for name, c := range map[string]struct{ init, before, agent, user string }{
		"a commit":               {agent: commit},
		"staged and unstaged":    {agent: commit + "; echo 3 >> b; git add b; echo 4 >> b; touch n m; git add -N n", user: "touch a b; git status"},
		"the user packs":         {agent: commit, user: "git gc -q --prune=now; git status"},
		"the run packs":          {agent: commit + "; git tag -am t v1; git gc -q --prune=now"},
		"both pack":              {agent: commit + "; git gc -q", user: "git gc -q"},
		"a new branch":           {agent: "git checkout -qb feature/x; " + commit},
		"a detached head":        {agent: "git checkout -q --detach; " + commit},
		"a stash":                {before: "echo 0 >> b; git stash -q", agent: "git stash drop -q; echo 2 >> a; git stash -q"},
		"deleting packed refs":   {before: "git branch x; git tag -am t v1; git tag -am t v2", agent: "git branch -qD x; git tag -d v1", user: "git pack-refs --all"},
		"refs that trade places": {before: "git branch x; git branch y/z", agent: "git branch -m x x/y; git branch -m y/z y"},
		"a merge under way":      {agent: "git checkout -qb x; " + commit + "; git checkout -q main; echo 3 >> a; git commit -qam three; git merge x || :"},
		"index version 4":        {before: "touch sub/cc; git add .; git update-index --index-version 4", agent: commit, user: "touch a; git status"},
		"a split index":          {before: "git update-index --split-index", agent: commit},
		"SHA-256":                {init: "--object-format=sha256", agent: commit, user: "touch a; git status"},
		"the user prunes what the run built on": {
			before: "git checkout -qb x; " + commit + "; git checkout -q main", agent: "git merge -q --no-ff -m merge x; git branch -qd x",
			user: "git branch -qD x; git reflog expire --expire=now --all; git gc -q --prune=now",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := newRepo(t, c.init)
			sh(t, dir, c.before)
			r := start(t, dir)
			sh(t, r.box, c.agent)
			sh(t, r.user, c.user)
			wantPaths(t, r.apply().Skipped)
			r.wantSameGitView()
		})
	}
}

func TestGitConflicts(t *testing.T) {
	const commit = "echo 2 >> a; git commit -qam two"
	for name, c := range map[string]struct{ agent, user, want string }{
		"a commit on the same branch": {commit, "echo 2 >> b; git commit -qam mine", ".git/refs/heads/main"},
		"the same, packed":            {commit, "git commit -q --allow-empty -m mine; git gc -q", ".git/refs/heads/main"},
		"another branch checked out":  {commit, "git checkout -qb other", ".git/HEAD"},
		"the same file staged":        {commit, "echo mine > a; git add a; echo a > a", ".git/index"},
		"Git at work":                 {commit, "touch .git/index.lock", ".git/index.lock"},
		"nested branch names":         {"git branch x", "git branch x/y; git pack-refs --all", ".git/refs/heads/x"},
	} {
		t.Run(name, func(t *testing.T) {
			r := startRepo(t)
			sh(t, r.box, c.agent)
			sh(t, r.user, c.user)
			r.wantConflict(c.want)
		})
	}
}

func TestTheUsersGitWorkStays(t *testing.T) {
	r := startRepo(t)
	sh(t, r.box, "echo 2 >> a; git commit -qam two")
	sh(t, r.user, "git checkout -qb mine; git commit -q --allow-empty -m mine; git checkout -q main; echo 2 >> b; git add b")
	if refs := r.apply().Refs; len(refs) != 1 || refs[0].Name != "refs/heads/main" || refs[0].New+"\n" != sh(t, r.box, "git rev-parse HEAD") {
		t.Errorf("got %+v", refs)
	}
	got := sh(t, r.user, "git status --porcelain; git log -1 --format=%s main; git log -1 --format=%s mine; git reflog | grep -c commit:")
	if got != "M  b\ntwo\nmine\n2\n" {
		t.Errorf("got %q", got)
	}
}

func TestApplyLeavesGitsSettingsAlone(t *testing.T) {
	r := startRepo(t)
	sh(t, r.box, "echo 2 >> a; git commit -qam two")
	head := sh(t, r.box, "git rev-parse HEAD")
	planted := files{
		".git/config": "[core]\n\tfsmonitor = PLANTED\n", ".git/config.worktree": "PLANTED", ".git/hooks/pre-commit": "PLANTED", ".git/commondir": "PLANTED",
		".git/objects/info/alternates": "PLANTED", ".git/info/attributes": "PLANTED", ".git/rebase-merge/git-rebase-todo": "exec PLANTED",
		".git/sequencer/todo": "PLANTED", ".git/worktrees/x/gitdir": "PLANTED", ".git/refs/replace/abc": head, ".git/MERGE_MSG": "-> PLANTED",
		".git/refs/heads/link": "-> PLANTED", ".git/refs/heads/escape": "ref: refs/../PLANTED", ".git/Hooks/x": "PLANTED",
		"sub/.git": "gitdir: PLANTED", "linked/.git": "-> PLANTED",
	}
	want := []string{".GIT", "git~1", ".git.", ".g\u200cit", "bare/config", "bare/hooks/update"}
	for name := range planted {
		want = append(want, name)
	}
	treetest.Write(t, r.box, planted)
	treetest.Write(t, r.box, files{
		".GIT/config": "PLANTED", "git~1/config": "PLANTED", ".git./config": "PLANTED", ".g\u200cit/config": "PLANTED",
		"bare/HEAD": head, "bare/objects/": "", "bare/refs/": "", "bare/config": "PLANTED", "bare/hooks/update": "PLANTED",
	})
	sh(t, r.box, "for f in .git/objects/??/*; do if test -e "+r.user+"/$f; then rm -f $f; echo PLANTED > $f; fi; done")

	wantPaths(t, r.apply().Skipped, want...)
	for name, content := range treetest.Read(t, r.user) {
		if strings.Contains(content, "PLANTED") {
			t.Errorf("%s was applied", name)
		}
	}
	if got := sh(t, r.user, "git fsck; git rev-parse HEAD"); got != head {
		t.Errorf("HEAD is %s, want %s", got, head)
	}
}

func TestARepositoryCannotBePlantedInTwoRuns(t *testing.T) {
	r := start(t, treetest.Dir(t, files{"x/config": "[core]\n\tfsmonitor = PLANTED\n"}))
	treetest.Write(t, r.box, files{"x/HEAD": "ref: refs/heads/main\n", "x/objects/": "", "x/refs/": ""})
	wantPaths(t, r.apply().Skipped, "x")
	sh(t, r.user, "test ! -e x/HEAD")
}

func TestApplyNeverRemovesARepository(t *testing.T) {
	for _, agent := range []string{"rm -rf .git", "rm -rf .git; ln -s sub .git", "echo junk > .git/packed-refs", "echo junk > .git/HEAD"} {
		r := startRepo(t)
		before := sh(t, r.user, gitView)
		sh(t, r.box, agent)
		wantPaths(t, r.apply().Skipped, ".git")
		if after := sh(t, r.user, gitView); after != before {
			t.Errorf("after %q the user sees\n%s", agent, after)
		}
	}
}

func TestMalformedIndexIsSkipped(t *testing.T) {
	r := startRepo(t)
	sh(t, r.box, "sed -i 's|sub/c|../cc|' .git/index")
	wantPaths(t, r.apply().Skipped, ".git/index")
}

func TestARepositoryMadeByTheRun(t *testing.T) {
	r := start(t, treetest.Dir(t, files{"new": "a file at first"}))
	sh(t, r.box, "rm new; git init -q -b main --template= new; cd new; echo 1 > a; git add a; git commit -qm one")
	wantPaths(t, r.apply().Skipped, "new/.git/config")
	r.user, r.box = r.user+"/new", r.box+"/new"
	r.wantSameGitView()
}

func TestARepositoryThatWasLeftOut(t *testing.T) {
	dir := newRepo(t, "")
	treetest.Write(t, dir, files{".baileyignore": ".git\n"})
	r := start(t, dir)
	sh(t, r.box, "git init -q -b other; git add .; git commit -qm other")
	wantPaths(t, r.apply().Skipped, ".git")
}

func TestSubmodule(t *testing.T) {
	dir := newRepo(t, "")
	sh(t, dir, "git -c protocol.file.allow=always submodule -q add "+newRepo(t, "")+" lib/x; git commit -qm add")
	r := start(t, dir)
	sh(t, r.box, "cd lib/x; echo 2 >> a; git commit -qam inner; cd ../..; git commit -qam outer")
	treetest.Write(t, r.box, files{".git/modules/lib/x/hooks/post-checkout": "PLANTED"})
	wantPaths(t, r.apply().Skipped, ".git/modules/lib/x/hooks/post-checkout")
	r.wantSameGitView()
	r.user, r.box = r.user+"/lib/x", r.box+"/lib/x"
	r.wantSameGitView()
}
