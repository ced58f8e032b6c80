package conformance

import (
	"testing"

	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// The tests of each level, of images and of the disk limit have capsules too.
func TestACapsuleIsSealedEvenUnderTheWidestGrant(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		spec := r.command("main", "data")
		spec.Grant = grant.Grant{Filesystem: grant.FilesystemFull, Exec: grant.ExecFull}
		spec.Env = append(spec.Env, "BAILEY_CAPSULE=/elsewhere")
		spec.Capsule = r.tree(map[string]string{"data": "sealed\n", "main": "#!/bin/sh\n" + can + `
			ls -A . ~ | wc -w; cd "$BAILEY_CAPSULE"; can 'test $PWD = /capsule'
			if [ $PWD = /capsule ]; then
				for change in 'echo >data' 'touch new' 'rm data' 'chmod 0 data' 'ln data /tmp/link' 'mount -o remount,rw /capsule' 'mv /capsule /moved'; do can "$change"; done
			fi
			cat "$BAILEY_CAPSULE/$1"`})
		want := "2 no sealed" // ls names the two directories, and nothing in them.
		if r.walled() {
			want = "2 yes no no no no no no no sealed"
		}
		if files := r.run(spec).prints(want).save(); r.read(files.Workspace, "data") != "absent" || r.read(files.Home, "data") != "absent" {
			t.Error("the capsule was saved")
		}
		spec.Argv = []string{"a/../../bin/sh"}
		r.refuses(spec, box.ReasonBadCommand, "outside the capsule")
	})
}
