package workspace_test

import (
	"testing"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/internal/workspace"
)

func TestStampsChangeNothingThatIsUploaded(t *testing.T) {
	treetest.NeedStamps(t)
	dir := treetest.Dir(t, files{"a": "text", "b.log": "log", "deploy": key, ".gitconfig": "[http]\n\textraheader = secret\n"})
	store, stamps := treetest.New(), &tree.Stamps{Lenient: true}
	again := func(include ...string) (report workspace.UploadReport, puts int) {
		t.Helper()
		treetest.Settle(t)
		before, _ := store.Calls()
		report, err := workspace.Upload(t.Context(), dir, store, workspace.UploadOptions{Include: include, Stamps: stamps})
		check(t, err)
		if want, _ := upload(t, dir, workspace.UploadOptions{Include: include}); report.Summary != want.Summary || len(report.Notices) != len(want.Notices) {
			t.Fatalf("got %+v, want %+v", report, want)
		}
		after, _ := store.Calls()
		return report, after - before
	}
	_, first := again("deploy", ".gitconfig")
	if _, next := again("deploy", ".gitconfig"); next != first-4 {
		t.Errorf("%d blobs were put, and then %d", first, next)
	}
	report, _ := again()
	wantPaths(t, report.LeftOut, "deploy")
	treetest.Write(t, dir, files{".baileyignore": "*.log\n", "a": key})
	report, _ = again()
	wantPaths(t, report.LeftOut, "a", "deploy")
	again("b.log")
}
