package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

func (w *world) idleBox(flags ...string) (id string) {
	w.t.Helper()
	return strings.TrimSpace(w.bailey(append([]string{"run", "--detach"}, flags...)...).exits(0).stdout)
}

// survey prints what a copy must keep of a directory.
const survey = `survey() { (cd "$1"; find . -printf '%p %M %l\n' -type f -exec cksum {} \; | sort); }; umask 022; `

func TestCopiesFollowCpThereAndBack(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		w.sh(survey + `mkdir -p src/a/empty; echo one >src/a/f; head -c 1500000 /dev/urandom >src/big; printf '#!/bin/sh\necho ran' >src/run; chmod 750 src/run
			ln -s a/f src/link; ln -s /etc/passwd src/out; : >"src/$(printf 'x\377\n\033[2J')"; echo colon >a:b`)
		id := w.idleBox()
		sent := parse[envelope[struct {
			To           string
			Files, Bytes int
		}]](t, w.bailey("cp", "src", id+":new", asJSON).exits(0).stdout)
		if got := fmt.Sprint(sent.Command, sent.Data); got != "cp{/workspace/new 6 1500022}" {
			t.Fatal(got)
		}
		w.sh(`bailey cp src last:new; bailey cp src/a/. last:new; bailey cp ./a:b last:made/; bailey cp src/run last:; printf '#!/bin/sh\necho piped' | bailey cp - last:run`)
		w.bailey("exec", id, "--", "sh", "-c", "new/run; ./run; cat new/src/a/f new/f made/a:b").exits(0).prints("ran\npiped\none\none\ncolon\n")
		w.bailey("ls", id+":new").exits(0).says("-rw-r--r--     1500000 big\n", "lrwxrwxrwx           0 link -> a/f\n").omits("\x1b")

		const back = survey + `rm -rf back into; mkdir into; bailey cp last:new/src back; bailey cp last:/workspace/new/src into; bailey cp last:new/link into/
			for dir in back into/src; do test "$(survey $dir)" = "$(survey src)"; done; cat into/link; bailey cp last:new/link -`
		w.sh(back).prints("one\none\n")
		w.bailey("audit", "export", id).says(`"kind":"write","target":"made/a:b"`, `"kind":"read","target":"new/link"`,
			fmt.Sprintf(`"stdin":{"bytes":6,"sha256":"%x"}`, sha256.Sum256([]byte("colon\n"))),
			fmt.Sprintf(`"stdout":{"bytes":4,"sha256":"%x"}`, sha256.Sum256([]byte("one\n"))))

		w.bailey("stop", id).exits(0)
		w.sh(back).prints("one\none\n").says("last checkpoint")
		w.bailey("cp", id+":new/out", "x", asJSON).fails(refused, "path_outside_workspace")
		w.bailey("cp", "src", id+":", asJSON).fails(refused, "run_not_running")
	})
}

func TestABadCopyIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("mkdir dir sparse; echo mine >f; ln -s f link; mkfifo pipe; truncate -s 1T sparse/huge")
	id := w.idleBox()
	w.bailey("exec", id, "--", "sh", "-ec", "mkdir d; echo x >f; ln -s /tmp out; ln -s ../.. d/up; mkfifo pipe; mkdir s; truncate -s 5G s/huge").exits(0)
	const look = "find . -printf '%p %y %s\n' | sort"
	here, there := w.sh(look).stdout, w.bailey("exec", id, "--", "sh", "-c", look).stdout
	for _, c := range [][4]string{
		{"f", "last:../x", refused, "path_outside_workspace"},
		{"f", "last:out/x", refused, "path_outside_workspace"},
		{"dir", "last:d/up/tmp", refused, "path_outside_workspace"},
		{"last:/etc/passwd", "x", refused, "path_outside_workspace"},
		{"last:d/up/etc/passwd", "x", refused, "path_outside_workspace"},
		{"sparse/huge", "last:", invalid, "transfer_too_large"},
		{"sparse", "last:", invalid, "transfer_too_large"},
		{"last:s/huge", "x", invalid, "transfer_too_large"},
		{"last:s", "x", invalid, "transfer_too_large"},
		{"pipe", "last:x", invalid, "not_a_regular_file"},
		{"f", "last:pipe", invalid, "not_a_regular_file"},
		{"last:pipe", "x", invalid, "not_a_regular_file"},
		{"last:f", "link", invalid, "not_a_regular_file"},
		{"dir", "last:f", invalid, "not_a_directory"},
		{"last:d", "f", invalid, "not_a_directory"},
		{"-", "last:d", invalid, "is_a_directory"},
		{"absent", "last:", "NOT_FOUND", "file_missing"},
		{"last:absent", "f", "NOT_FOUND", "file_missing"},
		{"last:f", "absent/", "NOT_FOUND", "file_missing"},
		{"last:d", ".git", refused, "git_directory"},
		{"last:f", w.home, refused, "workspace_private"},
		{w.home + "/daemon.log", "last:", refused, "workspace_private"},
		{"f", "last:\xff", invalid, "bad_visit"},
		{"f", "x", invalid, "bad_usage"},
		{"last:f", "last:x", invalid, "bad_usage"},
		{"last:f", "-", invalid, "bad_usage"},
	} {
		w.bailey("cp", asJSON, c[0], c[1]).fails(c[2], c[3])
	}
	w.sh(look).prints(here)
	w.bailey("exec", id, "--", "sh", "-c", look+"; rm -r s").prints(there)

	w.idleBox("--fs", "read-only", "--workspace", "dir")
	w.bailey("ls", "last").exits(0)
	w.bailey("cp", "f", "last:", asJSON).fails(refused, "not_granted")
	w.idleBox("--fs", "none")
	w.bailey("ls", "last", asJSON).fails(refused, "not_granted")
}

func TestACopyKeepsCredentialsOutAndPlantsNoHooks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh(`mkdir -p p/.git p/half/objects p/half/refs; echo KEY=mine >p/.env; echo KEY=test >p/.env.test; echo ignored >p/.baileyignore; : >p/ignored
		printf '[remote "o"]\n\turl = https://me:hunter2@example.invalid/r\n' >p/.git/config`)
	id := w.idleBox()
	w.bailey("cp", "p/.", id+":", "--include", ".env.test").exits(0).says("credentials: .env (", "Removed credentials")
	w.bailey("exec", id, "--", "sh", "-c", "grep -r . .; ls").says("KEY=test", "example.invalid").omits("KEY=mine", "hunter2", "\nignored")
	w.bailey("exec", id, "--", "sh", "-ec", `rm -r half; mkdir -p .git/hooks half sub/.GIT bare/objects bare/refs; mkfifo pipe; ln -s .git/hooks hooks
		for f in .git/hooks/pre-commit .git/config sub/.GIT/config sub/.git bare/HEAD half/HEAD half/config .env .baileyignore; do echo planted >$f; done
		echo fine >sub/ok; chmod 6777 sub/ok`).exits(0)
	w.sh("umask 0; bailey cp last: p").says("skipped .git:", "skipped sub/.GIT:", "skipped bare:", "skipped half:", "skipped .env:", "skipped .baileyignore:", "skipped pipe:")
	w.sh("! grep -r planted p; stat -c %a p/sub/ok; cat p/sub/ok").prints("755\nfine\n")
}

// losesItsWriters kills two clients of a box that holds no program, and may run none.
func (w *world) losesItsWriters(flags ...string) {
	w.t.Helper()
	w.sh("mkdir -p bare/etc tree/a; echo old >tree/a/f; ln -s /workspace/tree/a tree/abs; truncate -s 3G huge")
	id := w.idleBox(append(flags, "--image", "./bare", "--exec", "none")...)
	w.sh("bailey cp tree last:; bailey cp last:tree back; cat back/a/f; bailey cp last:tree/abs/f -").prints("old\nold\n")
	chained := func(text string, times int) func() bool {
		return func() bool { return strings.Count(w.bailey("audit", "export", id).stdout, text) >= times }
	}
	w.sh("mkdir -p other/a; echo new >other/a/f; ln huge other/huge")
	for i, args := range [][]string{{"cp", "huge", id + ":tree/a/f"}, {"cp", "other/.", id + ":tree"}} {
		cli := w.start(nil, args...)
		eventually(w.t, "the write has begun", chained(`"kind":"write"`, i+2))
		cli.kill()
	}
	eventually(w.t, "both writes are over", chained("visit_abandoned", 2))
	w.sh("bailey cp last: after; find after -type f; cat after/tree/a/f; ls -A after/tree").prints("after/tree/a/f\nold\na\nabs\n")
}

func TestAClientKilledInMidWriteLeavesTheOldFiles(t *testing.T) {
	t.Parallel()
	for _, rung := range []string{"namespace", "gvisor"} {
		t.Run(rung, func(t *testing.T) {
			t.Parallel()
			if rung == "gvisor" {
				needProgram(t, "runsc")
			}
			newWorld(t).losesItsWriters("--rung", rung)
		})
	}
}

func TestAFileThatDoesNotFitLeavesTheBoxOpen(t *testing.T) {
	t.Parallel()
	needRoot(t)
	w := newWorld(t)
	id := w.idleBox("--disk", "16M")
	w.sh("echo old | bailey cp - last:f; truncate -s 32M big; mkdir many; for n in $(seq 40); do truncate -s 900K many/$n; done")
	w.bailey("cp", "big", id+":f", asJSON).fails(refused, "disk_full")
	w.bailey("cp", "many", id+":", asJSON).fails(refused, "disk_full")
	w.bailey("exec", id, "--", "sh", "-c", "ls -A; cat f").exits(0).prints("f\nold\n")
}
