package workspace_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/internal/workspace"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

func TestApply(t *testing.T) {
	const text = "1\n2\n3\n4\n5\n"
	for name, c := range map[string]struct {
		base        files
		agent, user string
		want        files
		skipped     []string
		conflicts   []string
	}{
		"the user's other edits stay": {
			base: files{"a": "", "b": "", "c": "", "d": ""}, agent: "echo 1 > a; rm b; mkdir -p n/e; ln -s /x n/l", user: "echo 2 > c; rm d; echo 3 > u",
			want: files{"a": "1\n", "c": "2\n", "u": "3\n", "n/e/": "", "n/l": "-> /x"},
		},
		"the same change on both sides": {base: files{"a": "", "b": ""}, agent: "echo 1 > a; rm b", user: "echo 1 > a; rm b", want: files{"a": "1\n"}},
		"kinds trade places": {
			base: files{"f": "", "d/e/x": "", "l": "-> d", "m/x": ""}, agent: "rm -r f d l m; mkdir f l; touch f/x d l/x; ln -s f m",
			want: files{"f/x": "", "d": "", "l/x": "", "m": "-> f"},
		},
		"edits apart are merged":              {base: files{"a": text}, agent: "sed -i s/1/x/ a", user: "sed -i s/3/y/ a", want: files{"a": "x\n2\ny\n4\n5\n"}},
		"a deleted directory keeps additions": {base: files{"d/a": ""}, agent: "rm -r d", user: "touch d/u", want: files{"d/u": ""}},
		"an addition to a deleted directory":  {base: files{"d/a": ""}, agent: "touch d/n", user: "rm -r d", want: files{"d/n": ""}},

		"edits side by side":                        {base: files{"a": text, "ok": ""}, agent: "sed -i s/1/x/ a; rm ok", user: "sed -i s/2/y/ a", conflicts: []string{"a"}},
		"binary edits":                              {base: files{"a": text + "\x00"}, agent: "sed -i s/1/x/ a", user: "sed -i s/4/y/ a", conflicts: []string{"a"}},
		"edit against delete":                       {base: files{"a": "", "b": ""}, agent: "echo 1 > a; rm b", user: "rm a; echo 1 > b", conflicts: []string{"a", "b"}},
		"both add":                                  {agent: "echo 1 > a", user: "echo 2 > a", conflicts: []string{"a"}},
		"a file where the user made one":            {agent: "mkdir d; touch d/x", user: "touch d", conflicts: []string{"d", "d"}},
		"a file over a directory with a credential": {base: files{"d/a": "", "d/.env": ""}, agent: "rm -r d; touch d", conflicts: []string{"d"}},

		"left-out files are not replaced": {
			base:    files{".baileyignore": "out\n", ".env": "mine", "deploy": key, "out/a": "mine"},
			agent:   "mkdir out; touch .env deploy out/a out/b",
			want:    files{".baileyignore": "out\n", ".env": "mine", "deploy": key, "out/a": "mine", "out/b": ""},
			skipped: []string{".env", "deploy", "out/a"},
		},
		"left-out files are not deleted": {base: files{"d/.env": "mine", "d/a": ""}, agent: "rm -r d", want: files{"d/.env": "mine"}},
		"nothing goes below a left-out file": {
			base: files{".env": "mine"}, agent: "mkdir .env; touch .env/x", want: files{".env": "mine"}, skipped: []string{".env"},
		},
		"a run cannot widen the next upload": {
			base: files{".baileyignore": "a\n"}, agent: "mkdir d; echo '!.env' | tee .baileyignore d/.BaileyIgnore",
			want: files{".baileyignore": "a\n", "d/": ""}, skipped: []string{".baileyignore", "d/.BaileyIgnore"},
		},
		"what a killed apply left is cleared": {agent: "touch a", user: "ln -s nowhere .bailey-apply.tmp", want: files{"a": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, treetest.Dir(t, c.base))
			sh(t, r.box, c.agent)
			sh(t, r.user, c.user)
			if c.conflicts != nil {
				r.wantConflict(c.conflicts...)
				return
			}
			wantPaths(t, r.apply().Skipped, c.skipped...)
			treetest.Expect(t, r.user, c.want)
		})
	}
}

func TestApplyFollowsNoLink(t *testing.T) {
	untouched := files{"a": "old", "sub/a": "old"}
	outside := treetest.Dir(t, untouched)

	r := start(t, treetest.Dir(t, files{"file": "-> " + outside + "/a", "dir": "-> " + outside}))
	sh(t, r.box, "rm file dir; mkdir -p dir/sub; echo new | tee file dir/a dir/sub/a")
	r.apply()
	treetest.Expect(t, r.user, treetest.Read(t, r.box))

	for _, target := range []string{outside, "inside"} {
		r = start(t, treetest.Dir(t, files{"dir/a": "old", "dir/sub/a": "old", "inside/a": "old"}))
		sh(t, r.box, "rm dir/a; touch dir/sub/new")
		treetest.Write(t, r.user, files{"dir": "-> " + target})
		r.wantConflict("dir")
	}
	treetest.Expect(t, outside, untouched)
}

func TestApplyModes(t *testing.T) {
	r := start(t, treetest.Dir(t, files{"tool": "", "private": "", "opened": ""}))
	sh(t, r.box, "chmod +x tool; echo 1 > private; chmod 666 opened; touch new locked; chmod 6777 new; chmod 0 locked; mkdir -m 500 dir")
	sh(t, r.user, "echo mine > tool; chmod 600 private")
	r.apply()
	for name, want := range map[string]os.FileMode{"tool": 0o755, "private": 0o600, "opened": 0o644, "new": 0o755, "locked": 0o400, "dir": os.ModeDir | 0o700} {
		if info, err := os.Lstat(filepath.Join(r.user, name)); err != nil || info.Mode() != want {
			t.Errorf("%s: got %v, %v; want %v", name, info.Mode(), err, want)
		}
	}
}

func TestMakeJudgesRightlyOnBothSides(t *testing.T) {
	testneed.Program(t, "make")
	dir := treetest.Dir(t, files{"Makefile": "%.out: %.src\n\tcp $< $@\n", "fresh.src": "", "fresh.out": "", "stale.src": "", "stale.out": ""})
	const age = "touch -t 200101010000 fresh.src stale.out; touch -t 200201010000 fresh.out stale.src"
	const judge = "make -q fresh.out; if make -q stale.out; then exit 1; fi"
	sh(t, dir, age)
	r := start(t, dir)
	sh(t, r.box, judge+"; echo 1 | tee *.src *.out; "+age)
	r.apply()
	sh(t, r.user, judge)
}

func TestApplyAContinuedRun(t *testing.T) {
	for _, appliedFirst := range []bool{false, true} {
		r := start(t, treetest.Dir(t, files{"twice": "", "once": "", "undone": "0\n", "merged": "1\n2\n3\n"}))
		sh(t, r.box, "echo 1 | tee twice once undone fleeting")
		if appliedFirst {
			r.apply()
		}
		r.resume()
		sh(t, r.box, "echo 2 > twice; echo 0 > undone; rm fleeting; sed -i s/1/x/ merged")
		sh(t, r.user, "sed -i s/3/y/ merged")
		if report := r.apply(); !slices.Contains(report.Files, workspace.Change{Path: "merged", Action: workspace.Merged}) {
			t.Errorf("got %+v", report.Files)
		}
		treetest.Expect(t, r.user, files{"twice": "2\n", "once": "1\n", "undone": "0\n", "merged": "x\n2\ny\n"})
	}
}

func TestMergeNeverDropsAnEarlierRunsEdit(t *testing.T) {
	r := start(t, treetest.Dir(t, files{"a": "1\n2\n3\n4\n5\n"}))
	sh(t, r.box, "sed -i s/1/x/ a")
	r.resume()
	sh(t, r.box, "sed -i s/3/y/ a")
	sh(t, r.user, "sed -i s/5/z/ a")
	r.wantConflict("a")
}

func TestApplySparesPrivateDirectories(t *testing.T) {
	r := start(t, t.TempDir())
	treetest.Write(t, r.user, files{"home/key": "k"})
	treetest.Write(t, r.box, files{"home/planted": "", "a": ""})
	opts := r.options()
	opts.Private = []string{r.user + "/home"}
	report, err := workspace.Apply(t.Context(), r.store, opts)
	check(t, err)
	wantPaths(t, report.Skipped, "home")
	treetest.Expect(t, r.user, files{"home/key": "k", "a": ""})
}

func TestMissingContentChangesNothing(t *testing.T) {
	r := start(t, treetest.Dir(t, files{"a": "old"}))
	treetest.Write(t, r.box, files{"a": "new", "z": "lost"})
	opts := r.options()
	r.store.Delete(digest.Of([]byte("lost")))
	_, err := workspace.Apply(t.Context(), r.store, opts)
	wantReason(t, err, tree.ReasonMissing)
	treetest.Expect(t, r.user, files{"a": "old"})
}

// hooked calls before at each read.
type hooked struct {
	tree.Source
	before func(digest.Digest) error
}

func (h hooked) Get(ctx context.Context, id digest.Digest) ([]byte, error) {
	if err := h.before(id); err != nil {
		return nil, err
	}
	return h.Source.Get(ctx, id)
}

func TestAnEditDuringAnApplyIsKept(t *testing.T) {
	r := start(t, treetest.Dir(t, files{"a": "old"}))
	treetest.Write(t, r.box, files{"a": "new"})
	opts := r.options()
	_, err := workspace.Apply(t.Context(), hooked{r.store, func(id digest.Digest) error {
		if id == digest.Of([]byte("new")) {
			treetest.Write(t, r.user, files{"a": "just typed"})
			_, err := workspace.Apply(t.Context(), r.store, opts)
			wantReason(t, err, workspace.ReasonBusy)
		}
		return nil
	}}, opts)
	wantReason(t, err, workspace.ReasonInterrupted)
	treetest.Expect(t, r.user, files{"a": "just typed"})
}

// countdown is a context that is cancelled the nth time that it is asked.
type countdown struct {
	context.Context
	left *int
}

func (c countdown) Err() error {
	if *c.left--; *c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestApplyInterruptedAtEveryStep(t *testing.T) {
	dir := treetest.Dir(t, files{"file": "1", "dir/a": "2", "merged": "1\n2\n3\n"})
	sh(t, dir, "git init -q -b main --template=; git add .; git commit -qm one; git branch old; git pack-refs --all")
	r := start(t, dir)
	sh(t, r.box, `rm -r file dir; mkdir file; echo 3 > file/b; echo 4 > dir; sed -i s/1/x/ merged
		git checkout -qb work; git add -A; git commit -qm two; git branch -qD old`)
	opts := r.options()
	const view = "git fsck --no-dangling; git for-each-ref; git symbolic-ref HEAD; git status --porcelain; cat merged dir file/b"
	sh(t, r.box, "sed -i s/3/y/ merged")
	want, interruptions := sh(t, r.box, view), 0
	for limit := 0; ; limit++ {
		if interruptions > 0 || limit == 0 {
			opts.Dir = t.TempDir()
			check(t, tree.Restore(t.Context(), r.store, r.bases[0], opts.Dir, tree.RestoreOptions{}))
			treetest.Write(t, opts.Dir, files{"merged": "1\n2\ny\n"})
		}
		_, err := workspace.Apply(countdown{t.Context(), new(limit)}, r.store, opts)
		if err == nil {
			break
		} else if errors.Is(err, context.Canceled) {
			continue // while planning
		}
		wantReason(t, err, workspace.ReasonInterrupted)
		interruptions++
		_, err = workspace.Apply(t.Context(), r.store, opts)
		check(t, err)
		if got := sh(t, opts.Dir, view); got != want {
			t.Fatalf("after interruption %d:\n%s\nwant\n%s", interruptions, got, want)
		}
	}
	if interruptions < 15 {
		t.Errorf("only %d interruptions", interruptions)
	}
}
