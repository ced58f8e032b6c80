package workspace_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/internal/workspace"
)

func (r *run) diff(opts workspace.DiffOptions) string {
	var out strings.Builder
	check(r, workspace.Diff(r.Context(), &out, r.store, r.bases[0], r.result(), opts))
	return out.String()
}

func (r *run) changes() workspace.ChangeSet {
	set, err := workspace.Changes(r.Context(), r.store, r.bases[0], r.result())
	check(r, err)
	return set
}

func TestDiffText(t *testing.T) {
	r := start(t, treetest.Dir(t, files{"a": "1\n2\n", "big": "12345678", "fits": "1234567"}))
	treetest.Write(t, r.box, files{"a": "1\n3", "bin": "\x00", "big": "", "fits": "", ".git/config": "x"})
	want := `diff --git a/a b/a
index 1191247..` + sh(t, r.box, "git hash-object a")[:7] + ` 100644
--- a/a
+++ b/a
@@ -1,2 +1,2 @@
 1
-2
+3
\ No newline at end of file

Files a/big and b/big differ (not shown: over 7 bytes)

Binary files /dev/null and b/bin differ
diff --git a/fits b/fits
`
	if got := r.diff(workspace.DiffOptions{MaxTextBytes: 7}); !strings.HasPrefix(got, want) || strings.Contains(got, ".git") {
		t.Errorf("got\n%s\nwant it to start\n%s", got, want)
	}
}

func TestDiffIsAcceptedByOtherPrograms(t *testing.T) {
	for program, command := range map[string]string{"git": "git apply", "patch": "patch -p1 -f -i"} {
		t.Run(program, func(t *testing.T) {
			testneed.Program(t, program)
			r := start(t, treetest.Dir(t, files{
				"edit": "1\n2\n3\n", "gone": "x\n", "gone empty": "", "emptied": "x\n", "mode only": "x", "mode and text": "x\n", "crlf": "a\r\nb\r\n",
				"link": "-> edit", "gone-link": "-> x", "to-link": "x\n", "to-file": "-> x", "no-newline": "a", "q\"\\\t\n\xff": "1\n",
			}))
			treetest.Write(t, r.box, files{
				"edit": "1\n\xff\x1b\n3\n", "emptied": "", "mode and text": "y\n", "crlf": "a\r\nc\r\n", "link": "-> crlf", "to-link": "-> edit",
				"to-file": "y\n", "no-newline": "a\n", "q\"\\\t\n\xff": "2\n", "new dir/new file": "-- a\n", "new empty": "", "new-link": "-> é",
				"mode only.bin": "\x00", "a.bin": "\x00", "z.bin": "\x00",
			})
			sh(t, r.box, `rm gone "gone empty" gone-link; chmod +x mode\ only mode\ and*`)
			patch := treetest.Dir(t, files{"p": r.diff(workspace.DiffOptions{})}) + "/p"
			sh(t, r.user, command+" "+patch+`; test -x "mode only"; test -x "mode and text"`)
			sh(t, r.box, "rm ./*.bin")
			treetest.Expect(t, r.user, treetest.Read(t, r.box))
		})
	}
}

func TestDiffOfFilesAndDirectoriesThatTradePlaces(t *testing.T) {
	r := start(t, treetest.Dir(t, files{"file": "1\n", "dir/a": "2\n"}))
	sh(t, r.box, "rm -r file dir; mkdir file; echo 3 > file/b; echo 4 > dir")
	sh(t, r.user, "git apply "+treetest.Dir(t, files{"p": r.diff(workspace.DiffOptions{})})+"/p")
	treetest.Expect(t, r.user, treetest.Read(t, r.box))
}

func TestChanges(t *testing.T) {
	r := startRepo(t)
	sh(t, r.box, "touch a; git status; git gc -q")
	if got := r.changes(); len(got.Files) > 0 || got.RefsMoved {
		t.Errorf("housekeeping changed %+v", got)
	}
	sh(t, r.box, "echo x >> a; rm b; mkdir -p d/e; ln -s a d/link; git add -A; git commit -qm two")
	want := []workspace.Change{{Path: "a", Action: workspace.Modified}, {Path: "b", Action: workspace.Deleted}, {Path: "d/link", Action: workspace.Added}}
	if got := r.changes(); !slices.Equal(got.Files, want) || !got.RefsMoved {
		t.Errorf("got %+v", got)
	}
}
